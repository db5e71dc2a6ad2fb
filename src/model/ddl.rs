//! DDL in an order, and what a rehearsal of it finds.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::column::ColumnType;
use super::definition::target::TableTarget;
use super::table::TableName;

/// The table of the scripts that a warehouse has had. Its lock keeps two migrations apart.
pub const RECORD: &str = "backroom_ddl";

/// The names and types of the rows that a load's query gives.
pub type Columns = Vec<(String, ColumnType)>;

/// For each table that exists, its columns and their declared types.
pub type Schema = BTreeMap<TableName, BTreeMap<String, String>>;

/// One connection's DDL. As a dry run it is a rehearsal, which reports an inspection.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Migration {
    /// In order. Those that the warehouse has had are passed over.
    pub apply: Vec<Script>,
    /// In order. They are taken back from the last to the first, as far as the warehouse has had them.
    pub undo: Vec<Script>,
    /// The loads that write to this connection.
    pub loads: Vec<Fitting>,
    /// Further tables to inspect.
    pub tables: Vec<TableName>,
    /// Whether every environment has this connection on SQLite, so that suggested DDL need suit no other database.
    pub only_sqlite: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Script {
    /// The file's name without `.sql`.
    pub name: String,
    /// Of its meaning, so without its comments and layout.
    pub sha256: String,
    pub up: String,
    pub down: Option<String>,
}

/// A load, as far as its table must suit it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fitting {
    pub job: String,
    pub into: TableTarget,
    pub columns: Columns,
    /// Its text is only text for want of declared types.
    pub is_untyped: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Inspection {
    /// The scripts that the warehouse has had, each with its hash.
    pub applied: BTreeMap<String, String>,
    /// Those that would be run, in that order.
    pub pending: Vec<String>,
    pub failure: Option<String>,
    /// Why the down scripts of the pending ones did not run after them, or did not take them back.
    pub failure_back: Option<String>,
    pub before: Schema,
    /// With the tables that loads will create.
    pub after: Schema,
    /// The loads' tables that the pending scripts need, with the statements that create them.
    pub made_first: Vec<(TableName, Vec<String>)>,
    pub is_sqlite: bool,
    pub mends: Vec<Mend>,
    pub losses: Vec<Loss>,
}

/// What a table needs, after the DDL, to suit a load.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Mend {
    pub job: String,
    pub table: TableName,
    /// None for a table that is only missing, which the load will create.
    pub misfit: Option<String>,
    pub up: Vec<String>,
    pub down: Vec<String>,
}

/// A table or a column that the DDL drops.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Loss {
    pub table: TableName,
    pub column: Option<String>,
    /// For a column, those that have a value in it.
    pub rows: i64,
}

/// A load's columns, or why they are not known.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Description {
    /// For each of its tables.
    Columns(Vec<Columns>),
    Unknown(String),
}

impl Loss {
    pub fn in_words(&self) -> String {
        let rows = super::wording::count(self.rows, "row");
        match &self.column {
            Some(column) => format!("the column {}.{column}, which has a value in {rows}", self.table),
            None => format!("the table {}, with {rows}", self.table),
        }
    }
}
