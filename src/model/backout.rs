//! A back-out, as an order gives it and as a runner reports it.

use std::collections::BTreeSet;
use std::fmt::{self, Display};

use chrono::NaiveDate;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::batch_id::BatchId;
use super::error::{Error, Result};
use super::table::TableName;
use super::wording::count;
use super::words::words;

const DEPENDENTS_NAMED: usize = 10;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Backout {
    /// The loads to take back.
    pub batch_ids: Vec<BatchId>,
    /// Also those that depend on them.
    pub cascade: bool,
    /// What a dry run has found. The work is refused if it has come to be more.
    pub agreed: Reversal,
}

/// What a back-out or a reload takes back in one warehouse.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Reversal {
    /// Latest first.
    pub steps: Vec<Undoing>,
    /// The later loads that rest on those asked for.
    pub dependents: Vec<Dependent>,
    /// The aggregates that are brought into line.
    pub aggregates: Vec<TableName>,
    /// What those are computed from.
    pub reads: Vec<TableName>,
    /// Why it cannot be done.
    pub obstacles: Vec<String>,
    pub caveats: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Undoing {
    pub batch_id: BatchId,
    pub job: String,
    pub business_date: NaiveDate,
    pub table: TableName,
    /// Rows that it added.
    pub removed: i64,
    /// Versions that it closed.
    pub reopened: i64,
    /// Other rows that it overwrote or deleted.
    pub restored: i64,
    /// The loads that it replaced, whose rows come back.
    pub revived: Vec<BatchId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Dependent {
    pub batch_id: BatchId,
    pub job: String,
    pub business_date: NaiveDate,
    pub reason: String,
}

words! {
    /// What has since become of a run's work.
    pub enum Fate {
        BackedOut,
        /// By a reload.
        Replaced,
        /// It has read rows that were taken back.
        Stale,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Fated {
    pub fate: Fate,
    /// The back-out or the reload.
    pub by: BatchId,
}

impl Reversal {
    pub fn tables(&self) -> Vec<TableName> {
        let mut all: Vec<TableName> =
            self.steps.iter().map(|step| &step.table).chain(&self.aggregates).cloned().collect();
        all.sort();
        all.dedup();
        all
    }

    pub fn batch_ids(&self) -> BTreeSet<BatchId> {
        self.steps.iter().map(|step| step.batch_id).collect()
    }

    pub fn add(&mut self, other: Self) {
        self.steps.extend(other.steps);
        self.dependents.extend(other.dependents);
        self.aggregates.extend(other.aggregates);
        self.obstacles.extend(other.obstacles);
        self.caveats.extend(other.caveats);
    }

    pub fn ensure_possible(&self, cascade: bool) -> Result<()> {
        let named: Vec<String> = self.dependents.iter().take(DEPENDENTS_NAMED).map(ToString::to_string).collect();
        let more = if self.dependents.len() > DEPENDENTS_NAMED { "; and more" } else { "" };
        match &self.obstacles[..] {
            [_, ..] => Err(Error::conflict(self.obstacles.join("; "))),
            [] if cascade || named.is_empty() => Ok(()),
            [] => Err(Error::conflict(format!(
                "later loads depend on it: {}{more}. With --cascade they are backed out too",
                named.join("; ")
            ))),
        }
    }
}

impl Fated {
    pub fn in_words(&self) -> &'static str {
        match self.fate {
            Fate::BackedOut => "backed out",
            Fate::Replaced => "replaced",
            Fate::Stale => "made stale",
        }
    }
}

impl Display for Fated {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} by {}", self.in_words(), self.by)
    }
}

impl Undoing {
    pub fn changes_rows(&self) -> bool {
        self.removed + self.reopened + self.restored > 0
    }

    pub fn in_words(&self) -> String {
        let parts =
            [("remove", self.removed, "row"), ("reopen", self.reopened, "version"), ("restore", self.restored, "row")];
        let some = parts.into_iter().filter(|(_, rows, _)| *rows > 0);
        let words: Vec<String> = some.map(|(verb, rows, noun)| format!("{verb} {}", count(rows, noun))).collect();
        if words.is_empty() { "no row changes".to_owned() } else { words.join(", ") }
    }
}

impl Display for Dependent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "batch {} ({} for {}) {}", self.batch_id, self.job, self.business_date, self.reason)
    }
}
