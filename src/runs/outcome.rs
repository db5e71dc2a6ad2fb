//! Records what a job run has found and done.

use super::aftermath;
use crate::model::error::Result;
use crate::model::report::Outcome;
use crate::model::state::RunKind;
use crate::project::contents::Project;
use crate::repository::db::Db;
use crate::repository::runs::RunRow;

/// The run itself is left to be saved.
pub fn record(db: &mut Db<'_>, project: &Project, run: &mut RunRow, outcome: &Outcome, is_done: bool) -> Result<()> {
    db.record_lineage(run.id, outcome)?;
    db.record_assay(run.id, outcome)?;
    outcome.reversal.iter().try_for_each(|reversal| aftermath::record(db, project, run, reversal))?;
    if is_done && run.kind != RunKind::Load && !(outcome.reads.is_empty() && outcome.targets.is_empty()) {
        db.refresh_stale(run)?;
    }
    outcome.receipt.iter().try_for_each(|receipt| db.record_receipt(run, receipt))?;
    (run.rows_read, run.rows_written, run.rows_rejected) =
        (outcome.counts.rows_read, outcome.counts.rows_written, outcome.counts.rows_rejected);
    (run.outputs.0, run.note) = (outcome.outputs.clone(), outcome.note.clone());
    Ok(())
}
