//! Reads dates and times from text. Without a `format`, only those that can be read in just one way.

use std::ops::RangeInclusive;

use chrono::format::{Parsed, StrftimeItems};
use chrono::{Datelike, Month, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Timelike};

use crate::model::column::ColumnType;
use crate::model::layout::SERIAL;

/// As in POSIX.
const USUAL_CENTURY_WINDOW: i32 = 1969;

/// DB2's, SAP's and SAS's ways, each with the lengths that it may have.
const PECULIAR: [(RangeInclusive<usize>, &str); 3] =
    [(19..=32, "%Y-%m-%d-%H.%M.%S%.f"), (14..=14, "%Y%m%d%H%M%S"), (9..=9, "%d%b%Y")];

/// A column's `format`, and its source's `century_window`.
pub type Notation<'a> = (Option<&'a str>, Option<i32>);

/// On failure, each gives the end of a sentence that starts with the value.
pub fn date(text: &str, notation: Notation<'_>) -> Result<NaiveDate, String> {
    match read(text, notation, ColumnType::Date)? {
        (time, None) if time.time() == NaiveTime::MIN => Ok(time.date()),
        _ => Err("has a time of day, which a date would lose; read it as a timestamp".into()),
    }
}

/// Microseconds since 1970.
pub fn timestamp(text: &str, notation: Notation<'_>, kind: ColumnType) -> Result<i64, String> {
    let (time, offset) = read(text, notation, kind)?;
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
pub fn read(
    text: &str,
    (format, window): Notation<'_>,
    kind: ColumnType,
) -> Result<(NaiveDateTime, Option<i32>), String> {
    let wrong = |format: &str| format!("is not a valid {kind} in the format \"{format}\"");
    let unknown = || {
        let advice = match text.parse::<f64>() {
            Ok(61.0..100_000.0) => {
                format!("if it is a spreadsheet's count of days, give the column `format = \"{SERIAL}\"`")
            }
            _ => "for another way to write it, give the column a `format`".to_owned(),
        };
        let clock = if kind == ColumnType::Date { "" } else { " 14:30:00" };
        format!("is not a valid {kind} such as 2024-05-29{clock}; {advice}")
    };
    match format {
        Some(SERIAL) => from_serial(text).map(|time| (time, None)).ok_or_else(|| wrong(SERIAL)),
        // A packed field has room for one more digit than a date needs.
        Some(format) => by_format(text, format, window)
            .or_else(|| by_format(text.strip_prefix('0').filter(|rest| rest.len() % 2 == 0)?, format, window))
            .ok_or_else(|| wrong(format)),
        None if let Some(time) = PECULIAR
            .iter()
            .filter(|(lengths, _)| lengths.contains(&text.len()))
            .find_map(|(_, format)| by_format(text, format, None)) =>
        {
            Ok(time)
        }
        None => {
            let (day, clock) = split_off_the_clock(text);
            let (day, (time, offset)) = day_of(day)?.zip(clock_of(clock)).ok_or_else(unknown)?;
            Ok((day.and_time(time), offset))
        }
    }
}

/// The day and month, in either order, of a date that starts with both as numbers.
pub fn leading_day_and_month(text: &str) -> Option<(u8, u8)> {
    let mut parts = text.trim().split(['-', '/', '.', ' ']).map(|part| part.parse().ok());
    Some((parts.next()??, parts.next()??))
}

/// None unless the numbers show which is which.
pub fn has_the_day_first(text: &str) -> Option<bool> {
    let (first, second) = leading_day_and_month(text)?;
    (first.max(second) > 12).then_some(first > 12)
}

/// Days since the end of 1899. Spreadsheets disagree about those before March 1900.
fn from_serial(text: &str) -> Option<NaiveDateTime> {
    let days = text.replace(',', ".").parse::<f64>().ok().filter(|days| (61.0..2_958_466.0).contains(days))?;
    // So few places cannot hold a time to the millisecond.
    let step = if text.len() < 15 { 1000.0 } else { 1.0 };
    let since = TimeDelta::milliseconds(((days * 86_400_000.0 / step).round() * step) as i64);
    NaiveDateTime::from(NaiveDate::from_ymd_opt(1899, 12, 30)?).checked_add_signed(since)
}

fn by_format(text: &str, format: &str, window: Option<i32>) -> Option<(NaiveDateTime, Option<i32>)> {
    let mut parsed = Parsed::new();
    chrono::format::parse(&mut parsed, text, StrftimeItems::new(format)).ok()?;
    if let (Some(digits), None) = (parsed.year_mod_100(), parsed.year().or(parsed.year_div_100())) {
        let first = window.unwrap_or(USUAL_CENTURY_WINDOW);
        parsed.set_year((first + (digits - first).rem_euclid(100)).into()).ok()?;
    }
    let time = match parsed.hour_mod_12().or(parsed.timestamp().map(|_| 0)) {
        Some(_) => parsed.to_naive_datetime_with_offset(parsed.offset().unwrap_or(0)).ok()?,
        None => parsed.to_naive_date().ok()?.into(),
    };
    // `%Y` would take the 24 of 29/05/24 for the year 24.
    let year_is_whole =
        (1000..=9999).contains(&time.year()) || (time.year() > 0 && text.contains(&format!("{:04}", time.year())));
    year_is_whole.then_some((time, parsed.offset()))
}

fn split_off_the_clock(text: &str) -> (&str, &str) {
    let gap = text.find(':').and_then(|colon| text[..colon].rfind([' ', 'T']));
    gap.map_or((text, ""), |gap| (text[..gap].trim_end_matches([' ', ',']), &text[gap + 1..]))
}

/// An error for one that has two meanings.
fn day_of(text: &str) -> Result<Option<NaiveDate>, String> {
    let mut parts = text.split(['-', '/', '.', ' ', ',']).filter(|part| !part.is_empty());
    let [first, second, third] = match [(); 4].map(|()| parts.next()) {
        [Some(first), Some(second), Some(third), None] => [first, second, third],
        [Some(digits), None, ..] if digits.len() == 8 && digits.is_ascii() && ("19".."22").contains(&&digits[..2]) => {
            [&digits[..4], &digits[4..6], &digits[6..]]
        }
        _ => return Ok(None),
    };
    let on = |year: &str, month: &str, day: &str| {
        let month = month.parse().ok().or_else(|| Some(month.parse::<Month>().ok()?.number_from_month()))?;
        NaiveDate::from_ymd_opt(year.parse().ok().filter(|year| *year > 0)?, month, day.parse().ok()?)
    };
    if first.len() == 4 && !first.starts_with(char::is_alphabetic) {
        return Ok(on(first, second, third).filter(|_| text.starts_with(first)));
    }
    let mark = text.chars().find(|c| !c.is_alphanumeric()).unwrap_or('/');
    let format = |parts: [&str; 3]| format!("`format = \"{}\"`", parts.join(&mark.to_string()));
    match (third.len(), on(third, second, first), on(third, first, second)) {
        (4, Some(one), Some(other)) if one != other => Err(format!(
            "may have the day or the month first; give the column {} or {}",
            format(["%d", "%m", "%Y"]),
            format(["%m", "%d", "%Y"])
        )),
        (4, one, other) => Ok(one.or(other)),
        (2, one, other) if one.or(other).is_some() => {
            let month = if second.starts_with(char::is_alphabetic) { "%b" } else { "%m" };
            let order = if one.is_some() { ["%d", month, "%y"] } else { ["%m", "%d", "%y"] };
            Err(format!(
                "has no year of four digits; give the column a format such as {}, and the source a `century_window`",
                format(order)
            ))
        }
        _ => Ok(None),
    }
}

fn clock_of(text: &str) -> Option<(NaiveTime, Option<i32>)> {
    if text.is_empty() {
        return Some((NaiveTime::MIN, None));
    }
    let (clock, zone) = text.split_at(text.find(['Z', 'z', '+', '-', 'U']).unwrap_or(text.len()));
    let offset = match zone {
        "" => None,
        "Z" | "z" | "UTC" => Some(0),
        _ => {
            let mut parsed = Parsed::new();
            chrono::format::parse(&mut parsed, zone, StrftimeItems::new("%#z")).ok()?;
            parsed.offset()
        }
    };
    let of_twelve_hours = || {
        ["%I:%M:%S%.f %p", "%I:%M %p"].iter().find_map(|format| NaiveTime::parse_from_str(clock.trim(), format).ok())
    };
    Some((clock.trim().parse().ok().or_else(of_twelve_hours)?, offset))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_has_one_meaning_and_names_the_setting_for_the_rest() {
        let shown = |text: &str, notation| {
            read(text, notation, ColumnType::Timestamp).map_or_else(|why| why, |(time, _)| time.to_string())
        };
        for text in [
            "2024/5/29",
            "29/05/2024",
            "5/29/2024",
            "29.05.2024",
            "29-May-2024",
            "May 29, 2024",
            "20240529",
            "29MAY2024",
            "20240529000000",
            "2024-05-29-00.00.00.000000",
            "5/29/2024 12:00 AM",
        ] {
            assert_eq!(shown(text, (None, None)), "2024-05-29 00:00:00", "{text}");
        }
        for (text, notation, expected) in [
            ("03/04/2025", (None, None), "`format = \"%d/%m/%Y\"` or `format = \"%m/%d/%Y\"`"),
            ("29-May-24", (None, None), "%d-%b-%y"),
            ("45441", (None, None), "\"excel\""),
            ("45441.60417", (Some(SERIAL), None), "2024-05-29 14:30:00"),
            ("490101", (Some("%y%m%d"), Some(1950)), "2049-01-01"),
            ("0490101", (Some("%y%m%d"), Some(1950)), "2049-01-01"),
            ("50001", (Some("%y%j"), Some(1950)), "1950-01-01"),
            ("2024-02-30", (None, None), "is not a valid"),
        ] {
            assert!(shown(text, notation).contains(expected), "{text}: {}", shown(text, notation));
        }
    }
}
