//! The API's handlers, apart from its lists.

use schemars::JsonSchema;
use serde_json::json;

use super::reply::Reply;
use super::request::Request;
use crate::audit::{self, Verification};
use crate::model::batch_id::BatchId;
use crate::model::error::{Error, Result};
use crate::runs::catalog::{self, DefinitionInFull, Shelf};
use crate::runs::history::{self, Run};
use crate::runs::parameters::{self, Parameter};
use crate::runs::start::StartRequest;
use crate::runs::{cancel, restart, start};
use crate::trace::{self, Trace};

#[derive(JsonSchema)]
#[expect(dead_code, reason = "it only describes the query that `Request::environment` reads")]
pub struct InEnvironment {
    /// By default the first.
    env: Option<String>,
}

/// Anybody may ask, so it gives no cause.
pub fn health(request: &Request) -> Result<Reply> {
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
    trace::trace(&request.context, request.batch_id()?)
}

pub fn job(request: &Request) -> Result<DefinitionInFull> {
    catalog::show(&request.context, Shelf::Jobs, &request.environment()?, request.segment("name"))
}

pub fn batch(request: &Request) -> Result<DefinitionInFull> {
    catalog::show(&request.context, Shelf::Batches, &request.environment()?, request.segment("name"))
}

pub fn set_override(request: &Request) -> Result<Vec<Parameter>> {
    parameters::set_override(&request.context, &request.environment()?, request.segment("name"), &request.json()?)?;
    declarations(request)
}

pub fn remove_override(request: &Request) -> Result<Vec<Parameter>> {
    parameters::remove_override(&request.context, &request.environment()?, request.segment("name"))?;
    declarations(request)
}

pub fn verify_audit(request: &Request) -> Result<Verification> {
    audit::verify(&request.context)
}

fn run_by_id(request: &Request, id: BatchId) -> Result<Run> {
    history::show(&request.context, id)
}

fn declarations(request: &Request) -> Result<Vec<Parameter>> {
    let all = parameters::list(&request.context, &request.environment()?)?;
    Ok(all.into_iter().filter(|parameter| parameter.name == request.segment("name")).collect())
}
