//! An order: all that a runner needs for one attempt at one job.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use chrono::NaiveDate;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::backout::Backout;
use super::batch_id::BatchId;
use super::connection::Address;
use super::ddl::Migration;
use super::definition::file_server::FileServer;
use super::definition::load::Load;
use super::definition::transfer::Transfer;
use super::error::{Error, Result};
use super::file_transfer::FileTransfer;
use super::intake::Intake;
use super::lineage::name::Name;
use super::moment::Moment;
use super::param::Params;
use super::retention::{Archiving, Purge, Restore};
use super::secret::{Mask, Secret};
use super::table::TableName;

/// The version of orders and reports. A runner refuses any other.
pub const PROTOCOL_VERSION: u32 = 1;

/// All that a user's command gets of the environment of the process that starts it.
pub const INHERITED_VARIABLES: [&str; 8] = ["PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ", "TMPDIR"];

/// How long a job has between SIGTERM and SIGKILL.
pub const GRACE: Duration = Duration::from_secs(5);

/// One attempt at one job, as a runner reads it from its standard input.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Order {
    pub version: u32,
    pub batch_id: BatchId,
    /// Counts from 1.
    pub attempt: i32,
    /// Random letters and digits that all attempts at this job run share. The ledger is keyed by it.
    pub nonce: String,
    pub job: String,
    pub environment: String,
    pub business_date: NaiveDate,
    /// The project's IANA time zone.
    pub timezone: String,
    pub snapshot: String,
    /// Where relative data paths start, on the runner's machine.
    pub project_dir: PathBuf,
    #[serde(default)]
    pub params: Params,
    /// The secrets that a command gets as environment variables.
    #[serde(default)]
    pub secrets: BTreeMap<String, Secret>,
    /// Every value that must not appear in a report.
    #[serde(default)]
    pub masked: Vec<Secret>,
    pub warehouse: Option<Warehouse>,
    #[serde(default)]
    pub file_access: FileAccess,
    /// What earlier attempts at this job run have copied.
    #[serde(default)]
    pub transferred: Vec<FileTransfer>,
    /// The snapshot's files that the job needs.
    #[serde(default)]
    pub files: Vec<OrderFile>,
    #[serde(default)]
    pub reads: Vec<TableName>,
    #[serde(default)]
    pub writes: Vec<TableName>,
    /// For each table of a shell job, its connection and its name as a dataset.
    #[serde(default)]
    pub datasets: BTreeMap<TableName, (String, Name)>,
    /// The batch ID whose kept extract a load reads, in place of its sources.
    pub from_extract: Option<BatchId>,
    #[serde(default)]
    pub intake: Intake,
    /// Do a load's work, report its first rows, and roll back.
    #[serde(default)]
    pub dry_run: bool,
    /// For a dry run: read only about this many rows of each source, and report the phases.
    pub sample_rows: Option<i64>,
    pub work: Work,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Work {
    Shell {
        command: String,
    },
    Sql {
        script: String,
        transaction: bool,
    },
    Load(Box<Load>),
    Transfer(Box<Transfer>),
    Ddl(Box<Migration>),
    /// As a dry run it only counts, for the business date.
    Purge(Box<Purge>),
    Archive(Box<Archiving>),
    Restore(Box<Restore>),
    /// As a dry run it only plans.
    Backout(Box<Backout>),
    /// Only as a dry run: finds the columns of each load, with its parameters, without reading its rows.
    Describe(Vec<(Load, Params)>),
    /// Ends this attempt wherever it still runs, and bars it in the ledger unless it has committed.
    Fence,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Warehouse {
    /// The connection's name in the project.
    pub connection: String,
    /// `sqlite:PATH` or a `postgres://` URL.
    pub url: Secret,
    pub expected: Option<ExpectedLedger>,
}

/// What it takes to reach and to open a job's files.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FileAccess {
    /// By the names of their connections.
    pub servers: BTreeMap<String, FileServer>,
    /// The URLs of the connections that its sources query.
    pub databases: BTreeMap<String, Secret>,
    /// The texts of the environment's private keys, for a job that may have to decrypt.
    pub identities: Vec<Secret>,
    /// The environment's public key, for a job that may have to encrypt to it.
    pub recipient: Option<String>,
}

/// What the repository believes about a ledger. If the ledger disagrees, one of them was restored or replaced.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExpectedLedger {
    /// The repository's random identity.
    pub repository: String,
    /// When the order was made, by the repository's clock.
    pub ordered_at: Moment,
    /// The highest batch ID that had been given out by then.
    pub highest: BatchId,
    /// The last commit that the repository saw in this ledger.
    pub last_commit: Option<BatchId>,
    /// An admin has accepted the ledger's rows up to this batch ID, wherever they came from.
    pub accepted_through: BatchId,
    /// The holds in force there.
    #[serde(default)]
    pub holds: BTreeMap<String, super::retention::HeldRows>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OrderFile {
    pub path: String,
    pub executable: bool,
    pub base64: String,
}

impl Order {
    pub fn mask(&self) -> Mask {
        let packing = match &self.work {
            Work::Purge(purge) => purge.packing.as_ref(),
            Work::Archive(work) => Some(&work.packing),
            _ => None,
        };
        Mask::new(
            self.masked
                .iter()
                .chain(packing.map(|packing| &packing.signing_key))
                .chain(self.secrets.values())
                .chain(&self.file_access.identities),
        )
    }

    pub fn zone(&self) -> Result<chrono_tz::Tz> {
        self.timezone.parse().map_err(Error::invalid)
    }

    pub fn warehouse(&self) -> Result<&Warehouse> {
        self.warehouse.as_ref().ok_or_else(|| Error::invalid("the order names no warehouse"))
    }

    pub fn address(&self) -> Result<Address> {
        Address::parse(self.warehouse()?.url.expose(), &self.project_dir)
    }

    /// The order that ends this one.
    pub fn fence(&self) -> Self {
        Self {
            work: Work::Fence,
            files: Vec::new(),
            params: Params::new(),
            secrets: BTreeMap::new(),
            file_access: FileAccess::default(),
            transferred: Vec::new(),
            intake: Intake::default(),
            ..self.clone()
        }
    }
}
