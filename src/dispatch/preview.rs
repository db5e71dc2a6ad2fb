//! Has a runner find what a purge or a back-out would take. It gives out no batch ID, and records nothing.

use super::executor::execute;
use super::hearing::Deaf;
use crate::crypto::digest::nonce;
use crate::model::backout::Reversal;
use crate::model::batch_id::BatchId;
use crate::model::error::{Error, Result};
use crate::model::order::Order;
use crate::model::param::Values;
use crate::model::receipt::Receipt;
use crate::model::report::Outcome;
use crate::runs::orders::{OrderBook, Prepared};

/// With its note.
pub fn purge(book: &OrderBook<'_>, node: usize) -> Result<(Receipt, Option<String>)> {
    ask(book, node, |outcome| Some((*outcome.receipt?, outcome.note)))
}

pub fn backout(book: &OrderBook<'_>) -> Result<Reversal> {
    ask(book, 0, |outcome| outcome.reversal.map(|reversal| *reversal))
}

fn ask<T>(book: &OrderBook<'_>, node: usize, answer: impl FnOnce(Outcome) -> Option<T>) -> Result<T> {
    let Prepared { order, executor, .. } = book.prepare(node, BatchId(0), &nonce(), &Values::new())?;
    let heard = execute(&executor, &book.context.folder, &Order { dry_run: true, ..order }, &mut Deaf);
    let failure = Error::unavailable(heard.error());
    answer(heard.outcome).ok_or(failure)
}
