//! How long something is kept, by the calendar.

use std::fmt::{self, Display};
use std::str::FromStr;

use chrono::{Datelike, Days, Months, NaiveDate};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::error::{Error, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String")]
pub enum Period {
    #[default]
    Forever,
    Of(u16, Unit),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Unit {
    Day,
    Week,
    Month,
    Year,
}

impl Period {
    /// The first date that is still kept on that day. None where everything is.
    pub fn before(self, day: NaiveDate) -> Option<NaiveDate> {
        let (months, days) = self.length()?;
        day.checked_sub_months(months)?.checked_sub_days(days).filter(|date| date.year() >= 1)
    }

    pub fn after(self, day: NaiveDate) -> Option<NaiveDate> {
        let (months, days) = self.length()?;
        day.checked_add_months(months)?.checked_add_days(days).filter(|date| date.year() <= 9999)
    }

    fn length(self) -> Option<(Months, Days)> {
        let Self::Of(count, unit) = self else { return None };
        let (months, days) = match unit {
            Unit::Day => (0, 1),
            Unit::Week => (0, 7),
            Unit::Month => (1, 0),
            Unit::Year => (12, 0),
        };
        Some((Months::new(months * u32::from(count)), Days::new(days * u64::from(count))))
    }
}

impl FromStr for Period {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.to_lowercase();
        let period = match lower.split_whitespace().collect::<Vec<_>>()[..] {
            ["forever"] => Some(Self::Forever),
            [count, unit] => count
                .parse()
                .ok()
                .zip(unit.strip_suffix('s').unwrap_or(unit).parse().ok())
                .map(|(count, unit)| Self::Of(count, unit)),
            _ => None,
        };
        period.ok_or_else(|| {
            Error::invalid(format!("`{text}` is not a period such as \"90 days\", \"3 years\" or \"forever\""))
        })
    }
}

impl Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Forever => f.write_str("forever"),
            Self::Of(count, unit) => write!(f, "{count} {unit}{}", if *count == 1 { "" } else { "s" }),
        }
    }
}

impl TryFrom<String> for Period {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Period> for String {
    fn from(period: Period) -> Self {
        period.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::Period;

    #[test]
    fn a_month_that_is_shorter_never_makes_a_row_due_early() {
        let before = |period: &str, day: &str| {
            period.parse::<Period>().unwrap().before(day.parse().unwrap()).map(|date| date.to_string())
        };
        assert_eq!(before("1 Year", "2024-02-29").unwrap(), "2023-02-28");
        assert_eq!(before(" 1  months", "2023-03-31").unwrap(), "2023-02-28");
        assert_eq!(before("2 weeks", "2024-03-07").unwrap(), "2024-02-22");
        assert_eq!((before("forever", "2024-03-07"), before("9999 years", "2024-03-07")), (None, None));
    }
}
