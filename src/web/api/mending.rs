//! The routes of back-outs, rejects and corrections.

use actix_web::http::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::backout::{self, BackoutRequest, Plan};
use crate::model::error::Result;
use crate::model::listing::{Page, Paging};
use crate::runs::again;
use crate::runs::corrections::{self, Correction, CorrectionRequest};
use crate::runs::history::{self, Run};
use crate::runs::rejects::{self, Reject};
use crate::runs::start::{Proposal, start_proposed};
use crate::web::request::Request;
use crate::web::route::Route;

#[derive(Serialize, JsonSchema)]
struct Corrected {
    /// The records whose corrections are not as they were.
    changed: usize,
}

#[derive(Deserialize, JsonSchema)]
struct OfAJob {
    job: Option<String>,
}

pub fn routes() -> Vec<Route> {
    vec![
        Route::api(Method::GET, "/runs/{id}/backout", "What backing out a run would do", plan),
        Route::api_queueing("/runs/{id}/backout", "Back out a run, with one new run for each warehouse", back_out)
            .taking::<BackoutRequest>(),
        Route::api_queueing("/runs/{id}/rerun", "Run an idempotent job again, as it was run", |request| {
            start(request, &again::rerun(&request.context, request.batch_id()?)?)
        }),
        Route::api_list("/runs/{id}/rejects", "The rows that a load has turned away", list),
        Route::api(Method::POST, "/runs/{id}/corrections", "Correct rejected records", correct)
            .taking::<Vec<CorrectionRequest>>(),
        Route::api_queueing("/runs/{id}/resubmit", "Load a run's rejects, with their corrections", |request| {
            start(request, &again::resubmission(&request.context, request.batch_id()?)?)
        }),
        Route::api_list("/corrections", "Who has corrected what, newest first", log)
            .in_an_environment()
            .filtered_by::<OfAJob>(),
    ]
}

fn start(request: &Request, proposal: &Proposal) -> Result<Run> {
    history::show(&request.context, start_proposed(&request.context, proposal, None)?.run)
}

fn plan(request: &Request) -> Result<Plan> {
    backout::plan(&request.context, request.batch_id()?)
}

fn back_out(request: &Request) -> Result<Vec<Run>> {
    let wanted: BackoutRequest = request.json()?;
    plan(request)?.proposals(&wanted)?.iter().map(|proposal| start(request, proposal)).collect()
}

fn list(request: &Request, paging: &Paging) -> Result<Page<Reject>> {
    paging.slice(rejects::list(&request.context, request.batch_id()?)?)
}

fn correct(request: &Request) -> Result<Corrected> {
    let wanted: Vec<CorrectionRequest> = request.json()?;
    Ok(Corrected { changed: corrections::correct(&request.context, request.batch_id()?, &wanted)? })
}

fn log(request: &Request, paging: &Paging) -> Result<Page<Correction>> {
    let OfAJob { job } = request.filter()?;
    paging.slice(corrections::log(&request.context, &request.environment()?, job.as_deref())?)
}
