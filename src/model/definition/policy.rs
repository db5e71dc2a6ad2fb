//! `policies/NAME.toml`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::spellings::OneOrMore;
use super::values::{one_or_more, recipients};
use crate::model::connection::DEFAULT_CONNECTION;
use crate::model::period::Period;
use crate::model::table::TableName;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Policy {
    /// Those that it covers.
    #[serde(deserialize_with = "one_or_more")]
    #[schemars(with = "OneOrMore")]
    pub tables: Vec<TableName>,
    /// By default `warehouse`.
    connection: Option<String>,
    /// How long rows are kept: such as `7 years`, or `forever`.
    pub keep: Period,
    /// What a row's age is counted from.
    pub date_column: Option<String>,
    /// Why, for the published policy.
    pub reason: Option<String>,
    /// Where rows go before they are deleted.
    pub archive: Option<Archive>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Archive {
    /// One folder for each copy.
    #[serde(deserialize_with = "one_or_more")]
    #[schemars(with = "OneOrMore")]
    pub to: Vec<String>,
    /// How long the archives are kept. By default forever.
    #[serde(default)]
    pub keep: Period,
    /// The recovery keys.
    #[serde(default, deserialize_with = "recipients", skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "OneOrMore")]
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
