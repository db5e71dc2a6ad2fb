//! `marts/NAME.toml`.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::spellings::OneOrMore;
use super::values::{Span, one_or_more};
use crate::model::promise::Promise;
use crate::model::table::TableName;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Mart {
    /// What the arrival board calls it.
    pub title: Option<String>,
    /// For its page.
    pub description: Option<String>,
    /// Who answers for it.
    pub owner: Option<String>,
    /// It has arrived when each of these has been loaded.
    #[serde(deserialize_with = "one_or_more")]
    #[schemars(with = "OneOrMore")]
    pub tables: Vec<TableName>,
    /// The job or batch whose starts it goes by.
    pub batch: Option<String>,
    /// A time of day, a list of them, or a delay after each start.
    #[schemars(with = "Option<OneOrMore>")]
    pub promised_by: Option<Promise>,
    /// It is due only for the working days of this calendar.
    pub calendar: Option<String>,
    /// The levels that are told of a failure, the first one first.
    #[serde(default, deserialize_with = "one_or_more")]
    #[schemars(with = "OneOrMore")]
    pub support: Vec<String>,
    /// How long each level has to acknowledge. By default 15 minutes.
    escalate_after: Option<Span>,
}

impl Mart {
    /// How long each support level has to acknowledge a notice.
    pub fn escalate_after(&self) -> Duration {
        self.escalate_after.map_or(Duration::from_secs(15 * 60), |span| span.0)
    }
}
