//! Keeps a load that mends an earlier one's rejects from undoing what has happened since.

use super::reading::sole_taker;
use crate::model::batch_id::BatchId;
use crate::model::definition::load::Load;
use crate::model::definition::target::Mode;
use crate::model::error::{Error, Result};
use crate::model::report::Source;
use crate::warehouse::connection::Connection;
use crate::warehouse::writes::{self, IS_LIVE, Terms, Write, on};

/// In a table whose rows are overwritten, old values would take the place of newer ones. A dimension refuses that itself.
pub fn ensure_nothing_is_newer(warehouse: &mut dyn Connection, load: &Load, of: BatchId) -> Result<()> {
    let overwriting = load.tables().iter().filter(|target| {
        target.mode.needs_a_source()
            && !target.mode.keeps_history()
            && (target.changes_rows() || target.mode == Mode::Replace)
    });
    for table in overwriting.map(|target| target.table()) {
        let since = writes::matching(warehouse, &format!("{} and {IS_LIVE} and batch_id >= {of}", on(&table)))?;
        let slice = since.iter().find(|write| write.batch_id == of).map(|write| &write.details.slice);
        let is_apart =
            |write: &Write| write.details.slice.is_some() && slice.is_none_or(|ours| *ours != write.details.slice);
        if let Some(Write { batch_id, .. }) = since.iter().find(|write| {
            write.batch_id != of && write.is_a_load() && write.details.resubmits.is_none() && !is_apart(write)
        }) {
            return Err(Error::conflict(format!(
                "batch {batch_id} has loaded {table} since batch {of}, whose rows would overwrite newer ones; the corrections still apply whenever the source repeats those records"
            )));
        }
    }
    Ok(())
}

/// Rejects are loaded on the terms of their load, and once.
pub fn terms_of(warehouse: &mut dyn Connection, load: &Load, of: BatchId) -> Result<Terms> {
    let target = sole_taker(load).filter(|_| load.from.len() == 1);
    let table = target
        .ok_or_else(|| Error::conflict("the job no longer loads one source into one table; run it with --reload"))?
        .table();
    let since = writes::matching(warehouse, &format!("{} and {IS_LIVE} and batch_id >= {of}", on(&table)))?;
    if let Some(Write { batch_id, .. }) = since.iter().find(|write| write.details.resubmits == Some(of)) {
        return Err(Error::conflict(format!(
            "batch {batch_id} has resubmitted these rejects already; any that it has turned away again are listed under that batch ID"
        )));
    }
    let own = since.into_iter().find(|write| write.batch_id == of).map(|write| write.details.terms);
    own.ok_or_else(|| {
        Error::conflict(format!("batch {of} has no rows in {table}; has it been backed out or replaced?"))
    })
}

/// A file that has been overwritten since is another day's.
pub fn ensure_the_same_files(expected: &[String], read: &[Source]) -> Result<()> {
    if expected.iter().all(|hash| read.iter().any(|file| file.sha256 == *hash)) {
        return Ok(());
    }
    Err(Error::conflict(
        "the files are no longer those that had the rejects, so nothing was loaded; if they are right for this date, use `backroom run` with --reload",
    ))
}
