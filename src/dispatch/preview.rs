//! Has a runner count what a purge would take. It gives out no batch ID, and records nothing.

use super::executor::Deaf;
use super::executor::execute;
use crate::crypto::digest::nonce;
use crate::model::batch_id::BatchId;
use crate::model::error::{Error, Result};
use crate::model::order::Order;
use crate::model::param::Values;
use crate::model::receipt::Receipt;
use crate::runs::orders::{OrderBook, Prepared};

/// With its note.
pub fn purge(book: &OrderBook<'_>, node: usize) -> Result<(Receipt, Option<String>)> {
    let Prepared { order, executor, .. } = book.prepare(node, BatchId(0), &nonce(), &Values::new())?;
    let heard = execute(&executor, &book.context.folder, &Order { dry_run: true, ..order }, &mut Deaf);
    let failure = Error::unavailable(heard.error());
    heard.outcome.receipt.map(|receipt| (*receipt, heard.outcome.note)).ok_or(failure)
}
