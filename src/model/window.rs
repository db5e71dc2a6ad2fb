use chrono::{NaiveDate, NaiveDateTime};
use serde::{Deserialize, Serialize};

/// The time whose data a run is for, by the project's clock. Its end is excluded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Window {
    pub start: NaiveDateTime,
    pub end: NaiveDateTime,
}

impl Window {
    pub fn of(day: NaiveDate) -> Self {
        Self { start: day.into(), end: day.succ_opt().unwrap_or(day).into() }
    }
}
