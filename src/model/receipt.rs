//! What a purge, an archiving or a restore has done. The ledger keeps it.

use std::fmt::{self, Display};

use chrono::NaiveDate;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::batch_id::BatchId;
use super::table::TableName;
use super::wording::{count, number};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Receipt {
    pub policy: Option<String>,
    /// The rows dated before this were due.
    pub due_before: Option<NaiveDate>,
    pub tables: Vec<Clearance>,
    pub archives: Vec<Deposit>,
    /// The SHA-256 of the tag manifest of the archive that was restored.
    pub restored: Option<String>,
}

/// What became of one table's rows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Clearance {
    pub table: TableName,
    /// Deleted, or for a preview to be deleted.
    pub rows: i64,
    /// Due, and kept for a hold.
    pub held: i64,
    /// Due, and kept because other rows point to them or they are current members.
    pub in_use: i64,
    /// Kept because their date is NULL or is no date.
    pub undated: i64,
    /// Of the deleted rows, whatever their order.
    pub digest: Option<String>,
    pub dropped_partitions: Vec<String>,
    /// Those that had written the deleted rows, and have written none that is held.
    pub cleared_batch_ids: Vec<BatchId>,
}

/// An archive as it was written.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Deposit {
    pub name: String,
    pub connection: String,
    pub table: TableName,
    pub rows: i64,
    pub bytes: i64,
    pub first_date: Option<NaiveDate>,
    pub last_date: Option<NaiveDate>,
    pub batch_ids: Vec<BatchId>,
    /// The folders in which it was first put.
    pub paths: Vec<String>,
    pub recipients: Vec<String>,
    /// Of its tag manifest, and so of all that it holds.
    pub sha256: String,
    /// None where it is kept forever.
    pub expires_on: Option<NaiveDate>,
}

impl Receipt {
    pub fn total(&self, of: fn(&Clearance) -> i64) -> i64 {
        self.tables.iter().map(of).sum()
    }
}

impl Display for Clearance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kept = [(self.held, "held"), (self.in_use, "still in use"), (self.undated, "with no date")];
        let kept: Vec<String> =
            kept.iter().filter(|(rows, _)| *rows > 0).map(|(rows, why)| format!("{} {why}", number(*rows))).collect();
        write!(f, "{} of {}", count(self.rows, "row"), self.table)?;
        if kept.is_empty() { Ok(()) } else { write!(f, " (kept: {})", kept.join(", ")) }
    }
}
