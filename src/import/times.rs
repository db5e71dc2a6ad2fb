//! Reads a schedule as people write it in a spreadsheet: "Mon-Fri 6:30 am", "monthly, 1st, 02:00", or cron.

use std::collections::BTreeSet;

use chrono::{NaiveTime, Timelike, Weekday};

use crate::model::cron::Cron;
use crate::model::error::{Error, Result};
use crate::model::wording::excerpt;

const FILLERS: [&str; 15] = [
    "at", "on", "and", "of", "the", "each", "every", "day", "days", "daily", "nightly", "night", "everyday", "o'clock",
    "month",
];

#[derive(Default)]
struct Reading {
    times: BTreeSet<NaiveTime>,
    /// Minutes and hours, for "hourly" and "every 15 minutes".
    interval: Option<String>,
    weekdays: Vec<String>,
    days: Vec<String>,
    is_weekly: bool,
    is_monthly: bool,
    /// The weekdays are those on which it does not run.
    is_inverted: bool,
}

/// None for a job that has no time of its own.
pub fn cron_of(written: &str) -> Result<Option<String>> {
    let text = written.trim().to_lowercase();
    if ["", "-", "n/a", "none", "manual", "manually", "ad hoc", "adhoc", "on demand", "daily", "nightly"]
        .contains(&text.as_str())
    {
        return Ok(None);
    }
    // Quartz, whose mark the `?` is, counts weekdays from 1 for Sunday.
    let is_quartz = text.contains('?')
        && text.split_whitespace().nth(5).is_some_and(|weekday| weekday.contains(|c: char| c.is_ascii_digit()));
    if Cron::parse(&text).is_ok() && !is_quartz {
        return Ok(Some(text));
    }
    let (reading, shown) = (read(&text), excerpt(written.trim()));
    if reading.as_ref().is_some_and(|reading| reading.times.is_empty() && reading.interval.is_none()) {
        return Err(Error::invalid(format!("`{shown}` has no time of day")));
    }
    let cron = reading.and_then(Reading::into_cron).filter(|cron| Cron::parse(cron).is_ok());
    cron.map(Some).ok_or_else(|| {
        Error::invalid(format!(
            "`{shown}` is not understood; write it as \"Mon-Fri 02:30\", \"monthly 1st 06:00\" or cron"
        ))
    })
}

fn read(text: &str) -> Option<Reading> {
    let joined = [
        ("a.m.", "am"),
        ("p.m.", "pm"),
        (" am", "am"),
        (" pm", "pm"),
        ("–", "-"),
        (" - ", "-"),
        (" to ", "-"),
        (" through ", "-"),
        ("m/w/f", "mon wed fri"),
        ("m-f", "mon-fri"),
    ];
    let text = joined
        .into_iter()
        .fold(text.replace(char::is_whitespace, " "), |text, (spelled, plain)| text.replace(spelled, plain));
    let mut words = text.split([' ', ',', ';', '/', '&', '(', ')']).filter(|word| !word.is_empty()).peekable();
    let mut reading = Reading::default();
    while let Some(word) = words.next() {
        let unit = words.peek().copied().unwrap_or_default();
        match (word, word.parse::<u32>()) {
            (_, Ok(step)) if unit.starts_with("min") && 60_u32.is_multiple_of(step) => {
                reading.interval =
                    words.next().map(|_| format!("{} *", if step == 60 { "0".into() } else { format!("*/{step}") }))
            }
            (_, Ok(step)) if unit.starts_with("hour") && 24_u32.is_multiple_of(step) => {
                reading.interval = words.next().map(|_| format!("0 */{step}"))
            }
            ("hourly" | "hour", _) => reading.interval = Some("0 *".into()),
            ("weekly" | "week", _) => reading.is_weekly = true,
            ("monthly", _) => reading.is_monthly = true,
            ("business" | "working", _) if !reading.days.is_empty() => return None,
            ("except", _) if reading.weekdays.is_empty() => reading.is_inverted = true,
            (_, Ok(day)) if reading.is_monthly && word.len() <= 2 => reading.days.push(day.to_string()),
            ("weekdays" | "weekday" | "business" | "working", _) => reading.weekdays.push("mon-fri".into()),
            ("weekends" | "weekend", _) => reading.weekdays.push("sat,sun".into()),
            ("first", _) => reading.days.push("1".into()),
            ("last", _) => reading.days.push("L".into()),
            _ if FILLERS.contains(&word) => {}
            _ if let Some(day) = ordinal(word) => reading.days.push(day.to_string()),
            _ if let Some(days) = weekdays(word) => reading.weekdays.push(days),
            _ => _ = reading.times.insert(time(word)?),
        }
    }
    Some(reading)
}

fn ordinal(word: &str) -> Option<u32> {
    ["st", "nd", "rd", "th"].into_iter().find_map(|ending| word.strip_suffix(ending)?.parse().ok())
}

fn weekdays(word: &str) -> Option<String> {
    let day = |word: &str| {
        word.parse::<Weekday>()
            .or_else(|_| word.trim_end_matches('s').parse())
            .ok()
            .or_else(|| (word == "thurs").then_some(Weekday::Thu))
    };
    let (first, last) = word.split_once('-').unwrap_or((word, word));
    let (first, last) = (day(first)?, day(last)?);
    let range = std::iter::successors(Some(first), |day| (*day != last).then(|| day.succ()));
    let names: Vec<String> = range.map(|day| day.to_string().to_lowercase()).collect();
    Some(if names.len() == 5 && first == Weekday::Mon { "mon-fri".into() } else { names.join(",") })
}

/// A bare number is no time: it might be a day of the month.
fn time(word: &str) -> Option<NaiveTime> {
    let word = word.replace("midnight", "00:00").replace("noon", "12:00");
    let (clock, half) = word.split_at(word.find(['a', 'p']).unwrap_or(word.len()));
    // With two digits after it, a point is a colon. Otherwise it may be a spreadsheet's fraction of a day.
    let clock = if clock.split_once('.').is_some_and(|(hour, rest)| rest.len() == 2 && hour != "0") {
        clock.replace('.', ":")
    } else {
        clock.to_owned()
    };
    let clock = if clock.contains(':') || half.is_empty() { clock } else { format!("{clock}:00") };
    let formats = if half.is_empty() {
        ["%H:%M", if clock.len() == 4 { "%H%M" } else { "%H:%M:%S" }]
    } else {
        ["%I:%M%P", "%I:%M:%S%P"]
    };
    formats.into_iter().find_map(|format| NaiveTime::parse_from_str(&format!("{clock}{half}"), format).ok())
}

impl Reading {
    fn into_cron(mut self) -> Option<String> {
        if self.is_inverted {
            let spared = self.weekdays.join(",").replace("mon-fri", "mon,tue,wed,thu,fri");
            let others =
                ["mon", "tue", "wed", "thu", "fri", "sat", "sun"].into_iter().filter(|day| !spared.contains(day));
            self.weekdays =
                Some(others.map(str::to_owned).collect()).filter(|_| self.days.is_empty() && !spared.is_empty())?;
        }
        let lacks_its_day = (self.is_weekly && self.weekdays.is_empty()) || (self.is_monthly && self.days.is_empty());
        let or_any = |names: &[String]| if names.is_empty() { "*".to_owned() } else { names.join(",") };
        let days = match (&self.days[..], &self.weekdays[..]) {
            _ if lacks_its_day => return None,
            ([], _) | (_, []) => format!("{} * {}", or_any(&self.days), or_any(&self.weekdays)),
            ([nth], [weekday]) if weekday.len() == 3 => format!("* * {weekday}#{nth}"),
            _ => return None,
        };
        let time = match (self.interval, self.times.is_empty()) {
            (Some(interval), true) => interval,
            (Some(interval), false) if interval == "0 *" && self.times.iter().all(|time| time.hour() == 0) => {
                times_of_day(&self.times)?.strip_suffix('0')?.to_owned() + "*"
            }
            (None, false) => times_of_day(&self.times)?,
            _ => return None,
        };
        Some(format!("{time} {days}"))
    }
}

/// Cron can only say every pairing of some hours with some minutes.
fn times_of_day(times: &BTreeSet<NaiveTime>) -> Option<String> {
    let parts = [NaiveTime::second, NaiveTime::minute, NaiveTime::hour]
        .map(|part| times.iter().map(part).collect::<BTreeSet<u32>>());
    let is_exact = parts.iter().map(BTreeSet::len).product::<usize>() == times.len();
    let fields = parts.map(|values| values.iter().map(u32::to_string).collect::<Vec<_>>().join(","));
    is_exact.then(|| fields[usize::from(fields[0] == "0")..].join(" "))
}

#[cfg(test)]
mod tests {
    use super::cron_of;

    #[test]
    fn schedules_are_read_as_people_write_them() {
        let cases = [
            ("02:00", "0 2 * * *"),
            ("2:30:00 AM", "30 2 * * *"),
            ("Daily at 12 p.m.", "0 12 * * *"),
            ("Mon – Fri 6.15pm", "15 18 * * mon-fri"),
            ("Fri-Sun midnight", "0 0 * * fri,sat,sun"),
            ("weekly, Tuesdays, 06:00 and 18:00", "0 6,18 * * tue"),
            ("Monthly 1st 05:00", "0 5 1 * *"),
            ("last day of the month 23:00", "0 23 L * *"),
            ("first Monday 07:00", "0 7 * * mon#1"),
            ("last Friday 07:00", "0 7 * * fri#L"),
            ("every 15 minutes weekdays", "*/15 * * * mon-fri"),
            ("hourly", "0 * * * *"),
            ("Hourly 00:15", "15 * * * *"),
            ("Weekly (Mon) 0600", "0 6 * * mon"),
            ("M/W/F 06:00", "0 6 * * mon,wed,fri"),
            ("daily except Sunday 06:00", "0 6 * * mon,tue,wed,thu,fri,sat"),
            ("Monthly 1 3:00", "0 3 1 * *"),
            ("0 4 * * SUN", "0 4 * * sun"),
        ];
        for (written, cron) in cases {
            assert_eq!(cron_of(written).unwrap().as_deref(), Some(cron), "{written}");
        }
    }

    #[test]
    fn what_is_unclear_is_not_guessed() {
        let unclear = [
            "weekly 02:00",
            "monthly 02:00",
            "25:00",
            "6",
            "0.25",
            "0 0 6 ? * 2-6",
            "06:00, 18:30",
            "every 7 minutes",
            "last working day 18:00",
        ];
        for written in unclear {
            assert!(cron_of(written).is_err(), "{written}");
        }
    }
}
