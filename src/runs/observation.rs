//! A run of our own, in the terms in which other tools' runs are known.

use crate::crypto::digest::sha256;
use crate::model::lineage::name::Name;
use crate::model::lineage::name::{own_namespace, uuid_of};
use crate::model::lineage::observation::{Derived, Details, Observation, RunNews};
use crate::model::report::{Outcome, Target};
use crate::model::state::RunKind;
use crate::project::contents::Project;
use crate::repository::runs::RunRow;

/// A job that is run under another step's name may touch other tables there, so that is a job of its own.
pub fn job_name(project_name: &str, run: &RunRow) -> Name {
    let name = if run.name == run.definition { run.name.clone() } else { format!("{}.{}", run.definition, run.name) };
    Name::new(own_namespace(project_name, &run.environment), name)
}

pub fn run_id(run: &RunRow) -> String {
    uuid_of(&format!("{} {}", run.id, run.nonce))
}

/// A hash of its definition, and of the scripts that it names.
pub fn job_version(project: &Project, job: &str) -> Option<String> {
    let (definition, facts) = project.job(job).ok()?;
    let files =
        project.jobs.files.get(job).into_iter().chain(definition.sql.as_ref().and_then(|sql| sql.file.as_ref()));
    let texts: String = files.filter_map(|path| project.snapshot.text(path)).chain([facts.shell_text()]).collect();
    Some(format!("{:.12}", sha256(texts)))
}

/// None for a batch, for what no job defines, and until it has ended.
pub fn of(project: &Project, run: &RunRow, outcome: Option<&Outcome>) -> Option<Observation> {
    let at = run.finished_at.filter(|_| run.kind != RunKind::Batch && RunKind::of_chore(&run.definition).is_none())?;
    let Derived { wiring, details, committed_at } =
        outcome.and_then(|outcome| outcome.derived.as_deref()).cloned().unwrap_or_default();
    let wiring = wiring.unpack();
    let written = |output: &Name| {
        let is_it = |target: &&Target| {
            wiring.outputs.len() > 1 && output.table().is_some_and(|table| table.may_be(&target.table))
        };
        outcome
            .and_then(|outcome| outcome.targets.iter().find(is_it)?.changes)
            .map_or(run.rows_written, |changes| changes.written())
    };
    let counted =
        wiring.outputs.iter().filter(|_| run.kind == RunKind::Load).map(|target| (target.clone(), written(target)));
    let news = RunNews {
        batch_id: Some(run.id),
        started_at: run.started_at,
        committed_at,
        version: job_version(project, &run.definition),
        rows_written: Vec::from_iter(counted),
        ..RunNews::new(run_id(run), run.state)
    };
    let description = project.jobs.items.get(&run.definition).and_then(|job| job.description.clone());
    let job = (
        job_name(&project.settings.name, run),
        Details { description, own: Some(run.definition.clone()), ..Details::default() },
    );
    Some(Observation { at, job: Some(job), run: Some(news), wiring, datasets: details })
}
