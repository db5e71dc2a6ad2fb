//! What the definitions tell an operator to do about a failure.

use crate::context::Context;
use crate::model::batch_id::BatchId;
use crate::model::error::Result;
use crate::model::state::{RunKind, RunState};
use crate::project::contents::Project;
use crate::repository::runs::RunRow;

/// For the first job that has failed in this run, or else for the run itself. None unless it has failed.
pub fn of(context: &Context, id: BatchId) -> Result<Option<String>> {
    let run = context.repository.read(|db| db.run(id))?;
    if run.state != RunState::Failed {
        return Ok(None);
    }
    let tree = context.repository.read(|db| db.run_tree(run.root))?;
    let is_inside = |step: &RunRow| run.parent.is_none() || step.path.starts_with(&format!("{}/", run.path));
    let cause =
        tree.iter().find(|step| step.state == RunState::Failed && step.kind != RunKind::Batch && is_inside(step));
    let root = tree.first().unwrap_or(&run);
    Ok(written_for(&*context.stored(&root.snapshot)?, root, cause.unwrap_or(&run)))
}

/// The step's own, or else that of the nearest batch around it.
pub fn written_for(project: &Project, root: &RunRow, step: &RunRow) -> Option<String> {
    let steps = project.steps_down_to(&root.definition, &step.path);
    steps
        .iter()
        .rev()
        .map(|step| &step.run)
        .chain([&root.definition])
        .find_map(|name| project.recovery_of(name))
        .cloned()
}
