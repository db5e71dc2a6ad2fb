//! A cron expression, as the days on which it fires and its times of day. It knows nothing of time zones.

use chrono::{Datelike, NaiveDate, NaiveTime};
use croner::CronPattern;
use croner::parser::{CronParser, Seconds, Year};

use super::error::{Error, Result};
use super::wording::excerpt;

#[derive(Clone, Debug)]
pub struct Cron {
    pattern: CronPattern,
    hours: Vec<u32>,
    minutes: Vec<u32>,
    seconds: Vec<u32>,
}

impl Cron {
    /// Five fields, or six with the seconds first.
    pub fn parse(text: &str) -> Result<Self> {
        let parser = CronParser::builder().seconds(Seconds::Optional).year(Year::Disallowed).sloppy_ranges(true);
        let pattern = parser.build().parse(text).map(|cron| cron.pattern).map_err(|_| {
            Error::invalid(format!(
                "`{}` is not a cron expression; write minute (0-59), hour (0-23), day (1-31), month (1-12) and weekday (0-7), as in \"30 2 * * mon-fri\"",
                excerpt(text)
            ))
        })?;
        let cron = Self {
            hours: (0..24).filter(|hour| pattern.hour_match(*hour).unwrap_or(false)).collect(),
            minutes: (0..60).filter(|minute| pattern.minute_match(*minute).unwrap_or(false)).collect(),
            seconds: (0..60).filter(|second| pattern.second_match(*second).unwrap_or(false)).collect(),
            pattern,
        };
        // Dates and weekdays pair up in every way within 28 years.
        match NaiveDate::default().iter_days().take(28 * 366).any(|day| cron.fires_on(day)) {
            true => Ok(cron),
            false => Err(Error::invalid(format!("`{text}` names no day that will ever come"))),
        }
    }

    pub fn fires_on(&self, date: NaiveDate) -> bool {
        let weekday = croner::Weekday::from_days_from_sunday(date.weekday().num_days_from_sunday());
        self.pattern.month_match(date.month()).unwrap_or(false)
            && self.pattern.day_match(date.year(), date.month(), date.day(), weekday).unwrap_or(false)
    }

    pub fn times_a_day(&self) -> usize {
        self.hours.len() * self.minutes.len() * self.seconds.len()
    }

    /// The times of day, in rising order, by their index.
    pub fn time(&self, index: usize) -> NaiveTime {
        let (minutes, second) = (index / self.seconds.len(), self.seconds[index % self.seconds.len()]);
        let (hour, minute) = (self.hours[minutes / self.minutes.len()], self.minutes[minutes % self.minutes.len()]);
        NaiveTime::from_hms_opt(hour, minute, second).unwrap_or_default()
    }

    pub fn fires_every_hour(&self) -> bool {
        self.hours.len() == 24
    }

    pub fn in_words(&self) -> String {
        // The library says "and" also where either the day or the weekday will do.
        let described = self.pattern.describe();
        described
            .trim_end_matches('.')
            .replace(", and on ", if self.pattern.to_string().contains('+') { ", and on " } else { ", or on " })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn days_in_june_2024(text: &str) -> Vec<u32> {
        let cron = Cron::parse(text).unwrap();
        (1..=30).filter(|day| cron.fires_on(NaiveDate::from_ymd_opt(2024, 6, *day).unwrap())).collect()
    }

    #[test]
    fn days_follow_the_rules_of_cron() {
        assert_eq!(days_in_june_2024("0 0 */10 * *"), [1, 11, 21]);
        assert_eq!(days_in_june_2024("0 0 5 * mon"), [3, 5, 10, 17, 24]);
        assert_eq!(days_in_june_2024("0 0 */2 * +mon"), [3, 17]);
        assert_eq!(days_in_june_2024("0 0 * * 7"), [2, 9, 16, 23, 30]);
        assert_eq!(days_in_june_2024("0 0 L * *"), [30]);
        assert_eq!(days_in_june_2024("0 0 * * fri#2"), [14]);
        assert!(days_in_june_2024("0 0 * jul *").is_empty());
    }

    #[test]
    fn times_rise_with_their_index() {
        let cron = Cron::parse("0,30 15 6,18 * * *").unwrap();
        let times: Vec<String> = (0..cron.times_a_day()).map(|index| cron.time(index).to_string()).collect();
        assert_eq!(times, ["06:15:00", "06:15:30", "18:15:00", "18:15:30"]);
    }
}
