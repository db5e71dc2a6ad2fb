//! Leads a load from its sources to its commit.

use std::sync::Arc;

use super::flow::Flow;
use super::gathering::Marks;
use super::lineage::Inflow;
use super::query::with_large_stack;
use super::reading::Reading;
use super::rejects::Rejects;
use super::tables::{self, Loaded};
use super::{file_target, marks, remarks};
use crate::files::output::writer::Style;
use crate::model::column::{ColumnType, column_name};
use crate::model::definition::load::{FileTarget, Load};
use crate::model::error::{Error, Result};
use crate::model::report::{Changes, Outcome};
use crate::runner::attempt::{Attempt, Failure, locked};
use crate::runner::{resources, transaction};
use crate::warehouse::ledger;

pub fn run(attempt: &Arc<Attempt>, load: &Load) -> Result<Outcome, Failure> {
    resources::start_the_clock();
    let rejects = Arc::new(Rejects::new(attempt, load.max_rejects));
    let outcome = with_large_stack(|| match load.file() {
        None => into_tables(attempt, load, &rejects),
        Some(target) => Ok(into_file(attempt, load, target, &rejects)?),
    });
    drop(locked(&attempt.group).take());
    outcome.map_err(|failure| {
        let _ = rejects.close();
        Failure { error: rejects.conceal(failure.error), ..failure }
    })
}

fn into_tables(attempt: &Arc<Attempt>, load: &Load, rejects: &Arc<Rejects>) -> Result<Outcome, Failure> {
    let order = &attempt.order;
    // A first attempt finds a missing file or a wrong query before it touches the warehouse. A later one asks the
    // ledger first, since the files of a committed load may be gone.
    let is_early = order.attempt == 1 && !load.runs_a_source();
    let early = is_early.then(|| Reading::open(attempt, load, rejects, &Marks::new())).transpose()?;
    let warehouse = &mut *transaction::connect(order).map_err(Error::quoting_nothing)?;
    if let Some(recorded) = transaction::begin(warehouse, attempt).map_err(Error::quoting_nothing)? {
        return Ok(recorded);
    }
    let (mut reading, mut flow) =
        early.map_or_else(|| Reading::open(attempt, load, rejects, &marks::standing(warehouse, attempt, load)?), Ok)?;
    let loaded = tables::load_all(warehouse, &mut reading, &mut flow);
    flow.iter().for_each(|flow| reading.take_findings(flow));
    reading.wind_up();
    let Loaded { targets, derived, reversal } = loaded?;
    marks::advance(warehouse, attempt, load, &reading.sources)?;
    let outcome = Outcome { targets, derived, reversal, ..reading.outcome()? };
    if order.dry_run {
        ledger::roll_back(warehouse)?;
        return Ok(outcome);
    }
    transaction::commit(warehouse, attempt, outcome)
}

/// It needs no ledger: a second attempt only writes the same file again.
fn into_file(attempt: &Arc<Attempt>, load: &Load, target: &FileTarget, rejects: &Arc<Rejects>) -> Result<Outcome> {
    if target.is_encrypted() {
        rejects.make_confidential();
    }
    let (mut reading, flow) = Reading::open(attempt, load, rejects, &Marks::new())?;
    let mut flow: Flow = flow.ok_or_else(|| Error::invalid("a load into a file needs a source"))?;
    let typed = target.columns.iter().filter(|column| column.kind != ColumnType::Text);
    let kind_of = |name: &str| typed.clone().find(|column| column_name(&column.name) == name).map(|column| column.kind);
    let columns: Vec<_> =
        flow.query.columns.iter().map(|(name, own)| (name.clone(), kind_of(name).unwrap_or(*own))).collect();
    let kinds: Vec<ColumnType> = columns.iter().map(|(_, kind)| *kind).collect();
    let style = Style::of(target, &columns)?;
    let written = match attempt.order.dry_run {
        true => reading.discard(&mut flow).map(|()| "its file".to_owned()),
        false => {
            file_target::write(attempt, (target, style), &columns, &mut || match reading.next(&mut flow, &kinds)? {
                None => reading.finish_pass().and_then(|()| rejects.close()).map(|()| None),
                Some(rows) => Ok(Some(rows.project(&Vec::from_iter(0..columns.len()))?)),
            })
        }
    };
    reading.take_findings(&flow);
    let Flow { offered, rejected, .. } = flow;
    let changes = Changes { offered, rejected, inserted: offered - rejected, ..Changes::default() };
    if written.is_ok() {
        (reading.tally.sent, reading.tally.written) = (changes.inserted, changes.inserted);
    }
    reading.wind_up();
    let written = written?;
    attempt.reporter.log(format!("{written}: {changes}"));
    reading.notes.extend(remarks::of(changes, attempt.found().counts.rows_read > 0));
    let derived = Inflow::new(attempt, &reading.sources).into_file(load, &flow.query.columns, &written);
    Ok(Outcome { derived, ..reading.outcome()? })
}
