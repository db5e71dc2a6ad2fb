//! Queues a run again, to go on from where it stopped.
//!
//! It keeps its batch IDs, business date, parameters and snapshot. What is done stays done.

use std::collections::{BTreeSet, HashMap};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::start::{Origin, ensure_complete, queue};
use crate::context::{Action, Context};
use crate::model::batch_id::BatchId;
use crate::model::error::{Error, Result};
use crate::model::name::hint;
use crate::model::param::check_value;
use crate::model::plan::Plan;
use crate::model::role::Right;
use crate::model::state::{RunKind, RunState};
use crate::repository::db::Db;
use crate::repository::leases::Lease;
use crate::repository::runs::RunRow;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RestartRequest {
    /// Run what is left with today's definitions and overrides, not those that the run began with.
    pub mended: bool,
    /// Steps not to run, each by its name, its path or its batch ID.
    pub skip: Vec<String>,
    /// Why. Needed with `skip`.
    pub reason: Option<String>,
}

/// The ID of any part restarts the whole. Gives no lease when nothing is left to do.
pub fn restart(
    context: &Context,
    id: BatchId,
    request: &RestartRequest,
    holder: Option<&str>,
) -> Result<Option<Lease>> {
    let tree = context.repository.read(|db| db.run(id).and_then(|run| db.run_tree(run.root)))?;
    let root = &tree[0];
    context.require(Right::Run, Some(&root.environment))?;
    let reason = request.reason.as_deref().map(str::trim).filter(|reason| !reason.is_empty());
    reason.map(check_value).transpose()?;
    if !request.skip.is_empty() && reason.is_none() {
        return Err(Error::invalid("a step is skipped only with a reason"));
    }
    if tree.iter().all(is_settled) {
        return Ok(None);
    }
    if root.kind == RunKind::Ddl {
        return Err(Error::conflict("DDL is not restarted: apply it, or promote its release, again"));
    }
    let project = if request.mended { context.live(&root.environment)? } else { context.stored(&root.snapshot)? };
    let plan = project.plan(&root.definition)?;
    let origin = Origin {
        project: &project,
        environment: &root.environment,
        business_date: root.business_date,
        started_by: &context.actor.name,
    };

    let object = format!("run {}", root.id);
    context.change(Action { right: Right::Run, name: "run.restart", object: &object, environment: Some(&root.environment) }, |change| {
        let mut lease = change.db.lease(root.id)?;
        if let Some(holder) = lease.holder.as_ref().filter(|_| lease.held_until > change.db.now().ok()) {
            return Err(Error::conflict(format!("run {} is still being run by {holder}; wait for it, or cancel it", root.id)));
        }
        change.db.ensure_no_standstill()?;
        // A run that is still open is one that a promotion waits for.
        let bar = change.db.bar_to_runs(&root.environment, &project.snapshot.id)?;
        bar.filter(|_| lease.held_until.is_none()).map_or(Ok(()), Err)?;
        let stored = change.db.run_tree(root.id)?;
        let interrupted = stored.iter().any(|run| run.state == RunState::Running && run.kind != RunKind::Batch);
        if interrupted && (request.mended || !request.skip.is_empty()) {
            return Err(Error::conflict(format!("run {} was cut off in the middle of a job; cancel it first, then restart it with these changes", root.id)));
        }
        if !request.mended && stored[0].snapshot != project.snapshot.id {
            return Err(Error::conflict(format!("run {} has just been restarted by somebody else", root.id)));
        }
        if request.mended {
            lease.request.0.overrides = change.db.overrides(&root.environment)?;
            lease.request.0.release = change.db.adoption(&root.environment)?.release;
            change.db.save_request(root.id, &lease.request.0)?;
        }
        ensure_complete(&project, &plan, &root.environment, &lease.request.0)?;
        change.db.store_snapshot(&project.snapshot)?;

        let mut runs = align(change.db, stored, &plan, &origin)?;
        let skipped = request.skip.iter().map(|step| find_step(&runs, step)).collect::<Result<Vec<_>>>()?;
        reopen(&mut runs, &plan, &origin);
        for node in skipped.iter().flat_map(|node| plan.subtree(*node)) {
            waive(change.db, &mut runs[node], format!("skipped by {}: {}", context.actor.name, reason.unwrap_or_default()))?;
        }
        runs.iter().try_for_each(|run| change.db.save_run(run))?;
        change.db.clear_cancel_requests(root.id)?;
        let skipped: Vec<&str> = skipped.iter().map(|node| runs[*node].name.as_str()).collect();
        change.detail = json!({ "name": root.name, "mended": request.mended, "skipped": skipped, "reason": reason, "snapshot": project.snapshot.id });
        queue(change.db, &runs[0], holder).map(Some)
    })
}

fn is_settled(run: &RunRow) -> bool {
    run.state.is_done() || run.waived
}

/// One run for each node of the plan. A mended batch may have gained steps, or lost some.
fn align(db: &mut Db<'_>, stored: Vec<RunRow>, plan: &Plan, origin: &Origin<'_>) -> Result<Vec<RunRow>> {
    let mut by_path: HashMap<String, RunRow> = stored.into_iter().map(|run| (run.path.clone(), run)).collect();
    let (mut runs, mut ids) = (Vec::new(), Vec::new());
    for (position, node) in plan.nodes.iter().enumerate() {
        let run = match by_path.remove(&node.path) {
            Some(run) => run,
            None => origin.insert(db, plan, position, &ids).and_then(|id| db.run(id))?,
        };
        ids.push(run.id);
        runs.push(RunRow { position: position as i32, ..run });
    }
    for mut dropped in by_path.into_values() {
        waive(db, &mut dropped, "no longer a step of the batch".into())?;
        db.save_run(&RunRow { position: plan.nodes.len() as i32, ..dropped })?;
    }
    Ok(runs)
}

fn find_step(runs: &[RunRow], step: &str) -> Result<usize> {
    let by =
        |matches: &dyn Fn(&RunRow) -> bool| (0..runs.len()).filter(|node| matches(&runs[*node])).collect::<Vec<_>>();
    let exact = by(&|run| run.id.to_string() == step || (run.path == step && run.parent.is_some()));
    match *(if exact.is_empty() { by(&|run| run.name == step) } else { exact }) {
        [node] if runs[node].state.is_done() => {
            Err(Error::conflict(format!("`{step}` is already done, so there is nothing to skip")))
        }
        [node] => Ok(node),
        [] => Err(Error::not_found(format!(
            "run {} has no step `{step}`{}",
            runs[0].id,
            hint(step, runs[1..].iter().map(|run| &run.path))
        ))),
        _ => Err(Error::invalid(format!("several steps are called `{step}`; name one by its path or its batch ID"))),
    }
}

fn reopen(runs: &mut [RunRow], plan: &Plan, origin: &Origin<'_>) {
    let undone: BTreeSet<usize> = (0..runs.len()).filter(|node| !is_settled(&runs[*node])).collect();
    // A clean-up must follow the new try too. Work in a ledger cannot: it happens once for each batch ID.
    let cleans_up = |node: &usize| {
        let always = plan.lineage(*node).any(|around| plan.nodes[around].step.always);
        always && runs[*node].kind == RunKind::Shell && !runs[*node].waived && !plan.earlier(*node).is_disjoint(&undone)
    };
    let again = undone.iter().copied().chain((0..runs.len()).filter(cleans_up));
    for node in again.flat_map(|node| plan.lineage(node)).collect::<BTreeSet<_>>() {
        let (run, definition) = (&mut runs[node], &plan.nodes[node].step.run);
        (run.definition, run.kind, run.snapshot) =
            (definition.clone(), origin.project.kind_of(definition), origin.project.snapshot.id.clone());
        // A run that was cut off is the dispatcher's to settle.
        if run.state != RunState::Running {
            (run.state, run.failures, run.not_before, run.finished_at) = (RunState::Queued, 0, None, None);
            (run.error, run.note, run.waived, run.wait.0.since) = (None, None, false, None);
        }
    }
}

fn waive(db: &mut Db<'_>, run: &mut RunRow, note: String) -> Result<()> {
    if !is_settled(run) {
        (run.state, run.waived, run.note, run.error, run.finished_at) =
            (RunState::Skipped, true, Some(note), None, Some(db.now()?));
    }
    Ok(())
}
