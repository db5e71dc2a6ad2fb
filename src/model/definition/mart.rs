//! `marts/NAME.toml`.

use std::time::Duration;

use serde::Deserialize;

use super::values::{Span, one_or_more};
use crate::model::table::TableName;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "reading the texts checks their types, and no feature shows them")]
pub struct Mart {
    pub title: Option<String>,
    pub description: Option<String>,
    pub owner: Option<String>,
    #[serde(deserialize_with = "one_or_more")]
    pub tables: Vec<TableName>,
    pub batch: Option<String>,
    /// Times of day, or a delay after each start.
    #[serde(default, deserialize_with = "one_or_more")]
    pub promised_by: Vec<String>,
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
