//! `policies/NAME.toml`.

use serde::{Deserialize, Serialize};

use super::values::{one_or_more, recipients};
use crate::model::connection::DEFAULT_CONNECTION;
use crate::model::period::Period;
use crate::model::table::TableName;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Policy {
    #[serde(deserialize_with = "one_or_more")]
    pub tables: Vec<TableName>,
    connection: Option<String>,
    pub keep: Period,
    pub date_column: Option<String>,
    pub reason: Option<String>,
    pub archive: Option<Archive>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Archive {
    /// One folder for each copy.
    #[serde(deserialize_with = "one_or_more")]
    pub to: Vec<String>,
    #[serde(default)]
    pub keep: Period,
    /// The recovery keys.
    #[serde(default, deserialize_with = "recipients", skip_serializing_if = "Vec::is_empty")]
    pub recipients: Vec<String>,
    /// Whether the rows are also written as Parquet.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub parquet: bool,
}

impl Policy {
    pub fn connection(&self) -> &str {
        self.connection.as_deref().unwrap_or(DEFAULT_CONNECTION)
    }

    pub fn covers(&self, table: &TableName) -> bool {
        self.tables.iter().any(|own| own.identity() == table.identity())
    }
}
