//! Brings a restored repository in line with the warehouses, and ends its pause.
//!
//! Whatever may have run since the backup is taken to have run. It is put on record, and left for a person to start.

use serde::Serialize;
use serde_json::json;

use super::survey::Survey;
use crate::context::Context;
use crate::model::batch_id::BatchId;
use crate::model::error::{Error, Fault, Result};
use crate::model::state::{AttemptState, RunKind, RunState};
use crate::project::contents::Project;
use crate::repository::db::Db;
use crate::repository::leases::Request;
use crate::repository::runs::{NewRun, RunRow};
use crate::runs::history::RunSummary;
use crate::runs::ledgers::{Ledger, RESTORER};
use crate::runs::{observation, outcome};
use crate::schedule::pausing::{self, PauseRequest};
use crate::schedule::trigger;
use crate::warehouse::commits::Commit;

/// Batches, shell jobs and failures are in no ledger, so later IDs leap over as many as could have been given out.
const LEAP: i64 = 100_000;
const LEAP_FOR_EACH_SECOND: i64 = 10;
const IN_DOUBT: &str =
    "the repository was restored from a backup, and whether this has run since is not known; if it has not, restart it";

#[derive(Serialize)]
pub struct Reconciled {
    #[serde(flatten)]
    pub survey: Survey,
    /// Those that had not ended, and one for each signal that was waiting. None of them starts by itself.
    pub stopped: Vec<RunSummary>,
    pub next_batch_id: BatchId,
}

pub fn reconcile(context: &Context, mut survey: Survey) -> Result<Reconciled> {
    if !survey.problems.is_empty() {
        return Err(Error::conflict(format!(
            "the pause stays, because not every ledger could be compared; `--without` leaves out one that is gone for good, or was never used\n{}",
            survey.problems.join("\n")
        )));
    }
    let folder = context.working()?;
    context.repository.write(|db| {
        let highest =
            survey.ledgers.iter().filter_map(|ledger| ledger.highest_batch_id).fold(db.last_batch_id()?, BatchId::max);
        let lost_time = db.now()?.since(survey.as_of).as_secs() as i64;
        db.skip_batch_ids_through(BatchId(highest.0 + LEAP + LEAP_FOR_EACH_SECOND * lost_time))?;
        db.store_snapshot(&folder.snapshot)
    })?;
    let mut projects = Vec::new();
    for found in &survey.ledgers {
        let project = context.shown(&found.environment)?;
        Ledger { context, project: &project, environment: &found.environment, connection: &found.connection }
            .mend_holds(&found.lost_holds, &found.found_holds)?;
        projects.push(project);
    }
    survey.warnings.extend(queue_waiting_signals(context)?);

    context.repository.write(|db| {
        db.standstill()?.ok_or_else(|| Error::conflict("somebody else has just ended the pause"))?;
        for (found, project) in survey.ledgers.iter().zip(&projects) {
            found
                .commits
                .iter()
                .try_for_each(|one| record(&mut db.as_of(one.commit.committed_at), project, &one.commit))?;
            found.found_holds.iter().try_for_each(|one| db.insert_hold(&found.environment, &one.hold))?;
            let head = found.highest_batch_id;
            db.set_ledger_mark(&found.location, head, head.unwrap_or(BatchId(0)))?;
        }
        let stopped = db.open_roots()?.into_iter().map(|root| stop(db, root)).collect::<Result<Vec<_>>>()?;
        for environment in &context.settings.environments {
            for mut schedule in db.schedules(environment)? {
                schedule.resumed_at = Some(db.now()?);
                db.save_schedule(&schedule)?;
            }
        }
        db.pass_over_events()?;
        db.drop_pending_deliveries("the repository was restored from a backup, and it may have been sent since")?;
        db.set_standstill(None)?;
        let reconciled = Reconciled { stopped, next_batch_id: BatchId(db.last_batch_id()?.0 + 1), survey };
        let Reconciled { survey, stopped, next_batch_id } = &reconciled;
        let commits: Vec<BatchId> =
            survey.ledgers.iter().flat_map(|found| &found.commits).map(|one| one.batch_id).collect();
        let detail = json!({
            "as_of": survey.as_of, "commits": commits, "stopped": Vec::from_iter(stopped.iter().map(|run| run.id)),
            "next_batch_id": next_batch_id, "warnings": survey.warnings,
        });
        db.append_audit(&context.actor.name, "backup.reconcile", "repository", None, &detail).map(|()| reconciled)
    })
}

/// Gives the triggers that could not look.
fn queue_waiting_signals(context: &Context) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    for environment in context.settings.hosted_environments().filter(|name| context.has_anything_live(name)) {
        let project = context.shown(environment)?;
        for name in project
            .batches
            .items
            .keys()
            .filter(|name| project.is_scheduled(environment) && project.trigger_of(name).is_some())
        {
            if let Err(error) = trigger::queue_all(context, &project, environment, name) {
                let reason = Some("its signals could not be looked at after a restore".to_owned());
                pausing::pause(context, environment, name, &PauseRequest { reason })?;
                warnings
                    .push(format!("`{name}` in {environment} stays paused, since its trigger could not look: {error}"));
            }
        }
    }
    Ok(warnings)
}

fn record(db: &mut Db<'_>, project: &Project, commit: &Commit) -> Result<()> {
    let mut run = match db.run(commit.batch_id) {
        Err(error) if error.fault == Fault::NotFound => insert(&mut db.as_of(commit.ordered_at), commit)?,
        known => known?,
    };
    outcome::record(db, project, &mut run, &commit.outcome, true)?;
    let state = if commit.outcome.warned { RunState::Warned } else { RunState::Succeeded };
    (run.state, run.error, run.finished_at) = (state, None, Some(commit.committed_at));
    run.started_at.get_or_insert(commit.ordered_at);
    run.note.get_or_insert("found in the ledger after a restore".to_owned());
    db.save_run(&run)?;
    commit.outcome.targets.iter().try_for_each(|target| db.record_load(&run, &target.table, run.queued_at))?;
    observation::of(project, &run, Some(&commit.outcome))
        .map_or(Ok(()), |seen| db.observe(&run.environment, &[&seen]).map(drop))
}

/// As an outermost run, since a ledger knows nothing of batches.
fn insert(db: &mut Db<'_>, commit: &Commit) -> Result<RunRow> {
    let Commit { batch_id, nonce, environment, job, snapshot, business_date, kind, .. } = commit;
    db.reserve_snapshot(snapshot)?;
    let run = NewRun {
        inside: None,
        path: "",
        position: 0,
        name: job,
        definition: job,
        kind: *kind,
        environment,
        business_date: *business_date,
        snapshot,
        started_by: RESTORER,
    };
    db.insert_run_as(&run, Some(*batch_id), nonce)?;
    db.insert_lease(*batch_id, &Request::default())?;
    db.run(*batch_id)
}

fn stop(db: &mut Db<'_>, root: BatchId) -> Result<RunSummary> {
    let mut tree = db.run_tree(root)?;
    for attempt in db.attempts(root)?.into_iter().filter(|attempt| attempt.finished_at.is_none()) {
        let has_committed = tree.iter().any(|run| run.id == attempt.run && run.state.is_done());
        let (state, error) =
            if has_committed { (AttemptState::Succeeded, None) } else { (AttemptState::Lost, Some(IN_DOUBT)) };
        db.finish_attempt(attempt.run, attempt.number, state, error)?;
        db.fail_open_transfers(attempt.run, IN_DOUBT)?;
    }
    // From the inside out, so that a batch whose steps have all committed is done.
    for index in (0..tree.len()).rev() {
        let steps = || tree.iter().filter(|step| step.parent == Some(tree[index].id));
        let is_done = tree[index].kind == RunKind::Batch && steps().all(|step| step.state.is_done());
        let run = &mut tree[index];
        if !run.state.is_finished() {
            (run.state, run.error, run.note) = match is_done {
                true => (RunState::Succeeded, None, None),
                false => (RunState::Cancelled, None, Some(IN_DOUBT.to_owned())),
            };
            run.finished_at = Some(db.now()?);
            db.save_run(run)?;
        }
    }
    db.assign_lease(root, None)?;
    db.close_lease(root)?;
    Ok(tree.swap_remove(0).into())
}
