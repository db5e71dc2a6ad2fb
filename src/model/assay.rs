//! What a load has found on its way: the rows and time of each stage, and the result of each check.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::words::words;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Assay {
    pub stages: Vec<Stage>,
    pub checks: Vec<CheckResult>,
}

/// The first three stream into each other, so their times overlap.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Stage {
    pub name: StageName,
    pub rows_in: i64,
    pub rows_out: i64,
    pub duration_ms: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CheckResult {
    pub name: String,
    pub kind: CheckKind,
    /// Rows, or 1 for a total that is off.
    pub failures: i64,
    pub detail: Option<String>,
    /// The first codes that a mapping lacks, each with its number of rows.
    #[serde(default)]
    pub unmapped: BTreeMap<String, i64>,
}

words! {
    pub enum StageName {
        SourceVerification,
        SourceAlteration,
        CommonInterchange,
        TargetLoadDetermination,
        Aggregation,
    }

    pub enum CheckKind {
        Rule,
        Conform,
        Unique,
        References,
        Total,
    }
}

impl Stage {
    pub fn title(&self) -> &'static str {
        match self.name {
            StageName::SourceVerification => "Source verification",
            StageName::SourceAlteration => "Source alteration",
            StageName::CommonInterchange => "Common interchange",
            StageName::TargetLoadDetermination => "Target load determination",
            StageName::Aggregation => "Aggregation",
        }
    }

    pub fn duration(&self) -> Duration {
        Duration::from_millis(self.duration_ms)
    }
}

impl CheckResult {
    pub fn new(name: &str, kind: CheckKind) -> Self {
        Self { name: name.to_owned(), kind, failures: 0, detail: None, unmapped: BTreeMap::new() }
    }
}
