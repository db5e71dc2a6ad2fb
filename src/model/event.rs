//! What a module tells the ones above it, through the outbox.

use chrono::NaiveDate;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::batch_id::BatchId;
use super::state::RunState;
use super::table::TableName;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Event {
    /// An outermost run was started or restarted.
    RunQueued { batch_id: BatchId, name: String, environment: String, business_date: NaiveDate },
    /// A run at any level reached an end state.
    RunFinished {
        batch_id: BatchId,
        root: BatchId,
        name: String,
        environment: String,
        business_date: NaiveDate,
        state: RunState,
    },
    TableWritten {
        batch_id: BatchId,
        environment: String,
        business_date: NaiveDate,
        connection: Option<String>,
        table: TableName,
    },
}
