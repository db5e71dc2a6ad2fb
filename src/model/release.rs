//! What is recorded of a release and of its way through the environments.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::moment::Moment;
use super::state::words;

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
