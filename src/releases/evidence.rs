//! The runs that show that a release's own version of a job works.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::{diff, impact};
use crate::context::Context;
use crate::model::batch_id::BatchId;
use crate::model::error::Result;
use crate::model::release::Handover;
use crate::model::scope::SET_BY_HAND;
use crate::project::contents::Project;
use crate::repository::db::Db;

/// Each has to be parsed and compared.
const SNAPSHOTS_LOOKED_AT: usize = 25;
const RUNS_LOOKED_AT: i64 = 200;

/// A run of another snapshot counts if nothing that has changed since affects its job.
pub fn runs<'a>(
    context: &Context,
    project: &Project,
    environment: &str,
    jobs: impl Iterator<Item = &'a String>,
    within: &BTreeMap<String, BTreeSet<String>>,
) -> Result<BTreeMap<String, BatchId>> {
    let (mut wanted, mut found) = (HashSet::<&String>::from_iter(jobs), BTreeMap::new());
    let others = context
        .repository
        .read(|db| db.snapshots_run(environment))?
        .into_iter()
        .filter(|id| *id != project.snapshot.id);
    for snapshot in [project.snapshot.id.clone()].into_iter().chain(others).take(SNAPSHOTS_LOOKED_AT) {
        if wanted.is_empty() {
            break;
        }
        let names: Vec<&str> = wanted.iter().map(|job| job.as_str()).collect();
        let done = context.repository.read(|db| db.done_with(environment, &snapshot, &names))?;
        let mut done: Vec<_> = done.into_iter().map(|(job, run)| (job, Some(run))).collect();
        if snapshot != project.snapshot.id && !done.is_empty() {
            let then = context.stored(&snapshot)?;
            let since =
                impact::jobs(Some(&then), project, environment, &diff::changes(Some(&then), project, environment))?;
            done.retain(|(job, _)| !since.contains_key(job));
        }
        for (job, run) in &mut done {
            for batch in within.get(job).into_iter().flatten() {
                let inside = context.repository.read(|db| run_within(db, (environment, &snapshot), job, batch))?;
                *run = run.and(inside);
            }
        }
        done.retain(|(_, run)| run.is_some());
        done.iter().for_each(|(job, _)| _ = wanted.remove(job));
        found.extend(done.into_iter().filter_map(|(job, run)| Some((job, run?))));
    }
    Ok(found)
}

fn run_within(
    db: &mut Db<'_>,
    (environment, snapshot): (&str, &str),
    job: &str,
    batch: &str,
) -> Result<Option<BatchId>> {
    for past in db.done_runs(environment, job, None, RUNS_LOOKED_AT)? {
        let own = db.run(past.id)?;
        let mut parent = own.parent.filter(|_| own.snapshot == snapshot);
        while let Some(above) = parent.map(|id| db.run(id)).transpose()? {
            if above.definition == batch {
                return Ok(Some(own.id));
            }
            parent = above.parent;
        }
    }
    Ok(None)
}

/// The same from what another installation has told.
pub fn told<'a>(
    handover: &Handover,
    jobs: impl Iterator<Item = &'a String>,
    within: &BTreeMap<String, BTreeSet<String>>,
) -> BTreeMap<String, BatchId> {
    let run_of = |job: &String| {
        let test = handover.tests.get(job)?;
        within.get(job).into_iter().flatten().try_fold(test.run, |_, batch| test.within.get(batch).copied())
    };
    jobs.filter_map(|job| Some((job.clone(), run_of(job)?))).collect()
}

/// Of each one's last attempt.
pub fn seconds(context: &Context, runs: impl Iterator<Item = BatchId>) -> Result<HashMap<BatchId, f64>> {
    let attempts = context.repository.read(|db| db.attempts_by_run(runs))?;
    let last = attempts.values().filter_map(|own| own.last());
    Ok(last.map(|last| (last.run, last.seconds(last.started_at))).collect())
}

pub fn set_by_hand(context: &Context, runs: &BTreeMap<String, BatchId>) -> Result<BTreeMap<String, String>> {
    let rows = context.repository.read(|db| db.runs_by_id(runs.values().copied()))?;
    let remark = |run: &BatchId| {
        let given = rows.get(run)?.params.0.iter().filter(|(_, param)| SET_BY_HAND.contains(&param.origin.as_str()));
        let names: Vec<&str> = given.map(|(name, _)| name.as_str()).collect();
        (!names.is_empty()).then(|| format!(", with {} set by hand", names.join(" and ")))
    };
    Ok(runs.iter().filter_map(|(job, run)| Some((job.clone(), remark(run)?))).collect())
}
