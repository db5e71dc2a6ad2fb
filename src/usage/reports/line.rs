//! What all reports have in common.

use chrono_tz::Tz;
use schemars::JsonSchema;
use serde::Serialize;

use crate::context::Context;
use crate::model::error::{Error, Result};
use crate::model::listing::Tabular;
use crate::model::moment::Moment;
use crate::model::usage::record::{Observed, Source};
use crate::model::wording::{bytes, number, seconds};
use crate::usage::picture::{Filter, OF_READS, Picture, pictures};

/// How many of the last columns say what a row rests on.
const PROVENANCE: usize = 3;

/// A row of a report.
pub trait Line: Tabular + Serialize + JsonSchema + Clone + Send + Sync + 'static {
    const NAME: &str;
    const TITLE: &str;
    const ABOUT: &str;
    const SOURCES: &[Source] = &OF_READS;
    /// The heading of the column that is also drawn.
    const DRAWN: &str = "";

    fn of(picture: &Picture<'_>) -> Result<Vec<Self>>;

    /// What the report as a whole rests on.
    fn periods(picture: &Picture<'_>) -> Vec<(Source, Moment, Moment)> {
        picture.record.periods_from(picture.since).filter(|(source, ..)| Self::SOURCES.contains(source)).collect()
    }
}

pub struct Report<T> {
    pub lines: Vec<T>,
    pub observed: Observed,
    /// Whether there are several, so that a row must say which it is of.
    pub names_connections: bool,
}

pub fn report<T: Line>(context: &Context, environment: &str, filter: &Filter) -> Result<Report<T>> {
    let all = pictures(context, environment, filter)?;
    match filter.table.as_ref().filter(|_| all.iter().all(|picture| picture.tables().next().is_none())) {
        Some(table) => {
            Err(Error::not_found(format!("no warehouse, job or query log of `{environment}` has the table {table}")))
        }
        None => Report::of(&all),
    }
}

impl<T: Line> Report<T> {
    pub fn of(pictures: &[Picture<'_>]) -> Result<Self> {
        let lines = pictures.iter().map(T::of).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
        Ok(Self {
            lines,
            observed: Observed::of(pictures.iter().flat_map(T::periods)),
            names_connections: pictures.len() > 1,
        })
    }

    /// The places of the columns that people are shown.
    pub fn shown(&self) -> Vec<usize> {
        (0..T::HEADINGS.len() - PROVENANCE)
            .filter(|place| self.names_connections || T::HEADINGS[*place] != "connection")
            .collect()
    }
}

/// A cell as people read it, by what its heading says it is.
pub fn readable(heading: &str, cell: &str, zone: Tz) -> String {
    let figure =
        cell.parse::<f64>().ok().filter(|_| !["table", "column", "index", "name", "user", "hour"].contains(&heading));
    match figure {
        Some(size) if heading.contains("bytes") => {
            format!("{}{}", if size < 0.0 { "-" } else { "" }, bytes(size as i64))
        }
        Some(time) if heading.contains("seconds") => seconds(time),
        Some(amount) => number(amount as i64),
        None if heading.ends_with("_access")
            && let Ok(at) = Moment::parse(cell, zone) =>
        {
            at.in_zone(zone).format("%F %R %Z").to_string()
        }
        None => cell.to_owned(),
    }
}
