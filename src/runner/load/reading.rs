//! A load's side of the work, whatever its targets: its sources, its rejects, and what it finds and times on the way.

use std::sync::Arc;
use std::time::Duration;

use arrow::array::RecordBatch;

use super::checks::values;
use super::flow::Flow;
use super::gathering::{Marks, gather};
use super::query::{Planner, memory_of};
use super::rejects::Rejects;
use super::sample::{Phase, Stopwatch};
use super::source::Source;
use crate::model::assay::{Assay, CheckResult, Stage, StageName};
use crate::model::batch_id::BatchId;
use crate::model::column::ColumnType;
use crate::model::definition::load::Load;
use crate::model::definition::target::TableTarget;
use crate::model::error::{Error, Result};
use crate::model::report::{Body, Outcome, Preview};
use crate::model::wording::count;
use crate::runner::attempt::Attempt;
use crate::runner::resources;
use crate::warehouse::load::apply::Outlook;

const PREVIEW_ROWS: usize = 10;
const MOST_BATCH_BYTES: usize = 1 << 20;
/// For a command or a query, whose size nobody knows.
const LIKELY_ROWS: usize = 1_000_000;
/// For a source that is compressed.
const LIKELY_RATIO: u64 = 5;

pub struct Reading<'a> {
    pub attempt: &'a Arc<Attempt>,
    pub load: &'a Load,
    pub sources: Vec<Source>,
    pub rejects: &'a Arc<Rejects>,
    /// The loads that have moved its watermarks to where it starts.
    pub follows: Vec<BatchId>,
    pub stopwatch: Stopwatch,
    pub tally: Tally,
    pub checks: Vec<CheckResult>,
    pub warnings: Vec<String>,
    pub notes: Vec<String>,
    /// Whether a rejected record could be loaded later by itself.
    stands_alone: bool,
    /// Only in a dry run.
    preview: Option<Preview>,
}

/// The rows at each point of a load, over all of its tables.
#[derive(Default)]
pub struct Tally {
    pub accepted: i64,
    pub sent: i64,
    pub written: i64,
    pub facts: i64,
    pub groups: i64,
    pub aggregating: Duration,
}

/// For errors from before any row is read. Without `columns`, the names in them come from a file's first line.
pub fn about_definition(load: &Load) -> impl Fn(Error) -> Error {
    let is_declared = load.from.values().all(|source| !source.columns.is_empty());
    move |error| if is_declared { error.quoting_nothing() } else { error }
}

/// The one table that takes the load's rows as they are, so that one pass checks and loads them.
pub fn sole_taker(load: &Load) -> Option<&TableTarget> {
    let mut takers = load.tables().iter().filter(|target| target.mode.needs_a_source());
    takers.next().filter(|target| target.query.is_none() && takers.next().is_none())
}

impl<'a> Reading<'a> {
    /// With the flow that checks the rows, unless the load has no source.
    pub fn open(
        attempt: &'a Arc<Attempt>,
        load: &'a Load,
        rejects: &'a Arc<Rejects>,
        marks: &Marks,
    ) -> Result<(Self, Option<Flow>)> {
        let (order, stopwatch) = (&attempt.order, Stopwatch::start());
        rejects.forget_earlier_attempts();
        if order.intake.resubmission.as_ref().is_some_and(|resubmission| resubmission.is_confidential) {
            rejects.make_confidential();
        }
        let batch_bytes = (memory_of(load) / 256).min(MOST_BATCH_BYTES);
        let sources = load.from.keys().zip(gather(attempt, load, marks)?);
        let sources = sources.map(|(name, gathered)| Source::open(name, gathered, batch_bytes, attempt, rejects));
        let (sources, (tally, checks, warnings, notes)) = (sources.collect::<Result<Vec<_>>>()?, Default::default());
        let mut reading = Self {
            attempt,
            load,
            sources,
            rejects,
            follows: marks.values().filter_map(|mark| mark.batch_id).collect(),
            stopwatch,
            tally,
            checks,
            warnings,
            notes,
            stands_alone: false,
            preview: None,
        };
        if load.from.is_empty() {
            return Ok((reading, None));
        }
        let target = sole_taker(load);
        let flow = Flow::new(reading.planner().checked(target).map_err(about_definition(load))?, Some(load), target);
        let is_singly = |target: &TableTarget| {
            target.mode.takes_rows_singly() && target.checks.iter().all(|check| check.against.is_none())
        };
        reading.stands_alone = flow.query.is_row_by_row && load.from.len() == 1 && target.is_some_and(is_singly);
        if let Some(rows) = order.sample_rows.filter(|_| order.dry_run) {
            reading.stopwatch.retrieve(&reading.sources, rows)?;
        }
        reading.preview =
            (order.dry_run && !rejects.is_confidential()).then(|| Preview { columns: flow.names(), rows: Vec::new() });
        Ok((reading, Some(flow)))
    }

    pub fn planner(&self) -> Planner<'_> {
        let Self { attempt, load, sources, rejects, .. } = self;
        Planner { load, sources, attempt, params: &attempt.order.params, is_confidential: rejects.is_confidential() }
    }

    pub fn outlook(&self) -> Outlook {
        let rows = |source: &Source| {
            let bytes = source.content_bytes().or(Some(source.bytes() * LIKELY_RATIO).filter(|bytes| *bytes > 0));
            bytes.map_or(LIKELY_ROWS, |bytes| bytes as usize / source.row_bytes().max(1))
        };
        Outlook { rows: self.sources.iter().map(rows).max().unwrap_or(0), room_bytes: memory_of(self.load) / 2 }
    }

    pub fn next(&mut self, flow: &mut Flow, kinds: &[ColumnType]) -> Result<Option<RecordBatch>> {
        self.stopwatch.enter(Phase::Transformation);
        let rows = flow.next(kinds, self.rejects)?;
        if let Some((preview, rows)) = self.preview.as_mut().zip(rows.as_ref()) {
            for row in 0..rows.num_rows().min(PREVIEW_ROWS - preview.rows.len()) {
                preview.rows.push(values(&rows.columns()[..kinds.len()], row)?);
            }
        }
        self.stopwatch.enter(Phase::Sending);
        Ok(rows)
    }

    /// Reads and checks every row, and writes none.
    pub fn discard(&mut self, flow: &mut Flow) -> Result<()> {
        let kinds = flow.kinds();
        while self.next(flow, &kinds)?.is_some() {}
        self.finish_pass()
    }

    pub fn finish_pass(&self) -> Result<()> {
        self.sources.iter().try_for_each(Source::drain)?;
        resources::reading_has_ended();
        self.rejects.verdict()
    }

    /// Takes what the flow that checks the rows has found, also if it has failed.
    pub fn take_findings(&mut self, flow: &Flow) {
        self.tally.accepted = flow.offered - flow.rejected;
        self.checks.splice(0..0, flow.checks.results());
        self.warnings.splice(0..0, flow.checks.warnings());
        self.preview.take().map(|preview| self.attempt.reporter.send(Body::Preview(preview)));
    }

    /// Whether it has succeeded or not.
    pub fn wind_up(&mut self) {
        let read = |file: &str, lines: &_, keep: &mut dyn FnMut(_) -> Result<()>| {
            self.sources.iter().try_for_each(|source| source.records_at(file, lines, keep))
        };
        if let Err(error) = self.rejects.keep_records(self.stands_alone, &read) {
            self.attempt
                .reporter
                .log(format!("the rejected records could not be kept for correction: {}", self.rejects.conceal(error)));
        }
        let (phases, progress) = (self.stopwatch.stop(), self.sources.iter().map(Source::progress).collect::<Vec<_>>());
        if self.attempt.order.sample_rows.is_some() {
            self.attempt.reporter.send(Body::Phases(phases));
        }
        let (Tally { accepted, sent, written, facts, groups, aggregating }, seconds) =
            (&self.tally, Duration::from_secs_f64);
        let (read, parsed) = (self.attempt.found().counts.rows_read, progress.iter().map(|source| source.rows).sum());
        let stages = [
            (StageName::SourceVerification, read, parsed, progress.iter().map(|source| source.busy).sum()),
            (StageName::SourceAlteration, parsed, *accepted, seconds(phases.transformation)),
            (StageName::CommonInterchange, *accepted, *sent, seconds(phases.sending)),
            (
                StageName::TargetLoadDetermination,
                *sent,
                *written,
                seconds(phases.applying).saturating_sub(*aggregating),
            ),
            (StageName::Aggregation, *facts, *groups, *aggregating),
        ];
        let stages = stages.map(|(name, rows_in, rows_out, time)| Stage {
            name,
            rows_in,
            rows_out,
            duration_ms: time.as_millis() as u64,
        });
        let mask = &self.attempt.reporter.mask;
        let masked = |check: CheckResult| CheckResult {
            detail: check.detail.as_ref().map(|detail| mask.apply(detail)),
            unmapped: check.unmapped.iter().map(|(code, rows)| (mask.apply(code), *rows)).collect(),
            ..check
        };
        self.attempt.found().assay =
            Some(Assay { stages: stages.into(), checks: self.checks.drain(..).map(masked).collect() });
        self.warnings.extend(progress.iter().flat_map(|source| source.warnings.iter().take(1).cloned()));
        let corrected: i64 = progress.iter().map(|source| source.corrected).sum();
        self.notes.extend((corrected > 0).then(|| format!("applied the corrections of {}", count(corrected, "row"))));
    }

    /// Once it has been wound up.
    pub fn outcome(self) -> Result<Outcome> {
        let mut outcome = self.attempt.found().clone();
        self.rejects.close()?;
        outcome.sources.sort_by(|a, b| a.source.cmp(&b.source));
        (outcome.reads, outcome.warned) = (self.attempt.order.reads.clone(), !self.warnings.is_empty());
        outcome.counts.rows_written = self.tally.written + self.tally.groups;
        outcome.note = self
            .warnings
            .into_iter()
            .chain(self.rejects.note())
            .chain(self.notes)
            .reduce(|all, next| format!("{all}; {next}"));
        Ok(outcome)
    }
}
