//! Reports: what a runner says about an attempt, one JSON line each.

use std::fmt::{self, Display};
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::assay::Assay;
use super::backout::Reversal;
use super::ddl::{Description, Inspection};
use super::file_transfer::FileTransfer;
use super::lineage::observation::Derived;
use super::param::Values;
use super::receipt::Receipt;
use super::state::Stream;
use super::table::TableName;
use super::wording::{count, number};
use super::words::words;

/// Of a log that is too long, the start is kept, and the end, which is where the cause of a failure is.
pub const FIRST_LOG_LINES: usize = 50_000;
pub const FIRST_LOG_BYTES: usize = 16 << 20;
pub const LAST_LOG_LINES: usize = 500;

/// One line of a runner's standard output.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    /// Counts from 1. A report whose number has been seen is ignored.
    pub number: u64,
    #[serde(flatten)]
    pub body: Body,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Body {
    Started {
        host: String,
        pid: u32,
    },
    Log {
        stream: Stream,
        text: String,
    },
    /// From the middle of a log that is too long.
    LeftOut {
        lines: u64,
    },
    /// Sent twice a second, which is also how a runner notices that nobody is listening.
    Progress {
        counts: Counts,
        usage: Usage,
    },
    Source(Source),
    /// Sent while a file is copied, and at its end. It replaces the earlier one of its `position`.
    Transfer {
        position: i32,
        transfer: Box<FileTransfer>,
    },
    Lineage {
        reads: Vec<TableName>,
        targets: Vec<Target>,
    },
    /// The datasets and columns that it has read and written.
    Derived {
        derived: Box<Derived>,
    },
    Outputs {
        values: Values,
    },
    /// The first rows of a dry run.
    Preview(Preview),
    /// How long the parts of a sample's load took.
    Phases(Phases),
    /// What a rehearsal of DDL has found.
    Inspection(Box<Inspection>),
    /// One for each load that was to be described, in their order.
    Description {
        load: Description,
    },
    /// What a purge, an archiving or a restore has done.
    Receipt {
        receipt: Box<Receipt>,
    },
    /// A load's stages and checks.
    Assay(Assay),
    /// What a back-out or a reload has taken back, or would.
    Reversal(Box<Reversal>),
    /// The last report.
    Result(Verdict),
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Verdict {
    pub status: Status,
    pub error: Option<String>,
    pub note: Option<String>,
    #[serde(default)]
    pub counts: Counts,
    #[serde(default)]
    pub usage: Usage,
}

words! {
    pub enum Status {
        Succeeded,
        Warned,
        Failed,
        /// The runner was told to stop, or lost its warehouse while it committed. Only a fence can tell more.
        Interrupted,
        /// The answer to a fence: the attempt has ended without a commit, and can make none.
        Fenced,
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Counts {
    pub rows_read: i64,
    pub rows_written: i64,
    pub rows_rejected: i64,
    pub bytes_read: i64,
    /// The size of a load's files, which is known from its start.
    pub bytes_to_read: i64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Usage {
    pub cpu_ms: i64,
    pub peak_memory_bytes: i64,
    /// Through files and pipes.
    pub io_read_bytes: i64,
    pub io_written_bytes: i64,
    /// Until the warehouse gave it its locks.
    pub lock_wait_ms: i64,
    /// From a load's start until it had read its last row.
    pub reading_ms: i64,
}

impl Usage {
    pub fn cpu(&self) -> Duration {
        Duration::from_millis(self.cpu_ms.unsigned_abs())
    }
}

/// A file that was read to its end.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Source {
    /// The name under `[load.from]`.
    pub source: String,
    /// The file's path or URL.
    pub name: String,
    /// Of its content, decrypted and decompressed.
    pub sha256: String,
    /// Of the file itself, where that differs.
    #[serde(default)]
    pub stored_sha256: Option<String>,
    pub bytes: i64,
    pub rows_read: i64,
    pub rows_rejected: i64,
}

/// A table that was written.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Target {
    pub connection: Option<String>,
    pub table: TableName,
    /// Known for loads.
    pub changes: Option<Changes>,
}

/// What became of a load's rows: `offered` = `rejected` + `inserted` + `updated` + `removed` + `unchanged` + `purged`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Changes {
    /// Rows that the query gave.
    pub offered: i64,
    /// Of those, rejected by a check or a lookup.
    pub rejected: i64,
    pub inserted: i64,
    pub updated: i64,
    /// Marked as deleted, and so closed, flagged or taken out.
    pub removed: i64,
    pub unchanged: i64,
    /// Left out, because the table has been purged of their dates.
    pub purged: i64,
    /// Members that its lookups have added to their dimensions.
    pub inferred: i64,
    /// Versions in a dimension that stopped being current.
    pub closed: i64,
    /// Earlier rows that were taken out.
    pub deleted: i64,
}

impl Source {
    pub fn rows_in_words(&self) -> String {
        count(self.rows_read, "row")
    }
}

impl Changes {
    pub fn written(&self) -> i64 {
        self.inserted + self.updated
    }

    pub fn balance(&self) -> bool {
        self.offered == self.rejected + self.written() + self.removed + self.unchanged + self.purged
    }

    /// Whether it has overwritten or deleted rows.
    pub fn alters(&self) -> bool {
        self.updated + self.removed + self.closed + self.deleted > 0
    }
}

impl Display for Changes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { offered, rejected, inserted, updated, removed, unchanged, purged, inferred, closed, deleted } =
            *self;
        let listed = |parts: &[(i64, &str)]| {
            let some = parts.iter().filter(|(rows, _)| *rows > 0);
            some.map(|(rows, what)| format!("{} {what}", number(*rows))).collect::<Vec<_>>().join(", ")
        };
        let fates = listed(&[
            (inserted, "inserted"),
            (updated, "updated"),
            (removed, "marked as deleted"),
            (unchanged, "unchanged"),
            (purged, "from purged dates"),
            (rejected, "rejected"),
        ]);
        write!(f, "{}{}{fates}", count(offered, "row"), if fates.is_empty() { "" } else { ", of which " })?;
        if inferred > 0 {
            write!(f, "; {} inferred", count(inferred, "member"))?;
        }
        match listed(&[(closed, "closed"), (deleted, "deleted")]).as_str() {
            "" => Ok(()),
            earlier => write!(f, "; of the earlier rows, {earlier}"),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Preview {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Option<String>>>,
}

/// In seconds, projected from a sample to the whole of the sources. A real load retrieves while it sends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Phases {
    /// Until the sources were open, the query was planned and the warehouse answered.
    pub response: f64,
    pub retrieval: f64,
    pub transformation: f64,
    /// Handing the rows to the warehouse.
    pub sending: f64,
    /// Lookups, and the change to the table.
    pub applying: f64,
    /// The largest source, as a multiple of its sample.
    pub scale: f64,
}

/// What finished work did. The ledger keeps it, so that a later attempt can report it again.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Outcome {
    pub warned: bool,
    pub note: Option<String>,
    pub counts: Counts,
    pub sources: Vec<Source>,
    pub reads: Vec<TableName>,
    pub targets: Vec<Target>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub receipt: Option<Box<Receipt>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub derived: Option<Box<Derived>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub assay: Option<Assay>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reversal: Option<Box<Reversal>>,
    #[serde(skip)]
    pub outputs: Values,
}
