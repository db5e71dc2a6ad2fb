//! The API's handlers, apart from its lists.

use actix_web::http::StatusCode;
use schemars::JsonSchema;
use serde_json::json;

use super::reply::Reply;
use super::request::Request;
use crate::arrivals::announcements::{self, Announcement};
use crate::arrivals::marts::{self, MartInFull};
use crate::arrivals::subscriptions::{self, Subscription};
use crate::audit::checkpoint::{self, Checkpoint};
use crate::audit::verification::{self, Verification};
use crate::model::batch_id::BatchId;
use crate::model::error::{Error, Result};
use crate::model::overrides::{Override, OverrideKind};
use crate::monitor::critical_path::{self, CriticalPath};
use crate::notify::inbox::{self, FiledNotice};
use crate::runs::backfill::{self, Backfill};
use crate::runs::catalog::{self, DefinitionInFull, Shelf};
use crate::runs::history::{self, Run};
use crate::runs::parameters::{self, Parameter};
use crate::runs::start::StartRequest;
use crate::runs::{cancel, overrides, restart, start};
use crate::schedule::overview::{self, Coming, Scheduled};
use crate::schedule::pausing;
use crate::service::metrics;
use crate::service::status::{self, Status};
use crate::trace::batch::{self, Trace};

#[derive(JsonSchema)]
#[expect(dead_code, reason = "it only describes the query that `Request::environment` reads")]
pub struct InEnvironment {
    /// By default the first.
    env: Option<String>,
}

/// Anybody may ask, so it gives no cause.
pub fn health(request: &Request) -> Result<Reply> {
    if request.context.station.is_draining() {
        return Ok(Reply::json(&json!({ "status": "draining" }))?.with_status(StatusCode::SERVICE_UNAVAILABLE));
    }
    let answered = request.context.repository.read(|db| db.highest_batch_id());
    answered.map_err(|_| Error::unavailable("the repository does not answer"))?;
    Reply::json(&json!({ "status": "ok" }))
}

pub fn start_run(request: &Request) -> Result<Run> {
    let mut wanted: StartRequest = request.json()?;
    let in_query = request.environment()?;
    if *wanted.environment.get_or_insert(in_query.clone()) != in_query && !request.asked("env").is_empty() {
        return Err(Error::invalid("the query and the body name different environments"));
    }
    run_by_id(request, start::start(&request.context, &wanted, None)?.run)
}

pub fn run(request: &Request) -> Result<Run> {
    run_by_id(request, request.batch_id()?)
}

pub fn restart_run(request: &Request) -> Result<Run> {
    restart::restart(&request.context, request.batch_id()?, &request.json()?, None)?;
    run_by_id(request, history::summary(&request.context, request.batch_id()?)?.root)
}

pub fn cancel_run(request: &Request) -> Result<Run> {
    cancel::cancel(&request.context, request.batch_id()?)?;
    run(request)
}

pub fn trace(request: &Request) -> Result<Trace> {
    batch::trace(&request.context, request.batch_id()?)
}

pub fn job(request: &Request) -> Result<DefinitionInFull> {
    catalog::show(&request.context, Shelf::Jobs, &request.environment()?, request.segment("name"))
}

pub fn batch(request: &Request) -> Result<DefinitionInFull> {
    catalog::show(&request.context, Shelf::Batches, &request.environment()?, request.segment("name"))
}

pub fn set_parameter(request: &Request) -> Result<Vec<Parameter>> {
    overrides::set(
        &request.context,
        &request.environment()?,
        OverrideKind::Param,
        request.segment("name"),
        &request.json()?,
    )?;
    declarations(request)
}

pub fn unset_parameter(request: &Request) -> Result<Vec<Parameter>> {
    overrides::remove(&request.context, &request.environment()?, OverrideKind::Param, request.segment("name"))?;
    declarations(request)
}

pub fn set_override(request: &Request) -> Result<Override> {
    let kind = OverrideKind::named(request.segment("kind"))?;
    overrides::set(&request.context, &request.environment()?, kind, request.segment("name"), &request.json()?)
}

/// Gives those that are left.
pub fn remove_override(request: &Request) -> Result<Vec<Override>> {
    let (kind, environment) = (OverrideKind::named(request.segment("kind"))?, request.environment()?);
    overrides::remove(&request.context, &environment, kind, request.segment("name"))?;
    overrides::list(&request.context, &environment)
}

pub fn backfill(request: &Request) -> Result<Backfill> {
    Ok(backfill::backfill(&request.context, &request.environment()?, &request.json()?, None)?.0)
}

pub fn schedule(request: &Request) -> Result<Scheduled> {
    overview::show(&request.context, &request.environment()?, request.segment("name"))
}

pub fn preview(request: &Request) -> Result<Vec<Coming>> {
    overview::preview(&request.context, &request.environment()?, request.segment("name"), &request.filter()?)
}

pub fn pause(request: &Request) -> Result<Scheduled> {
    pausing::pause(&request.context, &request.environment()?, request.segment("name"), &request.json()?)
}

pub fn resume(request: &Request) -> Result<Scheduled> {
    pausing::resume(&request.context, &request.environment()?, request.segment("name"))
}

pub fn notice(request: &Request) -> Result<FiledNotice> {
    inbox::show(&request.context, request.id()?)
}

pub fn acknowledge(request: &Request) -> Result<FiledNotice> {
    inbox::acknowledge(&request.context, request.id()?)
}

pub fn status(request: &Request) -> Result<Status> {
    status::status(&request.context, &request.environment()?)
}

pub fn verify_audit(request: &Request) -> Result<Verification> {
    verification::verify(&request.context)
}

pub fn verify_checkpoint(request: &Request) -> Result<Verification> {
    checkpoint::verify_against(&request.context, &[request.json()?], &[])
}

pub fn checkpoint(request: &Request) -> Result<Checkpoint> {
    checkpoint::create(&request.context, &request.environment()?)
}

pub fn metrics(request: &Request) -> Result<Reply> {
    Ok(Reply::bytes("text/plain; version=0.0.4; charset=utf-8", metrics::text(&request.context)?))
}

pub fn critical_path(request: &Request) -> Result<CriticalPath> {
    critical_path::critical_path(&request.context, &request.environment()?, request.segment("name"), &request.filter()?)
}

pub fn mart(request: &Request) -> Result<MartInFull> {
    marts::show(&request.context, &request.environment()?, request.segment("name"))
}

pub fn subscribe(request: &Request) -> Result<Subscription> {
    subscriptions::subscribe(&request.context, &request.environment()?, request.segment("name"), &request.json()?)
}

/// Gives those that are left.
pub fn unsubscribe(request: &Request) -> Result<Vec<Subscription>> {
    subscriptions::unsubscribe(&request.context, &request.environment()?, request.segment("name"), None)?;
    subscriptions::list(&request.context, &request.environment()?)
}

pub fn announce(request: &Request) -> Result<Announcement> {
    announcements::post(&request.context, &request.environment()?, &request.json()?)
}

pub fn end_announcement(request: &Request) -> Result<Announcement> {
    announcements::end(&request.context, &request.environment()?, request.id()?)
}

fn run_by_id(request: &Request, id: BatchId) -> Result<Run> {
    history::show(&request.context, id)
}

fn declarations(request: &Request) -> Result<Vec<Parameter>> {
    let all = parameters::list(&request.context, &request.environment()?)?;
    Ok(all.into_iter().filter(|parameter| parameter.name == request.segment("name")).collect())
}
