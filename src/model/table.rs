//! Tables in a warehouse, by name.

use std::fmt::{self, Display};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A table's name, with or without a schema. Like an unquoted name in SQL, it is folded to lower case.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(from = "String")]
pub struct TableName(String);

impl TableName {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn schema(&self) -> Option<&str> {
        self.0.split_once('.').map(|(schema, _)| schema)
    }

    pub fn bare(&self) -> &str {
        self.0.split_once('.').map_or(&self.0, |(_, table)| table)
    }

    /// Also where only one of them names a schema, which may be on the search path.
    pub fn may_be(&self, other: &Self) -> bool {
        self.identity() == other.identity()
            || (self.bare() == other.bare() && (self.schema().is_none() || other.schema().is_none()))
    }

    /// Equal for `sales` and `public.sales`, which are the same table in all but rare set-ups.
    pub fn identity(&self) -> &str {
        match self.schema() {
            Some("public" | "main") => self.bare(),
            _ => &self.0,
        }
    }
}

impl From<String> for TableName {
    fn from(name: String) -> Self {
        Self(name.trim().to_lowercase())
    }
}

impl From<&str> for TableName {
    fn from(name: &str) -> Self {
        name.to_owned().into()
    }
}

impl Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The tables that a job touches.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TableUse {
    /// Unknown for a shell job, whose tables then match those of any connection.
    pub connection: Option<String>,
    pub reads: Vec<TableName>,
    pub writes: Vec<TableName>,
}
