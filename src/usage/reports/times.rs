//! When a table, or the whole warehouse, is read.

use std::collections::BTreeMap;

use chrono::NaiveDate;
use schemars::JsonSchema;
use serde::Serialize;

use super::line::Line;
use crate::model::error::Result;
use crate::model::listing::Tabular;
use crate::model::table::TableName;
use crate::model::usage::record::Observed;
use crate::usage::picture::Picture;

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "UsageOfADay")]
pub struct Day {
    pub day: NaiveDate,
    /// `*` for the whole warehouse.
    pub table: TableName,
    pub connection: String,
    pub queries: i64,
    #[serde(flatten)]
    pub observed: Observed,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "UsageOfAnHour")]
pub struct Hour {
    /// From 0, in the project's time zone.
    pub hour: u32,
    pub table: TableName,
    pub connection: String,
    pub queries: i64,
    #[serde(flatten)]
    pub observed: Observed,
}

impl Line for Day {
    const NAME: &str = "days";
    const TITLE: &str = "By day";
    const ABOUT: &str = "Queries on each day that was observed";
    const DRAWN: &str = "queries";

    fn of(picture: &Picture<'_>) -> Result<Vec<Self>> {
        let (table, zone) = (picture.subject(), picture.context.zone());
        let sources = picture.measure_of(&table).1;
        let observed = picture.observed(&table, sources, picture.since);
        let periods = picture
            .record
            .periods_from(observed.observed_from)
            .filter(|(source, ..)| observed.is_some() && sources.contains(source));
        let watched = periods
            .flat_map(|(_, from, to)| from.date_in(zone).iter_days().take_while(move |day| *day <= to.date_in(zone)));
        let mut days: BTreeMap<NaiveDate, i64> = watched.map(|day| (day, 0)).collect();
        days.extend(picture.days(&table, picture.since)?.into_iter().map(|row| (row.day, row.count.amount)));
        Ok(days
            .into_iter()
            .map(|(day, queries)| Self {
                day,
                table: table.clone(),
                connection: picture.connection.clone(),
                queries,
                observed: observed.clone(),
            })
            .collect())
    }
}

impl Line for Hour {
    const NAME: &str = "hours";
    const TITLE: &str = "By hour";
    const ABOUT: &str = "Queries by the hour of the day";
    const DRAWN: &str = "queries";

    fn of(picture: &Picture<'_>) -> Result<Vec<Self>> {
        let table = picture.subject();
        let (days, observed) = (
            picture.days(&table, picture.since)?,
            picture.observed(&table, picture.measure_of(&table).1, picture.since),
        );
        let line = |hour| {
            let queries = days.iter().filter_map(|day| day.hours.0.get(&hour)).sum();
            Self {
                hour,
                table: table.clone(),
                connection: picture.connection.clone(),
                queries,
                observed: observed.clone(),
            }
        };
        Ok((0..24).filter(|_| observed.is_some()).map(line).collect())
    }
}

impl Tabular for Day {
    const HEADINGS: &[&str] = &["day", "connection", "queries", "source", "observed_from", "observed_to"];

    fn cells(&self) -> Vec<String> {
        self.observed.after([self.day.to_string(), self.connection.clone(), self.queries.to_string()])
    }
}

impl Tabular for Hour {
    const HEADINGS: &[&str] = &["hour", "connection", "queries", "source", "observed_from", "observed_to"];

    fn cells(&self) -> Vec<String> {
        self.observed.after([self.hour.to_string(), self.connection.clone(), self.queries.to_string()])
    }
}
