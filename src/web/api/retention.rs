//! Policies, holds and archives.

use actix_web::http::Method;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::model::error::Result;
use crate::model::role::Right;
use crate::repository::archives::ArchiveFilter;
use crate::repository::holds::Hold;
use crate::retention::archives::{self, ArchiveInFull, RecordedArchive};
use crate::retention::errands::{self, RestoreRequest, Statement};
use crate::retention::holds::{self, HoldRequest, PlacedHold};
use crate::retention::{destruction, fixity};
use crate::runs::history::{self, Run};
use crate::runs::start::start_proposed;
use crate::web::lists;
use crate::web::request::Request;
use crate::web::route::Route;

#[derive(Deserialize, JsonSchema)]
struct Why {
    /// For the audit log.
    reason: Option<String>,
}

pub fn routes() -> Vec<Route> {
    vec![
        Route::api_list("/policies", "Each mart table's policy, and what is due next", lists::policies)
            .in_an_environment(),
        Route::api_list("/policies/matrix", "The jobs that touch each table's rows", lists::matrix).in_an_environment(),
        Route::api(Method::GET, "/runs/{id}/receipt", "What a purge or an archiving has done", receipt),
        Route::api_list("/holds", "Legal holds, those in force first", lists::holds).in_an_environment(),
        Route::api(Method::PUT, "/holds/{name}", "Place a hold", place_hold)
            .in_an_environment()
            .taking::<HoldRequest>(),
        Route::api(Method::DELETE, "/holds/{name}", "Lift a hold", lift_hold).in_an_environment().filtered_by::<Why>(),
        Route::api(Method::GET, "/policies/{name}/preview", "What a purge would delete today", preview)
            .in_an_environment(),
        Route::api_list("/archives", "Archives, newest first", lists::archives)
            .in_an_environment()
            .filtered_by::<ArchiveFilter>(),
        Route::api(Method::GET, "/archives/{id}", "An archive, with its chain of custody", archive),
        Route::api(Method::POST, "/archives/{id}/check", "Check an archive's copies", check),
        Route::api_queueing("/archives/{id}/restore", "Restore an archive into a table", restore)
            .taking::<RestoreRequest>(),
        Route::api(Method::POST, "/archives/{id}/approve", "Approve an archive's destruction", approve),
        Route::api(Method::POST, "/archives/{id}/destroy", "Destroy an archive", destroy),
    ]
}

fn place_hold(request: &Request) -> Result<PlacedHold> {
    holds::place(&request.context, &request.environment()?, request.segment("name"), &request.json()?)
}

fn preview(request: &Request) -> Result<Statement> {
    let (context, environment) = (&request.context, request.environment()?);
    context.require(Right::Run, Some(&environment))?;
    errands::preview(context, &errands::purge(context, &environment, request.segment("name"), None)?)
}

fn lift_hold(request: &Request) -> Result<Hold> {
    let Why { reason } = request.filter()?;
    holds::lift(&request.context, &request.environment()?, request.segment("name"), reason.as_deref())
}

fn receipt(request: &Request) -> Result<Statement> {
    errands::statement(&request.context, request.batch_id()?)
}

fn archive(request: &Request) -> Result<ArchiveInFull> {
    archives::show(&request.context, request.id()?)
}

fn check(request: &Request) -> Result<RecordedArchive> {
    fixity::check(&request.context, request.id()?)
}

fn restore(request: &Request) -> Result<Run> {
    archives::kept(&request.context, request.id()?, Right::OpenArchives)?;
    let proposal = errands::restore_recorded(&request.context, request.id()?, request.json()?)?;
    history::show(&request.context, start_proposed(&request.context, &proposal, None)?.run)
}

fn approve(request: &Request) -> Result<RecordedArchive> {
    destruction::approve(&request.context, request.id()?)
}

fn destroy(request: &Request) -> Result<RecordedArchive> {
    destruction::destroy(&request.context, request.id()?)
}
