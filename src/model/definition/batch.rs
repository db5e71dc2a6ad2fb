//! `batches/NAME.toml`.

use serde::Deserialize;

use super::settings::Zone;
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

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Schedule {
    pub cron: String,
    #[expect(dead_code, reason = "reading it checks its type, and no feature uses it")]
    pub timezone: Option<Zone>,
}

impl Step {
    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.run)
    }
}
