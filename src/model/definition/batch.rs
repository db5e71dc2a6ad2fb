//! `batches/NAME.toml`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::schedule::Schedule;
use super::signal::Signal;
use super::spellings::{OneOrMore, Scalars};
use super::values::{one_or_more, params};
use crate::model::param::Params;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Batch {
    /// What it is for.
    pub description: Option<String>,
    /// Who answers for it.
    pub owner: Option<String>,
    /// What an operator should do if it fails, for the steps that say nothing themselves.
    pub recovery: Option<String>,
    /// Runs the steps one after the other.
    pub sequential: bool,
    /// Parameters for all its steps.
    #[serde(deserialize_with = "params")]
    #[schemars(with = "Scalars")]
    pub params: Params,
    /// Starts it by the clock.
    pub schedule: Option<Schedule>,
    /// Starts it when a signal appears.
    pub trigger: Option<Box<Signal>>,
    /// Holds it back until a signal appears.
    pub wait: Option<Box<Signal>>,
    /// Its jobs and batches.
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Step {
    /// The job or batch.
    pub run: String,
    /// By default that of `run`. Set it to use one job twice.
    pub name: Option<String>,
    /// The steps that it waits for, besides those that write a table that it reads.
    #[serde(default, deserialize_with = "one_or_more")]
    #[schemars(with = "OneOrMore")]
    pub after: Vec<String>,
    /// Parameters for this step.
    #[serde(default, deserialize_with = "params")]
    #[schemars(with = "Scalars")]
    pub params: Params,
    /// With `warn`, the batch goes on after its failure.
    #[serde(default)]
    pub on_failure: OnFailure,
    /// Runs it even after a failure, which it does not hide.
    #[serde(default)]
    pub always: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OnFailure {
    #[default]
    Stop,
    Warn,
}

impl Batch {
    /// Such a batch never overlaps itself.
    pub fn starts_by_itself(&self) -> bool {
        self.schedule.is_some() || self.trigger.is_some()
    }
}

impl Step {
    pub fn tolerates_failure(&self) -> bool {
        self.on_failure == OnFailure::Warn
    }

    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.run)
    }
}
