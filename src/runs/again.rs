//! Proposes a job's run once more, by itself: for its rejects, or because it has gone stale.

use super::reject_files;
use super::start::{Proposal, StartRequest, propose, settable};
use crate::context::Context;
use crate::files::extracts;
use crate::model::batch_id::BatchId;
use crate::model::error::{Error, Result};
use crate::model::extract::folder_of;
use crate::model::role::Right;
use crate::model::state::RunKind;
use crate::repository::runs::RunRow;

fn permitted(context: &Context, id: BatchId) -> Result<RunRow> {
    let run = context.repository.read(|db| db.run(id))?;
    context.require(Right::Run, Some(&run.environment)).map(|()| run)
}

/// With today's definition, and the date, window and parameters that it had from outside.
fn like(context: &Context, run: &RunRow) -> Result<Proposal> {
    let project = context.live(&run.environment)?;
    let plan = project.plan(&run.definition)?;
    let known = settable(&project, &plan, &run.environment);
    let given = run.params.0.iter().filter(|(name, param)| known.contains(name.as_str()) && !param.is_the_jobs_own());
    let params = given.clone().map(|(name, param)| (name.clone(), param.value.clone())).collect();
    if let Some((name, _)) = given.clone().find(|(_, param)| param.value.contains("{{ secret.")) {
        return Err(Error::conflict(format!(
            "the parameter `{name}` of run {} was made from a secret, and is not on record; run its batch again",
            run.id
        )));
    }
    let (name, environment) = (run.definition.clone(), Some(run.environment.clone()));
    let mut proposal = propose(
        context,
        &StartRequest { name, environment, business_date: Some(run.business_date), params, ..StartRequest::default() },
    )?;
    let began_with = context.repository.read(|db| db.lease(run.root))?.request.0;
    (proposal.request.window, proposal.request.repeats) = (began_with.window, Some(run.id));
    Ok(proposal)
}

pub fn rerun(context: &Context, id: BatchId) -> Result<Proposal> {
    let run = permitted(context, id)?;
    if !is_idempotent(context, &run)? {
        return Err(Error::conflict(format!(
            "`{}` is not `idempotent`, so somebody must see to what run {id} has done",
            run.definition
        )));
    }
    like(context, &run)
}

pub fn is_idempotent(context: &Context, run: &RunRow) -> Result<bool> {
    Ok(context.live(&run.environment)?.jobs.items.get(&run.definition).is_some_and(|job| job.is_idempotent()))
}

/// Loads the rejected records alone where that gives what the whole load would have. Otherwise it is a reload.
pub fn resubmission(context: &Context, id: BatchId) -> Result<Proposal> {
    let run = permitted(context, id)?;
    if run.kind != RunKind::Load || run.rows_rejected == 0 || !run.state.is_finished() {
        return Err(Error::conflict(format!(
            "run {id} is no load that has ended with rejects; give the batch ID of the load itself"
        )));
    } else if let Some(fated) = run.fate.0 {
        return Err(Error::conflict(format!("run {id} has been {} by run {}", fated.in_words(), fated.by)));
    }
    let (mut proposal, records) = (like(context, &run)?, reject_files::records(context, &run.environment, id)?);
    let began_with = context.repository.read(|db| db.lease(run.root))?.request.0;
    let is_complete = records.len() as i64 == run.rows_rejected && records.iter().all(|record| record.stands_alone);
    if is_complete && (run.state.is_done() || began_with.resubmits.is_some()) {
        proposal.request.resubmits =
            Some(if run.state.is_done() { Some(id) } else { began_with.resubmits }.unwrap_or(id));
    } else {
        let extract = began_with.from_extract.unwrap_or(id);
        proposal.request.reload = run.state.is_done() || began_with.reload;
        proposal.request.from_extract = {
            let _guise = context.as_job_user(&run.environment)?;
            extracts::read(&folder_of(&context.folder, &run.environment, extract))?.map(|_| extract)
        };
    }
    Ok(proposal)
}
