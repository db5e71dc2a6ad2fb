//! Charts of columns: queries by day and by hour, and sizes with their projection.

use std::collections::BTreeMap;

use chrono::{Days, NaiveDate};

use crate::model::error::Result;
use crate::model::wording::{bytes, number};
use crate::usage::picture::Picture;
use crate::usage::reports::line::Report;
use crate::usage::reports::times::{Day, Hour};
use crate::usage::reports::volumes::history;

const HEIGHT: f64 = 60.0;
const PITCH: usize = 10;
const DAYS_DRAWN: u64 = 90;
const FEWEST_DAYS: u64 = 14;
const DAYS_PROJECTED: u64 = 30;

pub struct Chart {
    pub title: String,
    pub most: String,
    pub width: usize,
    /// What its two ends stand for.
    pub ends: [String; 2],
    pub columns: Vec<Column>,
}

pub struct Column {
    pub label: String,
    pub x: usize,
    pub y: f64,
    pub height: f64,
    pub is_projected: bool,
}

pub fn of_queries(pictures: &[Picture<'_>]) -> Result<Vec<Chart>> {
    let (mut days, mut hours) = (BTreeMap::new(), BTreeMap::new());
    Report::<Day>::of(pictures)?.lines.into_iter().for_each(|line| *days.entry(line.day).or_default() += line.queries);
    Report::<Hour>::of(pictures)?
        .lines
        .into_iter()
        .for_each(|line| *hours.entry(line.hour).or_default() += line.queries);
    let by_hour = hours.into_iter().map(|(hour, queries)| (format!("{hour:02}:00"), Some(queries), false)).collect();
    Ok([chart("Queries by day", by_day(&days), number), chart("Queries by hour", by_hour, number)]
        .into_iter()
        .flatten()
        .collect())
}

pub fn of_sizes(pictures: &[Picture<'_>]) -> Result<Vec<Chart>> {
    let mut charts = Vec::new();
    for picture in pictures {
        let (sizes, growth) = history(picture)?;
        let ahead = sizes.last_key_value().zip(growth).into_iter().flat_map(|((last, size), growth)| {
            (1..=DAYS_PROJECTED).map(move |days| {
                ((*last + Days::new(days)).to_string(), Some((size + (growth * days as f64) as i64).max(0)), true)
            })
        });
        let title =
            format!("Size in {}{}", picture.connection, if growth.is_some() { ", and its projection" } else { "" });
        charts.extend(chart(&title, by_day(&sizes).into_iter().chain(ahead).collect(), bytes));
    }
    Ok(charts)
}

/// A day that was not observed has no column.
fn by_day(values: &BTreeMap<NaiveDate, i64>) -> Vec<(String, Option<i64>, bool)> {
    let Some((first, last)) = values.keys().next().zip(values.keys().next_back()) else { return Vec::new() };
    let start = (*first).clamp(*last - Days::new(DAYS_DRAWN - 1), *last - Days::new(FEWEST_DAYS - 1));
    start
        .iter_days()
        .take_while(|day| day <= last)
        .map(|day| (day.to_string(), values.get(&day).copied(), false))
        .collect()
}

fn chart(title: &str, values: Vec<(String, Option<i64>, bool)>, spell: fn(i64) -> String) -> Option<Chart> {
    let most = values.iter().filter_map(|(_, value, _)| *value).max()?;
    let columns = values.iter().enumerate().filter_map(|(place, (label, value, is_projected))| {
        let height = ((*value)? as f64 / most.max(1) as f64 * HEIGHT).round().max(1.0);
        Some(Column {
            label: format!("{label}: {}", spell((*value)?)),
            x: place * PITCH,
            y: HEIGHT - height,
            height,
            is_projected: *is_projected,
        })
    });
    Some(Chart {
        title: title.to_owned(),
        most: spell(most),
        width: values.len() * PITCH,
        ends: [values.first()?.0.clone(), values.last()?.0.clone()],
        columns: columns.collect(),
    })
}
