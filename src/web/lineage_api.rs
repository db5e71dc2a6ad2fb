//! The API's handlers for lineage and evidence.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::reply::Reply;
use super::request::Request;
use crate::lineage::export::{self, Export};
use crate::lineage::graph::Graph;
use crate::lineage::intake::{self, Taken};
use crate::lineage::{emitting, walk};
use crate::model::error::{Error, Result};
use crate::model::listing::Page;
use crate::model::wording::excerpt;
use crate::trace::dataset::{self, Profile};
use crate::trace::evidence::{self, Evidence};
use crate::trace::report::{self, Format};

#[derive(Deserialize, JsonSchema)]
pub struct AsAFile {
    /// In place of JSON.
    format: Format,
}

pub fn receive(request: &Request) -> Result<Taken> {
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
    let namespace = Some(request.asked("namespace")).filter(|namespace| !namespace.is_empty());
    dataset::profile(&request.context, &request.environment()?, request.segment("name"), namespace)
}

pub fn graph(request: &Request) -> Result<Graph> {
    walk::graph(&request.context, &request.environment()?, request.segment("name"), &request.filter()?)
}

pub fn export(request: &Request) -> Result<Export> {
    export::export(&request.context, &request.environment()?)
}

pub fn emitted(request: &Request) -> Result<Page<Value>> {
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
