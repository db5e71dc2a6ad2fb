//! `[wait]` and `[trigger]`: a file or a row whose appearance means that data is ready.

use std::time::Duration;

use chrono::TimeDelta;
use schemars::JsonSchema;
use serde::Deserialize;

use super::spellings::Address;
use super::values::{Span, optional_file_address};
use crate::model::connection::DEFAULT_CONNECTION;

/// The parameter that holds a signal's path, or its row's first value.
pub const SIGNAL_PARAM: &str = "signal";

const DAY: Duration = Duration::from_secs(24 * 3600);
const DEFAULT_SETTLE: Duration = Duration::from_millis(500);
pub const SETTLE_ON_A_SERVER: Duration = Duration::from_secs(2);
const DEFAULT_EVERY_ON_A_SERVER: Duration = Duration::from_secs(5);
const DEFAULT_EVERY: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Signal {
    /// What is awaited, for the arrival board: "the carrier's delivery file".
    pub description: Option<String>,
    /// A path or a pattern.
    #[serde(default, deserialize_with = "optional_file_address")]
    #[schemars(with = "Option<Address>")]
    pub file: Option<String>,
    /// How long a file must stay as it is.
    pub settle: Option<Span>,
    /// An older file does not count. By default a day.
    pub max_age: Option<Span>,
    /// A row that it gives is the signal.
    pub query: Option<String>,
    /// By default `warehouse`.
    pub connection: Option<String>,
    /// How often the query is asked, or a file server looked at.
    pub every: Option<Span>,
    /// Only for a wait.
    pub timeout: Option<Span>,
    /// Only for a trigger.
    pub business_date_offset: Option<i16>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum SignalUse {
    Wait,
    Trigger,
}

impl Signal {
    pub fn settle(&self, is_local: bool) -> Duration {
        self.settle.map_or(if is_local { DEFAULT_SETTLE } else { SETTLE_ON_A_SERVER }, |span| span.0)
    }

    pub fn max_age(&self) -> Duration {
        self.max_age.map_or(DAY, |span| span.0)
    }

    pub fn every(&self) -> Duration {
        self.every.map_or(if self.file.is_some() { DEFAULT_EVERY_ON_A_SERVER } else { DEFAULT_EVERY }, |span| span.0)
    }

    /// A wait always ends, so that somebody hears of a signal that never comes.
    pub fn timeout(&self) -> Span {
        self.timeout.unwrap_or(Span(DAY))
    }

    pub fn connection(&self) -> &str {
        self.connection.as_deref().unwrap_or(DEFAULT_CONNECTION)
    }

    pub fn offset(&self) -> TimeDelta {
        TimeDelta::days(self.business_date_offset.unwrap_or(0).into())
    }

    pub fn in_words(&self) -> String {
        self.file
            .as_ref()
            .map_or_else(|| format!("a row in `{}`", self.connection()), |file| format!("the file {file}"))
    }
}
