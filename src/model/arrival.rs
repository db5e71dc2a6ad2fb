//! How a promise stands.

use chrono::NaiveDate;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::batch_id::BatchId;
use super::moment::Moment;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display, strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ArrivalStatus {
    /// Its load has not begun, and nothing speaks against the promise.
    Scheduled,
    /// Its load has begun, and nothing speaks against the promise.
    OnTime,
    AtRisk,
    /// The promised time has passed.
    Late,
    /// All its tables have been loaded for this date.
    Arrived,
}

/// Four arrivals in five should fall between `earliest` and `latest`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Forecast {
    pub made_at: Moment,
    pub earliest: Moment,
    pub expected_at: Moment,
    pub latest: Moment,
}

/// A promise has come to be at risk or late, or its data has arrived. Each is said once.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct MartNews {
    pub environment: String,
    pub mart: String,
    pub title: String,
    pub business_date: NaiveDate,
    /// Tells apart the promises of one date.
    pub part: i64,
    pub status: ArrivalStatus,
    /// Whether it was at risk or late before.
    pub was_delayed: bool,
    pub promised_at: Option<Moment>,
    /// Or when it arrived.
    pub expected_at: Option<Moment>,
    /// In plain words.
    pub reason: String,
    /// The same for the ETL team, with the outermost run that it is about.
    pub detail: Option<String>,
    pub run: Option<BatchId>,
}

impl ArrivalStatus {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Scheduled => "Scheduled",
            Self::OnTime => "On time",
            Self::AtRisk => "At risk",
            Self::Late => "Late",
            Self::Arrived => "Arrived",
        }
    }

    pub fn is_delayed(self) -> bool {
        matches!(self, Self::AtRisk | Self::Late)
    }
}
