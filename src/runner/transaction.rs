//! An order's transaction in its warehouse.

use std::path::Component;

use super::attempt::{Attempt, Failure};
use super::resources;
use crate::model::connection::Address;
use crate::model::error::{Error, Result};
use crate::model::order::Order;
use crate::model::report::{Outcome, Status};
use crate::warehouse::connection::Connection;
use crate::warehouse::ledger;
use crate::warehouse::open::{Session, keep_scratch_beside, open};

pub fn connect(order: &Order) -> Result<Box<dyn Connection>> {
    connect_as(order, &ledger::session_label(order))
}

fn connect_as(order: &Order, label: &str) -> Result<Box<dyn Connection>> {
    let address = order.address()?;
    if let Address::Sqlite(path) = &address
        && let Some(folder) = path.parent().filter(|folder| !folder.is_dir())
    {
        // Elsewhere, a missing folder is a slip or a disk that is not mounted.
        if !folder.starts_with(&order.project_dir) || folder.components().any(|part| part == Component::ParentDir) {
            return Err(Error::unavailable(format!(
                "cannot connect to {}: its folder does not exist",
                address.location()
            )));
        }
        if !order.dry_run {
            std::fs::create_dir_all(folder).map_err(Error::file("create", folder))?;
        }
    }
    keep_scratch_beside(&address)?;
    open(&address, &Session { label, timezone: &order.timezone, create: !order.dry_run })
}

/// Gives the recorded result if an earlier attempt has committed, and otherwise leaves the transaction open.
pub fn begin(warehouse: &mut dyn Connection, attempt: &Attempt) -> Result<Option<Outcome>> {
    let recorded = resources::waiting_for_locks(|| ledger::begin(warehouse, &attempt.order))?;
    if recorded.is_some() {
        attempt.reporter.log("an earlier attempt has committed this work, so nothing is written again");
    }
    Ok(recorded)
}

/// A commit that gives an error may have happened all the same, so only a fence can settle it.
pub fn commit(warehouse: &mut dyn Connection, attempt: &Attempt, mut outcome: Outcome) -> Result<Outcome, Failure> {
    for text in outcome.sources.iter_mut().map(|source| &mut source.name).chain(&mut outcome.note) {
        *text = attempt.reporter.mask.apply(text);
    }
    ledger::record(warehouse, &attempt.order, &outcome)?;
    ledger::commit(warehouse)
        .map_err(|error| Failure { status: Status::Interrupted, error: error.within("the commit failed") })?;
    Ok(outcome)
}

pub fn fence(order: &Order) -> Result<Option<Outcome>> {
    ledger::fence(&mut *connect_as(order, "backroom fence")?, order)
}
