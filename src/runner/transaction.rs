//! An order's transaction in its warehouse.

use super::attempt::{Attempt, Failure};
use crate::model::error::Result;
use crate::model::order::Order;
use crate::model::report::{Outcome, Status};
use crate::warehouse::connection::Connection;
use crate::warehouse::ledger;
use crate::warehouse::open::{Session, open};

pub fn connect(order: &Order) -> Result<Box<dyn Connection>> {
    open(
        &order.address()?,
        &Session { label: &ledger::session_label(order), timezone: &order.timezone, create: !order.dry_run },
    )
}

/// Gives the recorded result if an earlier attempt has committed, and otherwise leaves the transaction open.
pub fn begin(warehouse: &mut dyn Connection, attempt: &Attempt) -> Result<Option<Outcome>> {
    let recorded = ledger::begin(warehouse, &attempt.order)?;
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
    let mut warehouse =
        open(&order.address()?, &Session { label: "backroom fence", timezone: &order.timezone, create: true })?;
    ledger::fence(&mut *warehouse, order)
}
