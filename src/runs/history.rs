//! Runs as people and programs read them.

use std::collections::HashMap;
use std::time::Duration;

use chrono::NaiveDate;
use schemars::JsonSchema;
use serde::Serialize;

use crate::context::Context;
use crate::model::assay::Assay;
use crate::model::backout::{Fated, Reversal};
use crate::model::batch_id::BatchId;
use crate::model::error::{Error, Result};
use crate::model::listing::{Page, Paging, Tabular, cell};
use crate::model::moment::Moment;
use crate::model::overrides::Override;
use crate::model::param::Values;
use crate::model::report::{Counts, Usage};
use crate::model::role::Right;
use crate::model::state::{AttemptState, RunKind, RunState};
use crate::model::version::Version;
use crate::repository::assays::Findings;
use crate::repository::attempts::AttemptRow;
use crate::repository::events::PublishedEvent;
use crate::repository::leases::Request;
pub use crate::repository::runs::RunFilter;
use crate::repository::runs::RunRow;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct RunSummary {
    /// The batch ID.
    pub id: BatchId,
    /// The step's name, which by default is that of its job or batch.
    pub name: String,
    /// The job or batch.
    pub definition: String,
    pub kind: RunKind,
    pub state: RunState,
    pub environment: String,
    pub business_date: NaiveDate,
    pub parent: Option<BatchId>,
    /// The outermost run.
    pub root: BatchId,
    pub snapshot: String,
    pub started_by: String,
    pub queued_at: Moment,
    pub started_at: Option<Moment>,
    pub finished_at: Option<Moment>,
    /// For a batch, the counts are the sums over its steps.
    pub rows_read: i64,
    pub rows_written: i64,
    pub rows_rejected: i64,
    pub error: Option<String>,
    pub note: Option<String>,
    /// What has since become of its work.
    pub fate: Option<Fated>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Run {
    #[serde(flatten)]
    pub summary: RunSummary,
    /// As resolved, with secrets by name only.
    pub params: Values,
    /// Which level gave each parameter its value.
    pub param_origins: Values,
    pub outputs: Values,
    /// Those that it used, or that its steps did.
    pub overrides: Vec<Override>,
    /// The file, or the row's first value, that it waited for or was started by.
    pub signal: Option<String>,
    /// For an outermost run that a schedule started, when it was due.
    pub scheduled_at: Option<Moment>,
    /// For an outermost run in a backfill, the dates that follow once it is done.
    pub later_dates: Vec<NaiveDate>,
    /// For an outermost run, the release that it ran.
    pub release: Option<Version>,
    /// A load's stages and checks.
    pub assay: Option<Assay>,
    /// What a back-out or a reload has taken back.
    pub reversal: Option<Reversal>,
    pub attempts: Vec<Attempt>,
    pub children: Vec<Run>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Attempt {
    pub number: i32,
    pub state: AttemptState,
    pub executor: String,
    pub host: Option<String>,
    /// The runner's process ID on that host.
    pub pid: Option<i64>,
    pub snapshot: String,
    pub started_at: Moment,
    pub finished_at: Option<Moment>,
    pub duration_ms: Option<u64>,
    /// How long it waited for a slot in its pool, or for its turn at a SQLite warehouse.
    pub slot_wait_ms: i64,
    #[serde(flatten)]
    pub counts: Counts,
    #[serde(flatten)]
    pub usage: Usage,
    pub error: Option<String>,
}

pub fn list(context: &Context, environment: &str, filter: &RunFilter, paging: &Paging) -> Result<Page<RunSummary>> {
    Ok(context
        .repository
        .read(|db| db.runs(environment, filter, paging))?
        .map(|row| RunSummary::shown_to(context, row)))
}

/// What has happened to runs and tables, oldest first.
pub fn events(context: &Context, paging: &Paging) -> Result<Page<PublishedEvent>> {
    context.require(Right::ReadLogs, None)?;
    context.repository.read(|db| db.events(paging))
}

pub fn summary(context: &Context, id: BatchId) -> Result<RunSummary> {
    Ok(RunSummary::shown_to(context, context.repository.read(|db| db.run(id))?))
}

/// The run, with everything in it.
pub fn show(context: &Context, id: BatchId) -> Result<Run> {
    show_in_place(context, id).map(|(_, run)| run)
}

/// The batches around the run, from the outermost in, and the run.
pub fn show_in_place(context: &Context, id: BatchId) -> Result<(Vec<RunSummary>, Run)> {
    let (mut assays, mut rows, mut attempts, request) = context.repository.read(|db| {
        let root = db.run(id)?.root;
        let rows = db.run_tree(root)?;
        let assays = db
            .assays(rows.iter().filter(|row| matches!(row.kind, RunKind::Load | RunKind::Backout)).map(|row| row.id))?;
        Ok((assays, rows, db.attempts(root)?, db.lease(root)?.request.0))
    })?;
    let environment = &rows.first().map(|root| root.environment.clone()).unwrap_or_default();
    let errors = rows.iter_mut().map(|row| &mut row.error).chain(attempts.iter_mut().map(|attempt| &mut attempt.error));
    errors.for_each(|error| withhold(context, environment, error));
    for check in assays
        .values_mut()
        .flat_map(|(assay, _)| &mut assay.0)
        .flat_map(|assay| &mut assay.checks)
        .filter(|_| !context.may(Right::ReadLogs, Some(environment)))
    {
        check.unmapped.clear();
        withhold(context, environment, &mut check.detail);
    }
    let row = |id: Option<BatchId>| rows.iter().find(|row| Some(row.id) == id);
    let own = row(Some(id)).ok_or_else(|| Error::internal(format!("run {id} is not in its own tree")))?.clone();
    let mut around: Vec<RunSummary> =
        std::iter::successors(row(own.parent), |inner| row(inner.parent)).cloned().map(RunSummary::from).collect();
    around.reverse();

    let mut tree = Tree { request, assays, ..Tree::default() };
    attempts.into_iter().for_each(|attempt| tree.attempts.entry(attempt.run).or_default().push(attempt.into()));
    rows.into_iter().for_each(|row| tree.children.entry(row.parent).or_default().push(row));
    Ok((around, tree.grow(own)))
}

/// An error can quote a row, as a log can.
pub fn withhold(context: &Context, environment: &str, error: &mut Option<String>) {
    if let Some(error) = error.as_mut().filter(|_| !context.may(Right::ReadLogs, Some(environment))) {
        "the reason is shown to those who may read logs".clone_into(error);
    }
}

#[derive(Default)]
struct Tree {
    request: Request,
    assays: HashMap<BatchId, Findings>,
    children: HashMap<Option<BatchId>, Vec<RunRow>>,
    attempts: HashMap<BatchId, Vec<Attempt>>,
}

impl Tree {
    fn grow(&mut self, row: RunRow) -> Run {
        let children: Vec<Run> =
            self.children.remove(&Some(row.id)).unwrap_or_default().into_iter().map(|child| self.grow(child)).collect();
        let mut overrides = row.overrides.0.clone();
        for set in children.iter().flat_map(|child| &child.overrides) {
            overrides.extend((!overrides.contains(set)).then(|| set.clone()));
        }
        let request = if row.parent.is_none() { std::mem::take(&mut self.request) } else { Request::default() };
        let (assay, reversal) = self.assays.remove(&row.id).unwrap_or_default();
        Run {
            assay: assay.0,
            reversal: reversal.0,
            overrides,
            signal: row.wait.0.signal.clone().or(request.signal),
            scheduled_at: request.slot,
            later_dates: request.later_dates,
            release: request.release,
            params: row.params.0.iter().map(|(name, param)| (name.clone(), param.value.clone())).collect(),
            param_origins: row.params.0.iter().map(|(name, param)| (name.clone(), param.origin.clone())).collect(),
            outputs: row.outputs.0.clone(),
            attempts: self.attempts.remove(&row.id).unwrap_or_default(),
            children,
            summary: row.into(),
        }
    }
}

impl Run {
    /// A batch mostly repeats what a step says, unless it has not got as far as its steps.
    pub fn has_own_remark(&self) -> bool {
        !self.remark().is_empty()
            && (self.kind != RunKind::Batch || (self.started_at.is_none() && self.state != RunState::Skipped))
    }

    /// This run and everything in it, each with its depth, parents first.
    pub fn walk(&self) -> Vec<(usize, &Self)> {
        let below = self.children.iter().flat_map(Self::walk).map(|(depth, run)| (depth + 1, run));
        std::iter::once((0, self)).chain(below).collect()
    }
}

impl std::ops::Deref for Run {
    type Target = RunSummary;

    fn deref(&self) -> &RunSummary {
        &self.summary
    }
}

impl RunSummary {
    pub fn shown_to(context: &Context, mut row: RunRow) -> Self {
        withhold(context, &row.environment, &mut row.error);
        row.into()
    }

    /// None until it has both started and finished.
    pub fn duration(&self) -> Option<Duration> {
        // A step that failed is skipped whenever somebody gets to it.
        Some(self.finished_at?.since(self.started_at?)).filter(|_| self.state != RunState::Skipped)
    }

    /// False where the counts would be zeros that say nothing, as for a shell job.
    pub fn counts_rows(&self) -> bool {
        (self.kind == RunKind::Load && self.state.is_done())
            || self.rows_read + self.rows_written + self.rows_rejected > 0
    }

    /// The one thing to say about it: its error, or else its note.
    pub fn remark(&self) -> &str {
        self.error.as_deref().or(self.note.as_deref()).unwrap_or_default()
    }
}

impl Attempt {
    pub fn duration(&self) -> Option<Duration> {
        self.duration_ms.map(Duration::from_millis)
    }
}

impl From<RunRow> for RunSummary {
    fn from(row: RunRow) -> Self {
        let RunRow {
            id,
            root,
            parent,
            name,
            definition,
            kind,
            environment,
            business_date,
            state,
            snapshot,
            started_by,
            ..
        } = row;
        let RunRow { note, error, rows_read, rows_written, rows_rejected, queued_at, started_at, finished_at, .. } =
            row;
        Self {
            fate: row.fate.0,
            id,
            name,
            definition,
            kind,
            state,
            environment,
            business_date,
            parent,
            root,
            snapshot,
            started_by,
            queued_at,
            started_at,
            finished_at,
            rows_read,
            rows_written,
            rows_rejected,
            error,
            note,
        }
    }
}

impl From<AttemptRow> for Attempt {
    fn from(row: AttemptRow) -> Self {
        let measures = row.measures();
        let AttemptRow {
            number,
            state,
            executor,
            host,
            pid,
            snapshot,
            started_at,
            finished_at,
            error,
            slot_wait_ms,
            ..
        } = row;
        let duration_ms = finished_at.map(|finished| finished.since(started_at).as_millis() as u64);
        Self {
            number,
            state,
            executor,
            host,
            pid,
            snapshot,
            started_at,
            finished_at,
            duration_ms,
            slot_wait_ms,
            counts: measures.counts,
            usage: measures.usage,
            error,
        }
    }
}

impl Tabular for RunSummary {
    const HEADINGS: &[&str] = &[
        "id",
        "name",
        "kind",
        "state",
        "environment",
        "business_date",
        "started_by",
        "started_at",
        "finished_at",
        "rows_read",
        "rows_written",
        "rows_rejected",
        "error",
        "note",
    ];

    fn cells(&self) -> Vec<String> {
        let what: [&dyn ToString; 7] =
            [&self.id, &self.name, &self.kind, &self.state, &self.environment, &self.business_date, &self.started_by];
        let times = [self.started_at, self.finished_at].map(cell);
        let rows = [self.rows_read, self.rows_written, self.rows_rejected].map(|rows| rows.to_string());
        [&what.map(ToString::to_string)[..], &times, &rows, &[&self.error, &self.note].map(|text| cell(text.as_ref()))]
            .concat()
    }
}
