//! The tables and the columns that were observed, and that nobody and nothing needs.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::line::Line;
use crate::model::error::Result;
use crate::model::listing::{Tabular, cell};
use crate::model::moment::Moment;
use crate::model::table::TableName;
use crate::model::usage::record::{Observed, Source};
use crate::model::usage::tally::{ALL, Measure};
use crate::usage::picture::{Picture, Status};

/// Loads keep these for themselves.
const OWN_COLUMNS: [&str; 5] = ["batch_id", "updated_batch_id", "valid_from", "valid_to", "is_current"];

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct DormantTable {
    pub table: TableName,
    pub connection: String,
    /// Null if it has never been seen to be read.
    pub last_access: Option<Moment>,
    pub bytes: Option<i64>,
    /// Those that write it, and how long they take together.
    pub jobs: Vec<String>,
    pub load_seconds: Option<f64>,
    #[serde(flatten)]
    pub observed: Observed,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct DormantColumn {
    pub table: TableName,
    pub column: String,
    pub connection: String,
    pub last_access: Option<Moment>,
    #[serde(flatten)]
    pub observed: Observed,
}

impl Line for DormantTable {
    const NAME: &str = "dormant";
    const TITLE: &str = "Dormant tables";
    const ABOUT: &str = "Observed, not read, and feeding nothing that is";
    const DRAWN: &str = "bytes";

    fn of(picture: &Picture<'_>) -> Result<Vec<Self>> {
        let line = |table: &TableName| {
            let jobs = picture.writers(table);
            Ok(Self {
                table: table.clone(),
                connection: picture.connection.clone(),
                last_access: [Measure::Queries, Measure::Scans]
                    .into_iter()
                    .filter_map(|measure| picture.total(measure, table))
                    .map(|count| count.last_at)
                    .max(),
                bytes: picture.record.sizes.get(table).map(|size| size.bytes),
                load_seconds: picture.workload(&jobs)?.seconds_a_run,
                jobs: jobs.into_iter().cloned().collect(),
                observed: picture.observed_lately(table),
            })
        };
        picture
            .tables()
            .filter(|table| picture.status(table) == Status::Dormant && !picture.is_view(table))
            .map(line)
            .collect()
    }

    fn periods(picture: &Picture<'_>) -> Vec<(Source, Moment, Moment)> {
        picture.record.periods_from(picture.lately).collect()
    }
}

impl Line for DormantColumn {
    const NAME: &str = "columns";
    const TITLE: &str = "Dormant columns";
    const ABOUT: &str = "In tables that are read: the columns that no query and no job uses";
    const SOURCES: &[Source] = &[Source::QueryLog];

    fn of(picture: &Picture<'_>) -> Result<Vec<Self>> {
        let mut lines = Vec::new();
        for (table, listed) in picture
            .record
            .inventory
            .tables
            .iter()
            .filter(|(table, listed)| !listed.is_view && picture.is_asked_about(table))
        {
            let has_lately =
                |measure| picture.total(measure, table).is_some_and(|count| Some(count.last_at) >= picture.lately);
            if !has_lately(Measure::Queries) || has_lately(Measure::Mentions) {
                continue;
            }
            let (readers, needed) = (picture.readers(table, None)?, needed_by_jobs(picture, table));
            let last_read =
                |column: &str| readers.iter().filter_map(|reader| reader.columns.0.get(column)).max().copied();
            let is_used = |column: &str| {
                last_read(column).is_some_and(|at| Some(at) >= picture.lately) || needed.contains(column)
            };
            let unused = listed
                .columns
                .iter()
                .filter(|column| !is_used(ALL) && !is_used(column) && !listed.primary_key.contains(column));
            lines.extend(unused.map(|column| Self {
                table: table.clone(),
                column: column.clone(),
                connection: picture.connection.clone(),
                last_access: last_read(column),
                observed: picture.observed(table, Self::SOURCES, picture.lately),
            }));
        }
        Ok(lines)
    }

    fn periods(picture: &Picture<'_>) -> Vec<(Source, Moment, Moment)> {
        picture.record.periods_from(picture.lately).filter(|(source, ..)| *source == Source::QueryLog).collect()
    }
}

fn needed_by_jobs(picture: &Picture<'_>, table: &TableName) -> BTreeSet<String> {
    let project = &picture.project;
    let read = picture.takers(table).filter_map(|(_, feed)| feed.inputs.get(table)).flatten().cloned();
    let targets =
        picture.writers(table).into_iter().filter_map(|job| project.jobs.items.get(job)).flat_map(|job| job.tables());
    let keys =
        targets.filter(|target| target.table().may_be(table) || target.table.contains("{{")).flat_map(|target| {
            let own = target.own_columns.names().map(str::to_owned);
            target
                .key
                .iter()
                .chain(&target.member)
                .map(ToString::to_string)
                .chain([target.surrogate().to_string()])
                .chain(own)
        });
    let purged_by = project.policy_of(table).and_then(|(_, policy)| policy.date_column.clone());
    read.chain(keys).chain(purged_by).chain(OWN_COLUMNS.map(str::to_owned)).collect()
}

impl Tabular for DormantTable {
    const HEADINGS: &[&str] = &[
        "table",
        "connection",
        "last_access",
        "bytes",
        "jobs",
        "load_seconds",
        "source",
        "observed_from",
        "observed_to",
    ];

    fn cells(&self) -> Vec<String> {
        self.observed.after([
            self.table.to_string(),
            self.connection.clone(),
            cell(self.last_access),
            cell(self.bytes),
            self.jobs.join(", "),
            cell(self.load_seconds),
        ])
    }
}

impl Tabular for DormantColumn {
    const HEADINGS: &[&str] =
        &["table", "column", "connection", "last_access", "source", "observed_from", "observed_to"];

    fn cells(&self) -> Vec<String> {
        self.observed.after([
            self.table.to_string(),
            self.column.clone(),
            self.connection.clone(),
            cell(self.last_access),
        ])
    }
}
