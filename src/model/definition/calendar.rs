//! `calendars/NAME.toml`.

use std::collections::BTreeSet;

use chrono::{Datelike, NaiveDate, Weekday};
use schemars::JsonSchema;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use crate::model::param::parse_date;
use crate::model::wording::excerpt;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Calendar {
    /// What it is for.
    pub description: Option<String>,
    /// By default Monday to Friday.
    pub working_days: Vec<DayOfWeek>,
    /// Each is a date, or `*-12-25` for every year.
    pub holidays: BTreeSet<Day>,
    /// Days that are worked although their weekday or a yearly holiday says otherwise.
    pub extra_working_days: BTreeSet<Day>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, JsonSchema)]
#[schemars(with = "String")]
pub struct DayOfWeek(pub Weekday);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, JsonSchema)]
#[schemars(with = "String")]
pub enum Day {
    Once(NaiveDate),
    Yearly { month: u32, day: u32 },
}

impl Default for Calendar {
    fn default() -> Self {
        let week = [Weekday::Mon, Weekday::Tue, Weekday::Wed, Weekday::Thu, Weekday::Fri];
        let (description, holidays, extra_working_days) = Default::default();
        Self { description, working_days: week.map(DayOfWeek).into(), holidays, extra_working_days }
    }
}

impl Calendar {
    pub fn is_working(&self, date: NaiveDate) -> bool {
        let has = |days: &BTreeSet<Day>| {
            days.contains(&Day::Once(date)) || days.contains(&Day::Yearly { month: date.month(), day: date.day() })
        };
        has(&self.extra_working_days)
            || (self.working_days.contains(&DayOfWeek(date.weekday())) && !has(&self.holidays))
    }

    pub fn is_first_working_day(&self, date: NaiveDate) -> bool {
        self.working_days_in_month_of(date).next() == Some(date)
    }

    pub fn is_last_working_day(&self, date: NaiveDate) -> bool {
        self.working_days_in_month_of(date).next_back() == Some(date)
    }

    fn working_days_in_month_of(&self, date: NaiveDate) -> impl DoubleEndedIterator<Item = NaiveDate> {
        (1..=31).filter_map(move |day| date.with_day(day)).filter(|day| self.is_working(*day))
    }
}

impl<'de> Deserialize<'de> for DayOfWeek {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let refuse = |_| D::Error::custom(format!("`{}` is not a day such as \"mon\" or \"Monday\"", excerpt(&text)));
        text.trim().parse().map(Self).map_err(refuse)
    }
}

impl<'de> Deserialize<'de> for Day {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = match toml::Value::deserialize(deserializer)? {
            toml::Value::String(text) => text,
            other => other.to_string(),
        };
        // In a leap year, so that 29 February is a day too.
        let yearly = || {
            let date = parse_date(&format!("2000-{}", text.trim().strip_prefix("*-")?)).ok()?;
            Some(Self::Yearly { month: date.month(), day: date.day() })
        };
        parse_date(&text).ok().map(Self::Once).or_else(yearly).ok_or_else(|| {
            let shown = excerpt(&text);
            D::Error::custom(format!("`{shown}` is not a date such as 2024-12-25, or \"*-12-25\" for every year"))
        })
    }
}
