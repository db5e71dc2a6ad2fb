//! Lineage, traces and evidence.

use actix_web::http::Method;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::lineage::catalog::KindFilter;
use crate::lineage::emitting;
use crate::lineage::export::{self, Export};
use crate::lineage::graph::Graph;
use crate::lineage::intake::{self, Taken};
use crate::lineage::walk::{self, Question};
use crate::model::error::{Error, Result};
use crate::model::listing::{Page, Paging};
use crate::model::wording::excerpt;
use crate::trace::batch::{self, Trace};
use crate::trace::dataset::{self, Profile};
use crate::trace::evidence::{self, Evidence, Inquiry};
use crate::trace::report::{self, Format};
use crate::web::lists;
use crate::web::reply::Reply;
use crate::web::request::Request;
use crate::web::route::Route;

#[derive(Deserialize, JsonSchema)]
struct AsAFile {
    /// In place of JSON.
    format: Format,
}

#[derive(Deserialize, JsonSchema)]
struct InNamespace {
    /// Tells apart datasets of one name.
    namespace: Option<String>,
}

pub fn routes() -> Vec<Route> {
    vec![
        Route::api(Method::GET, "/trace/{id}", "All that is known of a batch ID", trace),
        Route::api(Method::GET, "/trace", "The evidence for a batch ID, some rows or a file", evidence)
            .in_an_environment()
            .filtered_by::<Inquiry>()
            .filtered_by::<AsAFile>()
            .with_a_file(report),
        Route::api(Method::POST, "/lineage", "Report an OpenLineage event, or a list of them", receive)
            .in_an_environment()
            .taking::<serde_json::Value>()
            .streamed()
            .uncounted(),
        Route::api_list("/lineage", "Jobs and datasets, by their names and their columns'", lists::lineage)
            .in_an_environment()
            .filtered_by::<KindFilter>(),
        Route::api(Method::GET, "/lineage/export", "The whole graph", export).in_an_environment(),
        Route::api_list("/lineage/received", "Other tools' events as they came, oldest first", lists::lineage_events)
            .in_an_environment(),
        Route::api(Method::GET, "/lineage/emitted", "This project's runs as OpenLineage events", emitted)
            .in_an_environment()
            .filtered_by::<Paging>(),
        Route::api(Method::GET, "/lineage/nodes/{name}", "A dataset or a job, by its name or ID", profile)
            .in_an_environment()
            .filtered_by::<InNamespace>(),
        Route::api(Method::GET, "/lineage/nodes/{name}/graph", "The graph around a dataset or a job", graph)
            .in_an_environment()
            .filtered_by::<Question>(),
    ]
}

fn receive(request: &Request) -> Result<Taken> {
    let is_gzipped = match request.header("content-encoding").unwrap_or_default().trim().to_lowercase().as_str() {
        "" | "identity" => false,
        "gzip" | "x-gzip" => true,
        other => {
            return Err(Error::invalid(format!(
                "the Content-Encoding is `{}`; send it as it is, or with gzip",
                excerpt(other)
            )));
        }
    };
    intake::receive(&request.context, &request.environment()?, request.incoming.take()?, is_gzipped)
}

pub fn profile(request: &Request) -> Result<Profile> {
    let InNamespace { namespace } = request.filter()?;
    dataset::profile(&request.context, &request.environment()?, request.segment("name"), namespace.as_deref())
}

fn graph(request: &Request) -> Result<Graph> {
    walk::graph(&request.context, &request.environment()?, request.segment("name"), &request.filter()?)
}

pub fn export(request: &Request) -> Result<Export> {
    export::export(&request.context, &request.environment()?)
}

fn emitted(request: &Request) -> Result<Page<Value>> {
    emitting::events(&request.context, &request.environment()?, &request.filter()?)
}

pub fn evidence(request: &Request) -> Result<Evidence> {
    evidence::gather(&request.context, &request.environment()?, &request.filter()?)
}

pub fn report(request: &Request) -> Result<Reply> {
    let AsAFile { format } = request.filter()?;
    let bytes = report::render(&evidence(request)?, format, &request.origin())?;
    Ok(Reply::bytes(&format!("text/{format}; charset=utf-8"), bytes).named(&format!("evidence.{format}")))
}

fn trace(request: &Request) -> Result<Trace> {
    batch::trace(&request.context, request.batch_id()?)
}
