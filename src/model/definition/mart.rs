//! `marts/NAME.toml`.

use std::time::Duration;

use serde::Deserialize;

use super::values::{Span, one_or_more};
use crate::model::promise::Promise;
use crate::model::table::TableName;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mart {
    pub title: Option<String>,
    pub description: Option<String>,
    pub owner: Option<String>,
    #[serde(deserialize_with = "one_or_more")]
    pub tables: Vec<TableName>,
    pub batch: Option<String>,
    pub promised_by: Option<Promise>,
    /// It is due only for the working days of this calendar.
    pub calendar: Option<String>,
    #[serde(default, deserialize_with = "one_or_more")]
    pub support: Vec<String>,
    escalate_after: Option<Span>,
}

impl Mart {
    /// How long each support level has to acknowledge a notice.
    pub fn escalate_after(&self) -> Duration {
        self.escalate_after.map_or(Duration::from_secs(15 * 60), |span| span.0)
    }
}
