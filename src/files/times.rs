//! Reads dates and times from text. Without a `format`, only those that start with the year.

use chrono::format::{Parsed, StrftimeItems};
use chrono::{Datelike, NaiveDate, NaiveDateTime, NaiveTime, Timelike};

use crate::model::column::ColumnType;

/// On failure, each gives the end of a sentence that starts with the value.
pub fn date(text: &str, format: Option<&str>) -> Result<NaiveDate, String> {
    match read(text, format, ColumnType::Date)? {
        (time, None) if time.time() == NaiveTime::MIN => Ok(time.date()),
        _ => Err("has a time of day, which a date would lose; read it as a timestamp".into()),
    }
}

/// Microseconds since 1970.
pub fn timestamp(text: &str, format: Option<&str>, kind: ColumnType) -> Result<i64, String> {
    let (time, offset) = read(text, format, kind)?;
    if time.nanosecond() % 1000 != 0 {
        return Err("is finer than the microseconds that a timestamp keeps".into());
    }
    match (kind, offset) {
        (ColumnType::Timestamptz, None) => Err("has no offset from UTC; read it as a timestamp".into()),
        (ColumnType::Timestamp, Some(_)) => {
            Err("has an offset from UTC, which a timestamp would lose; read it as a timestamptz".into())
        }
        _ => Ok(time.and_utc().timestamp_micros() - i64::from(offset.unwrap_or(0)) * 1_000_000),
    }
}

/// The time as written, and its offset in seconds if it has one.
pub fn read(text: &str, format: Option<&str>, kind: ColumnType) -> Result<(NaiveDateTime, Option<i32>), String> {
    match format {
        Some(format) => by_format(text, format).ok_or_else(|| format!("is not a valid {kind} in the format \"{format}\"")),
        None => year_first(text).ok_or_else(|| {
            format!("is not a valid {kind} that starts with the year, such as 2024-05-29; for another way to write it, give the column a `format`")
        }),
    }
}

fn by_format(text: &str, format: &str) -> Option<(NaiveDateTime, Option<i32>)> {
    let mut parsed = Parsed::new();
    chrono::format::parse(&mut parsed, text, StrftimeItems::new(format)).ok()?;
    let time = match parsed.hour_mod_12().or(parsed.timestamp().map(|_| 0)) {
        Some(_) => parsed.to_naive_datetime_with_offset(parsed.offset().unwrap_or(0)).ok()?,
        None => parsed.to_naive_date().ok()?.into(),
    };
    // `%Y` would take the 24 of 29/05/24 for the year 24.
    let year_is_whole =
        (1000..=9999).contains(&time.year()) || (time.year() > 0 && text.contains(&format!("{:04}", time.year())));
    year_is_whole.then_some((time, parsed.offset()))
}

fn year_first(text: &str) -> Option<(NaiveDateTime, Option<i32>)> {
    let (date, time) = text.split_once([' ', 'T']).unwrap_or((text, ""));
    let mut parts = date.split(['-', '/', '.']);
    let year = parts.next().filter(|year| year.len() == 4)?.parse().ok().filter(|year| *year > 0)?;
    let date = NaiveDate::from_ymd_opt(year, parts.next()?.parse().ok()?, parts.next()?.parse().ok()?)?;
    if parts.next().is_some() {
        return None;
    }
    if time.is_empty() {
        return Some((date.into(), None));
    }
    let (clock, zone) = time.split_at(time.find(['Z', 'z', '+', '-', 'U']).unwrap_or(time.len()));
    let offset = match zone {
        "" => None,
        "Z" | "z" | "UTC" => Some(0),
        _ => {
            let mut parsed = Parsed::new();
            chrono::format::parse(&mut parsed, zone, StrftimeItems::new("%#z")).ok()?;
            parsed.offset()
        }
    };
    Some((date.and_time(clock.trim().parse().ok()?), offset))
}
