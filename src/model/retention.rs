//! The work of purging, archiving and restoring, as it is asked for and as an order gives it.

use std::path::PathBuf;

use chrono::NaiveDate;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::backout::Backout;
use super::definition::policy::Archive;
use super::definition::target::TableTarget;
use super::period::Period;
use super::secret::Secret;
use super::table::TableName;

/// What a run that no job defines is to do, besides DDL and purges.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Errand {
    Archive {
        table: TableName,
        condition: Option<String>,
        terms: Archive,
    },
    /// `identities` are files on this machine. Their keys are never stored.
    Restore {
        restore: Restore,
        identities: Vec<PathBuf>,
    },
    Backout(Backout),
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Purge {
    pub policy: String,
    pub tables: Vec<TableName>,
    pub date_column: String,
    pub keep: Period,
    /// None where the policy needs no archive.
    pub packing: Option<Packing>,
    pub references: Vec<Reference>,
    /// The aggregates of these tables, which go on counting what is purged.
    #[serde(default)]
    pub aggregates: Vec<TableTarget>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Archiving {
    pub table: TableName,
    /// None takes every row.
    pub condition: Option<String>,
    pub date_column: Option<String>,
    pub packing: Packing,
    pub references: Vec<Reference>,
}

/// How an archive is made, and where it goes.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Packing {
    pub project: String,
    /// One folder for each copy.
    pub to: Vec<String>,
    pub keep: Period,
    /// With the environment's own key. Without any, the data is in the clear.
    pub recipients: Vec<String>,
    /// Whether the rows are also written as Parquet.
    pub parquet: bool,
    /// In OpenSSH's format.
    pub signing_key: Secret,
    pub papers: Vec<Paper>,
}

/// A definition or a release document, for an archive whose rows it may explain.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Paper {
    pub snapshot: String,
    /// None for what concerns all of the snapshot's jobs.
    pub job: Option<String>,
    pub path: String,
    pub text: String,
}

/// The rows of `table` point to those of `parent`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Reference {
    pub table: TableName,
    /// Empty where they are named as the parent's are.
    pub columns: Vec<String>,
    pub parent: TableName,
    /// Empty for its primary key.
    pub parent_columns: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Restore {
    /// The bag's folder.
    pub archive: String,
    pub table: TableName,
    /// One of the bag's dimensions, in place of its own table.
    pub dimension: Option<TableName>,
    /// Whether the table may have rows already.
    pub append: bool,
    /// Public keys, one of which must have signed it. With none, any signature will do.
    pub signers: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct HeldRows {
    pub table: TableName,
    /// None for all.
    pub condition: Option<String>,
}

/// A table's rows before this date have been purged.
#[derive(Clone, Debug)]
pub struct Horizon {
    pub date_column: String,
    pub before: NaiveDate,
}
