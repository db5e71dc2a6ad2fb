//! What one event tells, and what is known once several have. Events come in any order and more than once, so each
//! thing known is a least, a greatest or a union.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::name::{Name, key_of};
use super::wiring::{PackedWiring, Wiring};
use crate::model::batch_id::BatchId;
use crate::model::moment::Moment;
use crate::model::state::RunState;
use crate::model::table::TableName;

/// A run that ends this long after its slot is catching up, and does not bring that day's data.
const CATCHING_UP_AFTER: Duration = Duration::from_secs(12 * 3600);

#[derive(Clone, Debug)]
pub struct Observation {
    pub at: Moment,
    /// None where it only describes datasets.
    pub job: Option<(Name, Details)>,
    /// None where it only declares what a job does.
    pub run: Option<RunNews>,
    pub wiring: Wiring,
    pub datasets: Vec<(Name, Details)>,
}

#[derive(Clone, Debug)]
pub struct RunNews {
    /// OpenLineage's.
    pub id: String,
    /// For our own.
    pub batch_id: Option<BatchId>,
    pub state: RunState,
    pub started_at: Option<Moment>,
    pub committed_at: Option<Moment>,
    /// The start and the end of the period that it was scheduled for.
    pub nominal: Vec<Moment>,
    /// A hash of the job's definition.
    pub version: Option<String>,
    pub error: Option<String>,
    pub rows_written: Vec<(Name, i64)>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "DatasetDetails")]
pub struct Details {
    pub description: Option<String>,
    pub fields: Vec<Field>,
    /// For files that are also a table.
    pub table: Option<TableName>,
    /// For a table that our own jobs reach, their connection. For a job of ours, its name in the project.
    pub own: Option<String>,
    /// Known only for a table that our own jobs reach.
    pub is_view: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "DatasetField")]
pub struct Field {
    pub name: String,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
}

/// What a runner has found of its job's lineage.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Derived {
    #[serde(flatten)]
    pub wiring: PackedWiring,
    pub details: Vec<(Name, Details)>,
    /// While it still held its tables' locks.
    pub committed_at: Option<Moment>,
}

/// The latest word on each part of a job's or a dataset's details.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct KnownDetails {
    description: Option<(Moment, String)>,
    fields: Option<(Moment, Vec<Field>)>,
    table: Option<(Moment, TableName)>,
    own: Option<(Moment, String)>,
    is_view: Option<(Moment, bool)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KnownRun {
    pub job: Name,
    /// None for a declaration.
    pub id: Option<String>,
    pub started_at: Moment,
    pub heard_at: Moment,
    /// Its last end.
    pub end: Option<(Moment, RunState)>,
    /// Whether it has ever succeeded, or is a declaration. A run that has not may have told only half.
    pub is_settled: bool,
    pub committed_at: Option<Moment>,
    pub nominal: Vec<Moment>,
    pub version: Option<String>,
    pub error: Option<String>,
    pub rows_written: Vec<(Name, i64)>,
}

impl Observation {
    /// Of the run or declaration that it is about.
    pub fn run_key(&self, environment: &str) -> Option<i64> {
        let (job, _) = self.job.as_ref()?;
        let key = |which: &str| key_of(&[environment, &job.namespace, &job.name, which]);
        Some(
            self.run
                .as_ref()
                .map_or_else(|| key(&self.at.to_string()), |run| run.batch_id.map_or_else(|| key(&run.id), |id| id.0)),
        )
    }
}

impl RunNews {
    pub fn new(id: String, state: RunState) -> Self {
        let (batch_id, started_at, committed_at, nominal, version, error, rows_written) = Default::default();
        Self { id, batch_id, state, started_at, committed_at, nominal, version, error, rows_written }
    }
}

impl KnownDetails {
    pub fn add(&mut self, at: Moment, details: &Details) {
        fn latest<T: Ord>(known: &mut Option<(Moment, T)>, at: Moment, new: Option<T>) {
            *known = known.take().max(new.map(|new| (at, new)));
        }
        let Details { description, fields, table, own, is_view } = details.clone();
        latest(&mut self.is_view, at, own.is_some().then_some(is_view));
        latest(&mut self.description, at, description);
        latest(&mut self.fields, at, Some(fields).filter(|fields| !fields.is_empty()));
        latest(&mut self.table, at, table);
        latest(&mut self.own, at, own);
    }

    pub fn now(&self) -> Details {
        let Self { description, fields, table, own, is_view } = self.clone();
        let fields = fields.map(|(_, fields)| fields).unwrap_or_default();
        Details {
            description: description.map(|dated| dated.1),
            fields,
            table: table.map(|dated| dated.1),
            own: own.map(|dated| dated.1),
            is_view: is_view.is_some_and(|dated| dated.1),
        }
    }
}

impl KnownRun {
    pub fn new(job: &Name, at: Moment) -> Self {
        let (id, end, is_settled, committed_at, nominal, version, error, rows_written) = Default::default();
        Self {
            job: job.clone(),
            id,
            started_at: at,
            heard_at: at,
            end,
            is_settled,
            committed_at,
            nominal,
            version,
            error,
            rows_written,
        }
    }

    pub fn add(&mut self, at: Moment, news: Option<&RunNews>) {
        (self.started_at, self.heard_at) =
            (self.started_at.min(news.and_then(|news| news.started_at).unwrap_or(at)), self.heard_at.max(at));
        self.is_settled |= news.is_none_or(|news| news.state.is_done());
        let Some(news) = news.cloned() else { return };
        let ends = self.end.into_iter().chain(news.state.is_finished().then_some((at, news.state)));
        self.end = ends.max_by_key(|(at, state)| (*at, *state as u8));
        (self.id, self.committed_at) = (Some(news.id), self.committed_at.max(news.committed_at));
        (self.version, self.error) = (news.version.or(self.version.take()), self.error.take().max(news.error));
        self.nominal = std::mem::take(&mut self.nominal).max(news.nominal);
        self.rows_written.extend(news.rows_written);
        self.rows_written.sort_by(|a, b| b.cmp(a));
        self.rows_written.dedup_by(|less, most| less.0 == most.0);
    }

    pub fn state(&self) -> RunState {
        self.end.map_or(RunState::Running, |(_, state)| state)
    }

    /// When what it wrote was there to be read.
    pub fn ended_at(&self) -> Option<Moment> {
        self.end.map(|(at, _)| self.committed_at.unwrap_or(at))
    }

    /// An instant on the day whose data it brings.
    pub fn counts_at(&self) -> Moment {
        let at = self.ended_at().unwrap_or(self.heard_at);
        let slot = self.nominal.iter().copied().filter(|time| *time <= at).max();
        slot.filter(|slot| at.since(*slot) > CATCHING_UP_AFTER).unwrap_or(at)
    }
}
