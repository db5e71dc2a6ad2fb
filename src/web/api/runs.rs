//! Runs and backfills.

use actix_web::http::Method;

use crate::model::batch_id::BatchId;
use crate::model::error::Result;
use crate::runs::backfill::{self, Backfill, BackfillRequest};
use crate::runs::cancel;
use crate::runs::history::{self, Run, RunFilter};
use crate::runs::restart::{self, RestartRequest};
use crate::runs::start::{self, StartRequest};
use crate::web::lists;
use crate::web::request::Request;
use crate::web::route::Route;

pub fn routes() -> Vec<Route> {
    vec![
        Route::api_list("/runs", "Runs, newest first", lists::runs).in_an_environment().filtered_by::<RunFilter>(),
        Route::api_queueing("/runs", "Start a run", start_run).in_an_environment().taking::<StartRequest>(),
        Route::api(Method::GET, "/runs/{id}", "A run, with its steps and attempts", run),
        Route::api_list("/runs/{id}/steps", "A run and its steps as a flat list, parents first", lists::steps),
        Route::api_list("/runs/{id}/log", "A run's log, oldest first", lists::log),
        Route::api_queueing("/runs/{id}/restart", "Restart a run", restart_run).taking::<RestartRequest>(),
        Route::api_queueing("/runs/{id}/cancel", "Cancel a run or a step", cancel_run),
        Route::api_queueing("/backfills", "Run a range of business dates", backfill)
            .in_an_environment()
            .taking::<BackfillRequest>(),
    ]
}

fn start_run(request: &Request) -> Result<Run> {
    let mut wanted: StartRequest = request.json()?;
    wanted.environment = request.named_environment(wanted.environment)?;
    run_by_id(request, start::start(&request.context, &wanted, None)?.run)
}

fn run(request: &Request) -> Result<Run> {
    run_by_id(request, request.batch_id()?)
}

fn restart_run(request: &Request) -> Result<Run> {
    restart::restart(&request.context, request.batch_id()?, &request.json()?, None)?;
    run_by_id(request, history::summary(&request.context, request.batch_id()?)?.root)
}

fn cancel_run(request: &Request) -> Result<Run> {
    cancel::cancel(&request.context, request.batch_id()?)?;
    run(request)
}

fn backfill(request: &Request) -> Result<Backfill> {
    Ok(backfill::backfill(&request.context, &request.environment()?, &request.json()?, None)?.0)
}

fn run_by_id(request: &Request, id: BatchId) -> Result<Run> {
    history::show(&request.context, id)
}
