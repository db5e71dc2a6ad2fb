//! How large tables and indexes are, and how large they will be.

use std::collections::{BTreeMap, HashMap};

use chrono::{Days, NaiveDate};
use schemars::JsonSchema;
use serde::Serialize;

use super::line::Line;
use crate::model::error::Result;
use crate::model::forecast::statistics::median;
use crate::model::listing::{Tabular, cell};
use crate::model::moment::Moment;
use crate::model::table::TableName;
use crate::model::usage::record::{DAY_SECONDS, Observed, Source};
use crate::model::usage::tally::{ALL, Measure};
use crate::usage::picture::Picture;

/// The days before the last measurement whose sizes give the trend: each of a week, and then one of each week.
const SAMPLED: [u64; 20] = [0, 1, 2, 3, 4, 5, 6, 7, 14, 21, 28, 35, 42, 49, 56, 63, 70, 77, 84, 91];
/// Sizes that are closer in time than this say nothing of a day's growth.
const LEAST_DAYS_APART: f64 = 0.9;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Volume {
    pub name: TableName,
    /// Itself, or the table of an index.
    pub table: TableName,
    pub connection: String,
    pub bytes: i64,
    pub rows: Option<i64>,
    /// Since it was first measured.
    pub bytes_grown: i64,
    /// Null until it has been measured a day apart.
    pub bytes_a_day: Option<i64>,
    pub bytes_in_30_days: Option<i64>,
    pub bytes_in_a_year: Option<i64>,
    #[serde(flatten)]
    pub observed: Observed,
}

impl Line for Volume {
    const NAME: &str = "volumes";
    const TITLE: &str = "Volumes";
    const ABOUT: &str = "The sizes of tables and indexes, and where their growth leads";
    const DRAWN: &str = "bytes";

    fn of(picture: &Picture<'_>) -> Result<Vec<Self>> {
        let Some(now) = picture.record.collected_at else { return Ok(Vec::new()) };
        let (today, mut samples) = (now.date_in(picture.context.zone()), HashMap::<_, Vec<_>>::new());
        for (name, at, bytes) in
            picture.ask(|db| db.sizes_on(picture.id, &SAMPLED.map(|days| today - Days::new(days))))?
        {
            samples.entry(name).or_default().push((at, bytes));
        }
        let mut lines = Vec::new();
        for (name, size) in picture.record.sizes.iter().filter(|(name, _)| name.as_str() != ALL) {
            let table = picture.record.inventory.indexes.get(name).map_or(name, |index| &index.table);
            let own = samples.remove(name).unwrap_or_default();
            let bytes_a_day = growth(&own).or_else(|| growth(&[size.first, (now, size.bytes)]));
            let after = |days: f64| bytes_a_day.map(|growth| (size.bytes as f64 + growth * days).max(0.0) as i64);
            lines.extend(picture.is_asked_about(table).then(|| Self {
                name: name.clone(),
                table: table.clone(),
                connection: picture.connection.clone(),
                bytes: size.bytes,
                rows: size.rows,
                bytes_grown: size.bytes - size.first.1,
                bytes_a_day: bytes_a_day.map(|growth| growth.round() as i64),
                bytes_in_30_days: after(30.0),
                bytes_in_a_year: after(365.0),
                observed: Observed::of([(Source::Catalog, size.first.0, now)].into_iter()),
            }));
        }
        lines.sort_by_key(|line| std::cmp::Reverse(line.bytes));
        Ok(lines)
    }

    fn periods(picture: &Picture<'_>) -> Vec<(Source, Moment, Moment)> {
        let whole = picture.record.sizes.get(&ALL.into()).zip(picture.record.collected_at);
        Vec::from_iter(whole.map(|(size, now)| (Source::Catalog, size.first.0, now)))
    }
}

/// The size on each day on which it was measured, and its growth in a day.
pub fn history(picture: &Picture<'_>) -> Result<(BTreeMap<NaiveDate, i64>, Option<f64>)> {
    let days = picture
        .ask(|db| db.usage_days(picture.id, Measure::Bytes, &picture.subject(), picture.day_of(picture.since)))?;
    let recent: Vec<_> = days.iter().rev().take(92).map(|row| (row.count.last_at, row.count.amount)).collect();
    Ok((days.iter().map(|row| (row.day, row.count.amount)).collect(), growth(&recent)))
}

/// The median of the slopes between all pairs, which one purge or one reload does not throw off.
fn growth(sizes: &[(Moment, i64)]) -> Option<f64> {
    let pairs = sizes
        .iter()
        .flat_map(|one| sizes.iter().map(move |other| (other.0.seconds_after(one.0) / DAY_SECONDS, other.1 - one.1)));
    let slopes: Vec<f64> =
        pairs.filter(|(days, _)| *days >= LEAST_DAYS_APART).map(|(days, bytes)| bytes as f64 / days).collect();
    (!slopes.is_empty()).then(|| median(slopes))
}

impl Tabular for Volume {
    const HEADINGS: &[&str] = &[
        "name",
        "table",
        "connection",
        "bytes",
        "rows",
        "bytes_grown",
        "bytes_a_day",
        "bytes_in_30_days",
        "bytes_in_a_year",
        "source",
        "observed_from",
        "observed_to",
    ];

    fn cells(&self) -> Vec<String> {
        self.observed.after([
            self.name.to_string(),
            self.table.to_string(),
            self.connection.clone(),
            self.bytes.to_string(),
            cell(self.rows),
            self.bytes_grown.to_string(),
            cell(self.bytes_a_day),
            cell(self.bytes_in_30_days),
            cell(self.bytes_in_a_year),
        ])
    }
}
