//! `batches/NAME.toml`.

use serde::Deserialize;

use super::schedule::Schedule;
use super::signal::Signal;
use super::values::{one_or_more, params};
use crate::model::param::Params;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Batch {
    pub description: Option<String>,
    pub owner: Option<String>,
    pub recovery: Option<String>,
    pub sequential: bool,
    #[serde(deserialize_with = "params")]
    pub params: Params,
    pub schedule: Option<Schedule>,
    pub trigger: Option<Box<Signal>>,
    pub wait: Option<Box<Signal>>,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    pub run: String,
    pub name: Option<String>,
    #[serde(default, deserialize_with = "one_or_more")]
    pub after: Vec<String>,
    #[serde(default, deserialize_with = "params")]
    pub params: Params,
    #[serde(default)]
    pub on_failure: OnFailure,
    #[serde(default)]
    pub always: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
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
