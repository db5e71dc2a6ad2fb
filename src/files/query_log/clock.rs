//! The times in a log.

use std::collections::{BTreeSet, HashMap};

use chrono::{DateTime, NaiveDateTime, Offset, TimeDelta, Utc};
use chrono_tz::{OffsetName, TZ_VARIANTS, Tz};

use crate::files::times;
use crate::model::column::ColumnType;
use crate::model::moment::Moment;

/// 1990, in seconds. A number below it is no time.
const EARLIEST: i64 = 631_152_000;

pub struct Clock {
    zone: Tz,
    format: Option<String>,
    /// By abbreviation, the offsets of all the zones that use it.
    offsets: HashMap<String, BTreeSet<i32>>,
    latest: Moment,
}

impl Clock {
    /// `zone` is that of times with no offset, and `format` is strftime's.
    pub fn new(zone: Tz, format: Option<String>) -> Self {
        Self { zone, format, offsets: HashMap::new(), latest: (Utc::now() + TimeDelta::days(1)).into() }
    }

    pub fn read(&mut self, text: &str) -> Result<Moment, String> {
        let text = text.trim();
        let at = match text.parse::<f64>() {
            Ok(number) if self.format.is_none() => {
                let seconds = std::iter::successors(Some(number), |number| Some(number / 1000.0))
                    .take(4)
                    .find(|seconds| *seconds < 1e11);
                seconds
                    .and_then(|seconds| DateTime::from_timestamp_micros((seconds * 1e6).round() as i64))
                    .map(Moment::from)
            }
            _ => Some(self.of_a_date(text)?),
        };
        at.filter(|at| at.naive().and_utc().timestamp() >= EARLIEST && *at <= self.latest).ok_or(
            "its time is before 1990 or in the future; a number must count from 1970, which a spreadsheet's does not"
                .to_owned(),
        )
    }

    fn of_a_date(&mut self, text: &str) -> Result<Moment, String> {
        let is_a_zone =
            |word: &str| self.format.is_none() && word.len() > 2 && word.starts_with(|c: char| c.is_ascii_uppercase());
        let (rest, name) = text.rsplit_once(' ').filter(|(_, word)| is_a_zone(word)).unwrap_or((text, ""));
        let by_twelve = (rest.ends_with("AM") || rest.ends_with("PM")).then_some("%F %I:%M:%S%.f %p");
        // A leading day and month settle their order only from the 13th on, so a log would lose the first days of each month.
        let needs_a_format = self.format.is_none() && times::leading_day_and_month(rest).is_some();
        let read = times::read(rest, (self.format.as_deref().or(by_twelve), None), ColumnType::Timestamp).ok();
        let (time, offset) = read.filter(|_| !needs_a_format).ok_or_else(|| match &self.format {
            Some(format) => format!("its time is not in the format \"{format}\""),
            None => "its time is not like 2024-05-29 14:30:00; for another order, give --time-format, such as \"%d/%m/%Y %H:%M\"".to_owned(),
        })?;
        let offset = match (offset, name) {
            (Some(offset), _) => offset,
            (None, "") => return Ok(Moment::on_the_clock(time, self.zone)),
            (None, "UTC" | "GMT") => 0,
            (None, name)
                if name.contains('/')
                    && let Ok(zone) = name.parse() =>
            {
                return Ok(Moment::on_the_clock(time, zone));
            }
            (None, name) => self
                .offset_called(name, time)
                .ok_or(format!("its zone, {name:.10}, is not one alone; say which with --timezone"))?,
        };
        Ok((time - TimeDelta::seconds(offset.into())).and_utc().into())
    }

    fn offset_called(&mut self, name: &str, time: NaiveDateTime) -> Option<i32> {
        let in_zone = |zone: Tz| {
            let readings = time.and_local_timezone(zone);
            let named = [readings.earliest(), readings.latest()]
                .into_iter()
                .flatten()
                .find(|time| time.offset().abbreviation() == Some(name));
            named.map(|time| time.offset().fix().local_minus_utc())
        };
        in_zone(self.zone).or_else(|| {
            let all = self
                .offsets
                .entry(format!("{name:.6}"))
                .or_insert_with(|| TZ_VARIANTS.into_iter().filter_map(in_zone).collect());
            all.first().copied().filter(|_| all.len() == 1)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_instant_has_many_spellings() {
        let mut clock = Clock::new(chrono_tz::America::Chicago, None);
        let noon = clock.read("2024-01-29T12:00:00Z");
        for text in [
            "2024-01-29 13:00:00.000 CET",
            "2024-01-29 06:00:00 CST",
            "2024/01/29 06:00",
            "2024-01-29 06:00:00 AM",
            "2024-01-29 17:30:00.000 +0530",
            "2024-01-29 15:00:00 +03",
            "1706529600",
            "1706529600000",
            "2024-01-29 12:00:00 Europe/London",
        ] {
            assert_eq!(clock.read(text), noon, "{text}");
        }
        assert!(
            ["2024-01-29 17:30:00 IST", "01/02/2024 12:00", "45320.5", "2999-01-01", "NaN"]
                .iter()
                .all(|text| clock.read(text).is_err())
        );
    }
}
