//! Leads a load from its sources to its commit.

use std::fmt::Display;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};

use super::checks::{Checks, values};
use super::extract;
use super::lineage::Inflow;
use super::query::{Query, with_large_stack};
use super::rejects::Rejects;
use super::sample::{Phase, Stopwatch};
use super::source::Source;
use super::{exact, file_target};
use crate::model::column::ColumnType;
use crate::model::definition::load::{FileTarget, Load, LoadTarget, TableTarget};
use crate::model::error::{Error, Result};
use crate::model::lineage::observation::Derived;
use crate::model::report::{Body, Changes, Outcome, Preview, Target};
use crate::model::wording::count;
use crate::runner::attempt::{Attempt, Failure};
use crate::runner::{transaction, usage};
use crate::sql::query::parse_condition;
use crate::sql::script::split;
use crate::warehouse::connection::Connection;
use crate::warehouse::dialect::Dialect;
use crate::warehouse::ledger;
use crate::warehouse::load::apply::{Loader, Slice};
use crate::warehouse::load::shape::{Shape, missing_dimension};

const PREVIEW_ROWS: usize = 10;

/// The rows on their way from the sources to the warehouse.
struct Flow<'a> {
    attempt: &'a Attempt,
    sources: Vec<Source>,
    query: Query,
    checks: Checks<'a>,
    rejects: Arc<Rejects>,
    offered: i64,
    rejected_by_checks: i64,
    warning: Option<String>,
    derived: Option<Box<Derived>>,
    /// Only in a dry run.
    preview: Option<Preview>,
    stopwatch: Stopwatch,
}

pub fn run(attempt: &Arc<Attempt>, load: &Load) -> Result<Outcome, Failure> {
    usage::start_the_clock();
    let rejects = Arc::new(Rejects::new(attempt, load.max_rejects));
    let outcome = with_large_stack(|| match &load.into {
        LoadTarget::Table(target) => into_table(attempt, load, target, &rejects),
        LoadTarget::File(target) => Ok(into_file(attempt, load, target, &rejects)?),
    });
    outcome.map_err(|failure| {
        let _ = rejects.close();
        Failure { error: rejects.conceal(failure.error), ..failure }
    })
}

fn into_table(
    attempt: &Arc<Attempt>,
    load: &Load,
    target: &TableTarget,
    rejects: &Arc<Rejects>,
) -> Result<Outcome, Failure> {
    let order = &attempt.order;
    // A first attempt finds a missing file or a wrong query before it touches the warehouse. A later one asks the
    // ledger first, since the files of a committed load may be gone.
    let early = (order.attempt == 1).then(|| Flow::open(attempt, load, rejects)).transpose()?;
    let warehouse = &mut *transaction::connect(order).map_err(Error::quoting_nothing)?;
    if let Some(recorded) = transaction::begin(warehouse, attempt).map_err(Error::quoting_nothing)? {
        return Ok(recorded);
    }
    let mut flow = early.map_or_else(|| Flow::open(attempt, load, rejects), Ok)?;
    let unloaded = if order.dry_run { missing_dimension(warehouse, target)? } else { None };
    let changes = match &unloaded {
        Some(_) => flow.discard().map(|()| None),
        None => flow.write(warehouse, load, target).map(Some),
    };
    flow.report_trial();
    let changes = changes?;
    let mut outcome = flow.outcome(&target.table(), changes)?;
    outcome.targets =
        vec![Target { connection: Some(order.warehouse()?.connection.clone()), table: target.table(), changes }];
    if let Some(dimension) = unloaded {
        outcome.note = Some(format!(
            "{dimension} does not exist yet, so the {} were not tried against the table",
            count(flow.offered, "row")
        ));
    }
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
    let mut flow = Flow::open(attempt, load, rejects)?;
    let (names, kinds): (Vec<_>, Vec<_>) = flow.query.columns.iter().cloned().unzip();
    let written = match attempt.order.dry_run {
        true => flow.discard().map(|()| "its file".to_owned()),
        false => file_target::write(attempt, target, &names, &mut || match flow.next(&kinds)? {
            None => flow.finish_reading().and_then(|()| rejects.close()).map(|()| None),
            rows => Ok(rows),
        }),
    };
    flow.report_trial();
    let (written, offered, rejected) = (written?, flow.offered, flow.rejected_by_checks);
    flow.derived = Inflow::of(attempt, load, &flow.sources, &flow.query).into_file(&written);
    flow.outcome(&written, Some(Changes { offered, rejected, inserted: offered - rejected, ..Changes::default() }))
}

/// For errors from before any row is read. Without `columns`, the names in them come from a file's first line.
fn about_definition(load: &Load) -> impl Fn(Error) -> Error {
    let is_declared = load.from.values().all(|source| !source.columns.is_empty());
    move |error| if is_declared { error.quoting_nothing() } else { error }
}

impl<'a> Flow<'a> {
    fn open(attempt: &'a Arc<Attempt>, load: &'a Load, rejects: &Arc<Rejects>) -> Result<Self> {
        let mut stopwatch = Stopwatch::start();
        rejects.forget_earlier_attempts();
        let sources = load
            .from
            .iter()
            .zip(extract::files_of(attempt, load)?)
            .map(|((name, settings), files)| Source::open(name, settings, files, attempt, rejects))
            .collect::<Result<Vec<_>>>()?;
        let query = Query::plan(load, &sources, attempt, &attempt.order.params, rejects.is_confidential())
            .map_err(about_definition(load))?;
        if let Some(rows) = attempt.order.sample_rows.filter(|_| attempt.order.dry_run) {
            stopwatch.retrieve(&sources, rows)?;
        }
        let names: Vec<String> = query.columns.iter().map(|(name, _)| name.clone()).collect();
        let preview = (attempt.order.dry_run && !rejects.is_confidential())
            .then(|| Preview { columns: names.clone(), rows: Vec::new() });
        Ok(Self {
            attempt,
            sources,
            query,
            checks: Checks::new(&load.checks, names),
            rejects: Arc::clone(rejects),
            offered: 0,
            rejected_by_checks: 0,
            warning: None,
            derived: None,
            preview,
            stopwatch,
        })
    }

    fn write(&mut self, warehouse: &mut dyn Connection, load: &Load, target: &TableTarget) -> Result<Changes> {
        let order = &self.attempt.order;
        let shape = Shape::fit(warehouse, target, &self.query.columns).map_err(about_definition(load))?;
        let kinds: Vec<ColumnType> = shape.incoming.iter().map(|column| column.kind.unwrap_or_default()).collect();
        let slice = target.slice.as_deref().map(|condition| self.slice(condition, warehouse.dialect())).transpose()?;
        let mut loader = Loader { warehouse, shape: &shape, order, slice, changes: Changes::default() };

        loader.receive(&mut || self.next(&kinds))?;
        self.finish_reading()?;
        self.stopwatch.enter(Phase::Applying);
        loader.resolve(&mut |reason, names, row| self.rejects.add_row(reason, names, row))?;
        self.rejects.verdict()?;
        let had_rejects = self.attempt.found().counts.rows_rejected > 0;
        let (mut changes, warning) = loader.apply(had_rejects)?;
        self.warning = warning;
        self.derived = Inflow::of(self.attempt, load, &self.sources, &self.query).into_table(
            warehouse,
            target,
            &shape.surrogates(),
        )?;
        changes.offered = self.offered;
        changes.rejected += self.rejected_by_checks;
        if !changes.balance() {
            return Err(Error::conflict(format!(
                "the rows do not balance ({changes}), so nothing was loaded; does the table have a trigger or repeated keys?"
            )));
        }
        Ok(changes)
    }

    /// Reads and checks every row, and writes none.
    fn discard(&mut self) -> Result<()> {
        let kinds: Vec<ColumnType> = self.query.columns.iter().map(|(_, kind)| *kind).collect();
        while self.next(&kinds)?.is_some() {}
        self.finish_reading()
    }

    /// The next rows that pass the checks, in the given types.
    fn next(&mut self, kinds: &[ColumnType]) -> Result<Option<RecordBatch>> {
        self.stopwatch.enter(Phase::Transformation);
        self.transform(kinds).inspect(|_| self.stopwatch.enter(Phase::Sending))
    }

    fn transform(&mut self, kinds: &[ColumnType]) -> Result<Option<RecordBatch>> {
        let Some(batch) = self.query.next_batch()? else { return Ok(None) };
        let rows = self.checks.apply(&batch, &self.rejects)?;
        self.offered += batch.num_rows() as i64;
        self.rejected_by_checks += (batch.num_rows() - rows.num_rows()) as i64;

        let names = || self.query.columns.iter().map(|(name, _)| name);
        let fit = |((array, kind), name): ((&ArrayRef, &ColumnType), &String)| {
            exact::convert(array, &kind.arrow()).map_err(|error| error.within(format!("the table's column `{name}`")))
        };
        let arrays = rows.columns().iter().zip(kinds).zip(names()).map(fit).collect::<Result<Vec<_>>>()?;
        if let Some(preview) = &mut self.preview {
            for row in 0..rows.num_rows().min(PREVIEW_ROWS - preview.rows.len()) {
                preview.rows.push(values(&arrays, row)?);
            }
        }
        Ok(Some(RecordBatch::try_from_iter(names().zip(arrays))?))
    }

    fn finish_reading(&self) -> Result<()> {
        self.sources.iter().try_for_each(Source::drain)?;
        usage::reading_has_ended();
        self.rejects.verdict()
    }

    fn slice(&self, condition: &str, dialect: Dialect) -> Result<Slice> {
        parse_condition(condition)?;
        let statements = split(condition).map_err(|(_, reason)| Error::invalid(reason))?;
        let (text, params) = statements
            .first()
            .ok_or_else(|| Error::invalid("`where` is empty"))?
            .bind(&self.attempt.order.params, dialect.keeps_times_as_text())?;
        Ok((format!("({text})"), params))
    }

    fn report_trial(&mut self) {
        if self.attempt.order.sample_rows.is_some() {
            self.attempt.reporter.send(Body::Phases(self.stopwatch.stop()));
        }
        if let Some(preview) = self.preview.take() {
            self.attempt.reporter.send(Body::Preview(preview));
        }
    }

    fn outcome(&self, target: &dyn Display, changes: Option<Changes>) -> Result<Outcome> {
        let order = &self.attempt.order;
        let mut outcome = self.attempt.found().clone();
        outcome.sources.sort_by(|a, b| a.source.cmp(&b.source));
        (outcome.reads, outcome.derived) = (order.reads.clone(), self.derived.clone());
        self.rejects.close()?;

        let mut notes = self.checks.warnings();
        notes.extend(self.warning.clone());
        outcome.warned = !notes.is_empty();
        notes.extend(self.rejects.note());
        if let Some(changes) = changes {
            outcome.counts.rows_written = changes.written();
            self.attempt.reporter.log(format!("{target}: {changes}"));
            notes.extend(
                (changes.purged > 0)
                    .then(|| format!("left out {} from dates that have been purged", count(changes.purged, "row"))),
            );
            match changes {
                _ if changes.written() > 0 => {}
                Changes { deleted: 1.., .. } => {
                    notes.push(format!("deleted {} and added none", count(changes.deleted, "row")))
                }
                Changes { closed: 1.., .. } => {
                    notes.push(format!("closed {} that the extract lacks", count(changes.closed, "member")))
                }
                Changes { unchanged: 1.., .. } => {
                    notes.push(format!("nothing new: the table already has the {}", count(changes.unchanged, "row")))
                }
                _ if outcome.counts.rows_read == 0 => notes.push("nothing new: the source has no rows".into()),
                Changes { offered: 0, .. } => notes.push("nothing new: the query gave no rows".into()),
                _ => {}
            }
        }
        outcome.note = (!notes.is_empty()).then(|| notes.join("; "));
        Ok(outcome)
    }
}
