//! What a module tells the ones above it, through the outbox.

use chrono::NaiveDate;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::arrival::MartNews;
use super::batch_id::BatchId;
use super::moment::Moment;
use super::state::RunState;
use super::table::TableName;
use super::timetable::catch_up::SkipReason;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Event {
    /// An outermost run was started or restarted.
    RunQueued {
        batch_id: BatchId,
        name: String,
        environment: String,
        business_date: NaiveDate,
    },
    RunFinished(Finish),
    /// A schedule's slots were not run.
    SlotsSkipped {
        name: String,
        environment: String,
        business_date: NaiveDate,
        first_at: Moment,
        count: i64,
        reason: SkipReason,
    },
    /// A trigger cannot look for its signal, or cannot take one that has come.
    TriggerBroken {
        name: String,
        environment: String,
        error: String,
    },
    /// The working folder has a problem, and the environment stays with its last good snapshot.
    InvalidProject {
        environment: String,
        error: String,
    },
    MartChanged(MartNews),
    /// An operator has posted on the arrival board.
    Announced {
        environment: String,
        /// None is for all.
        mart: Option<String>,
        text: String,
    },
    /// A job's run is far from its history.
    RunUnusual {
        batch_id: BatchId,
        environment: String,
        /// Such as "far slower".
        how: String,
        figures: String,
    },
    LowDisk {
        environment: String,
        host: String,
        path: String,
        figures: String,
    },
    /// A check has found a copy of an archive to be damaged, missing or out of reach.
    ArchiveDamaged {
        environment: String,
        archive: i64,
        path: String,
        problem: String,
    },
    TableWritten {
        batch_id: BatchId,
        environment: String,
        business_date: NaiveDate,
        connection: Option<String>,
        table: TableName,
    },
}

/// A run at any level has reached an end state. A restart changes the run, but not this.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Finish {
    pub batch_id: BatchId,
    pub root: BatchId,
    pub name: String,
    pub environment: String,
    pub business_date: NaiveDate,
    pub state: RunState,
    /// The other run whose end brought this one about.
    pub caused_by: Option<BatchId>,
    pub rows_written: i64,
    pub rows_rejected: i64,
    pub error: Option<String>,
    pub note: Option<String>,
}

impl Event {
    pub fn environment(&self) -> &str {
        match self {
            Self::RunQueued { environment, .. }
            | Self::RunFinished(Finish { environment, .. })
            | Self::SlotsSkipped { environment, .. }
            | Self::TriggerBroken { environment, .. }
            | Self::InvalidProject { environment, .. }
            | Self::MartChanged(MartNews { environment, .. })
            | Self::Announced { environment, .. }
            | Self::RunUnusual { environment, .. }
            | Self::LowDisk { environment, .. }
            | Self::ArchiveDamaged { environment, .. }
            | Self::TableWritten { environment, .. } => environment,
        }
    }
}
