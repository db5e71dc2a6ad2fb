//! An operator's override of a parameter, a connection or a route.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::connection::redacted;
use super::error::{Error, Result};
use super::listing::{Tabular, cell};
use super::moment::Moment;
use super::param::Values;
use super::words::words;

words! {
    pub enum OverrideKind {
        Param,
        Connection,
        /// A `[[notify]]`.
        Route,
    }
}

/// As a route's value: its notices go nowhere.
pub const NOBODY: &str = "nobody";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Override {
    pub kind: OverrideKind,
    pub name: String,
    pub value: String,
    pub reason: Option<String>,
    pub set_by: String,
    pub set_at: Moment,
    pub expires_at: Option<Moment>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Overrides(pub Vec<Override>);

impl OverrideKind {
    pub fn named(word: &str) -> Result<Self> {
        word.parse().map_err(|_| Error::not_found("what can be overridden is a `param`, a `connection` or a `route`"))
    }

    pub fn noun(self) -> &'static str {
        if self == Self::Param { "parameter" } else { self.into() }
    }
}

impl Override {
    pub fn redacted(self) -> Self {
        Self { value: redacted(&self.value), ..self }
    }
}

impl Overrides {
    pub fn get(&self, kind: OverrideKind, name: &str) -> Option<&Override> {
        self.0.iter().find(|set| set.kind == kind && set.name == name)
    }

    pub fn params(&self) -> Values {
        let params = self.0.iter().filter(|set| set.kind == OverrideKind::Param);
        params.map(|set| (set.name.clone(), set.value.clone())).collect()
    }
}

impl Tabular for Override {
    const HEADINGS: &[&str] = &["kind", "name", "value", "reason", "set_by", "set_at", "expires_at"];

    fn cells(&self) -> Vec<String> {
        let Self { kind, name, value, reason, set_by, set_at, expires_at } = self.clone();
        vec![kind.to_string(), name, value, cell(reason), set_by, set_at.to_string(), cell(expires_at)]
    }
}
