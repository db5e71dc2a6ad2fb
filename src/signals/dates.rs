//! Reads a business date out of a file's path, given only the template that would write it there.

use std::path::{Path, PathBuf};

use chrono::{NaiveDate, TimeDelta};

use crate::files::paths::is_match;

/// They differ in the first and the last letter of whatever a template can make of a date.
const PROBES: [(i32, u32, u32); 4] = [(1987, 3, 9), (2020, 10, 31), (2111, 12, 25), (2034, 5, 10)];

/// A pattern that matches the path of every date. None if the path does not depend on the date.
pub fn pattern_for_any_date(path_for: impl Fn(NaiveDate) -> Option<PathBuf>) -> Option<PathBuf> {
    let paths: Vec<PathBuf> = PROBES
        .into_iter()
        .filter_map(|(year, month, day)| path_for(NaiveDate::from_ymd_opt(year, month, day)?))
        .collect();
    let first = paths.first().filter(|first| paths.iter().any(|other| other != *first))?;
    let part = |index| {
        paths
            .iter()
            .map(move |path| path.iter().nth(index).unwrap_or_default().to_string_lossy().chars().collect())
            .collect()
    };
    Some((0..first.iter().count()).map(|index| common_to(part(index))).collect())
}

/// Of several dates that give this path, such as those of one month, the nearest to today.
pub fn date_of(path: &Path, today: NaiveDate, path_for: impl Fn(NaiveDate) -> Option<PathBuf>) -> Option<NaiveDate> {
    let around = |days: std::ops::Range<i64>| {
        days.flat_map(move |days| [today - TimeDelta::days(days), today + TimeDelta::days(days + 1)])
    };
    let text = path.to_string_lossy();
    let years = text
        .as_bytes()
        .windows(4)
        .filter_map(|digits| str::from_utf8(digits).ok()?.parse().ok())
        .filter(|year| (1970..2100).contains(year));
    // With a margin, for a template that moves the date.
    let in_years =
        years.filter_map(|year| NaiveDate::from_ymd_opt(year - 1, 12, 1)).flat_map(|first| first.iter_days().take(430));
    around(0..35)
        .chain(in_years)
        .chain(around(35..400))
        .find(|date| path_for(*date).is_some_and(|pattern| is_match(&pattern, path)))
}

/// Their common start and end, with a star for the rest.
fn common_to(texts: Vec<Vec<char>>) -> String {
    let first = &texts[0];
    if texts.iter().all(|text| text == first) {
        return first.iter().collect();
    }
    let shortest = texts.iter().map(Vec::len).min().unwrap_or(0);
    let start = (0..shortest).take_while(|at| texts.iter().all(|text| text[*at] == first[*at])).count();
    let end = (1..=shortest - start)
        .take_while(|back| texts.iter().all(|text| text[text.len() - back] == first[first.len() - back]))
        .count();
    first[..start].iter().chain(&['*']).chain(&first[first.len() - end..]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_date_is_found_however_it_is_spelled() {
        let today = NaiveDate::from_ymd_opt(2026, 1, 15).unwrap();
        let cases = [
            ("/in/%F/READY", "/in/*/READY", "2014-05-29"),
            ("/in/%Y/%m/sales_%d_*.csv", "/in/*/*/sales_*_*.csv", "2025-02-03"),
            ("/in/s%d%b%y.ok", "/in/s*.ok", "2025-06-30"),
        ];
        for (format, pattern, date) in cases {
            let path_for = |date: NaiveDate| Some(PathBuf::from(date.format(format).to_string()));
            assert_eq!(pattern_for_any_date(path_for), Some(pattern.into()));
            let path = date.parse::<NaiveDate>().unwrap().format(format).to_string().replace('*', "north");
            assert_eq!(date_of(path.as_ref(), today, path_for).unwrap().to_string(), date);
            assert_eq!(date_of("/in/other".as_ref(), today, path_for), None);
        }
        assert_eq!(pattern_for_any_date(|_| Some("/in/ready".into())), None);
    }
}
