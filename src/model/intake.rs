//! The terms on which a load takes its input: for which occasion, with which corrections, and in place of what.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::batch_id::BatchId;
use super::column::ColumnType;

/// By column. None is NULL.
pub type Fields = BTreeMap<String, Option<String>>;

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Intake {
    /// Replace what was loaded for this occasion.
    pub reload: bool,
    /// The parameters that tell a job's loads of one business date apart.
    pub parts: Vec<String>,
    /// Those that have come from outside the project. They do so too, where its query uses them.
    pub given: Vec<String>,
    /// The load whose rejects it is to mend.
    pub mends: Option<BatchId>,
    /// The hashes of the files that it must find, for that.
    pub expected: Vec<String>,
    /// Where a schedule has several slots in a day.
    pub scheduled_at: Option<String>,
    /// By the fingerprints of the records that they mend.
    pub corrections: BTreeMap<String, Fields>,
    /// In place of the source.
    pub resubmission: Option<Resubmission>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Resubmission {
    /// The load that has rejected them.
    pub of: BatchId,
    pub records: Vec<SourceRecord>,
    pub is_confidential: bool,
}

/// A record of a file, before its fields are given their types.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct SourceRecord {
    pub file: String,
    pub line: u64,
    /// Of the record as the file has it.
    pub fingerprint: String,
    /// In the order of the columns.
    pub values: Vec<(String, Option<String>)>,
    /// The columns' types, where the file has given them.
    #[serde(default)]
    pub kinds: Vec<ColumnType>,
    /// Whether it can be loaded without the rest of its file.
    #[serde(default)]
    pub stands_alone: bool,
    /// Whether its fields do not line up with the columns, so that it needs a correction.
    #[serde(default)]
    pub is_misshapen: bool,
}

impl SourceRecord {
    pub fn correct(&mut self, fields: &Fields) {
        self.is_misshapen = false;
        for (column, value) in &mut self.values {
            fields.get(column).into_iter().for_each(|corrected| value.clone_from(corrected));
        }
    }
}
