//! What is recorded of a release and of its way through the environments.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::batch_id::BatchId;
use super::ddl::Schema;
use super::moment::Moment;
use super::version::Version;
use super::words::words;

/// A commit that changes the project.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Commit {
    pub id: String,
    pub author: String,
    /// Those of its author and co-authors, in lower case.
    pub emails: Vec<String>,
    pub summary: String,
}

/// What a release's author adds to its documents.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Notes {
    pub comments: Vec<String>,
    /// What must be done once in each target, such as a history load.
    pub steps: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct OneTimeStep {
    pub text: String,
    pub done_by: Option<String>,
    pub done_at: Option<Moment>,
}

words! {
    pub enum MoveKind {
        Promotion,
        Rollback,
    }

    pub enum MoveState {
        /// It holds its environment.
        Open,
        Done,
        /// It has left the environment as it was, or another has taken its place.
        Abandoned,
    }
}

/// An approval that counted when its release was promoted.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Approver {
    pub name: String,
    pub at: Moment,
}

/// What an installation that exports a release tells of it, since the other cannot look for itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Handover {
    pub source: String,
    pub target: String,
    pub exported_by: String,
    pub exported_at: Moment,
    /// By job.
    pub tests: BTreeMap<String, JobTest>,
    /// The source's tables that are under a policy.
    pub purged_tables: Schema,
}

/// A run in the source that has tested the release's own version of a job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobTest {
    pub run: BatchId,
    pub seconds: Option<f64>,
    pub set_by_hand: Option<String>,
    /// By batch: such a run within that one.
    pub within: BTreeMap<String, BatchId>,
}

/// How an imported release has come here.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Origin {
    pub handover: Handover,
    /// The releases whose changes it brings, itself too, each with whoever created it.
    pub creators: Vec<(Version, String)>,
    pub signer: String,
    /// Of the file.
    pub sha256: String,
    pub imported_by: String,
}
