//! A batch's `[schedule]`.

use std::num::NonZeroU16;

use schemars::JsonSchema;
use serde::Deserialize;

use super::settings::Zone;

const DEFAULT_MAX_CATCH_UP: usize = 31;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Schedule {
    /// Minute, hour, day, month and weekday; or six fields, with the second first.
    pub cron: String,
    /// By default the project's.
    pub timezone: Option<Zone>,
    /// The name of a file under `calendars/`.
    pub calendar: Option<String>,
    /// What the calendar does to the slots.
    pub days: Option<Days>,
    /// Which overdue slots are run.
    #[serde(default)]
    pub catch_up: CatchUp,
    /// With `all`, the most that are. By default 31.
    pub max_catch_up: Option<NonZeroU16>,
    /// The business date, in days from the day that `cron` names.
    #[serde(default)]
    pub business_date_offset: i16,
}

/// What a schedule's calendar does to its slots.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Days {
    /// Keeps those whose business date is a working day.
    #[default]
    Working,
    /// Keeps those whose business date is the first working day of its month.
    FirstWorking,
    LastWorking,
    /// Keeps them all, and starts each on a working day: its own, or else the next.
    NextWorking,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum CatchUp {
    None,
    #[default]
    Latest,
    All,
}

impl Schedule {
    /// How many overdue starts are kept for later.
    pub fn starts_kept(&self) -> usize {
        match self.catch_up {
            CatchUp::None | CatchUp::Latest => 1,
            CatchUp::All => self.max_catch_up.map_or(DEFAULT_MAX_CATCH_UP, |most| most.get().into()),
        }
    }
}
