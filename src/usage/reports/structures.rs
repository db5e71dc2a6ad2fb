//! What is only there to make queries fast: indexes and aggregates.

use std::collections::{BTreeSet, HashMap};

use schemars::JsonSchema;
use serde::Serialize;

use super::line::Line;
use crate::model::error::Result;
use crate::model::listing::{Tabular, cell};
use crate::model::moment::Moment;
use crate::model::table::TableName;
use crate::model::usage::record::{Observed, Source};
use crate::model::usage::tally::Measure;
use crate::sql::shape::shape;
use crate::usage::feeding::is_grouped;
use crate::usage::interpreter::Interpreter;
use crate::usage::picture::{Picture, Status};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct IndexUsage {
    pub index: TableName,
    pub table: TableName,
    pub connection: String,
    pub status: Status,
    /// Backroom's own count too, since a load may need it. Null where it was not observed.
    pub scans: Option<i64>,
    /// Since PostgreSQL's counts were last reset, which may be before they were first collected.
    pub scans_since_reset: Option<i64>,
    pub last_access: Option<Moment>,
    pub bytes: Option<i64>,
    /// If so, it does its work without being read.
    pub is_constraint: bool,
    #[serde(flatten)]
    pub observed: Observed,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct AggregateUsage {
    pub table: TableName,
    pub connection: String,
    pub status: Status,
    pub queries: Option<i64>,
    pub last_access: Option<Moment>,
    /// The tables that it is made from, and the most queries that one of them has had.
    pub made_from: Vec<TableName>,
    pub base_queries: Option<i64>,
    pub jobs: Vec<String>,
    pub load_seconds: Option<f64>,
    #[serde(flatten)]
    pub observed: Observed,
}

impl Line for IndexUsage {
    const NAME: &str = "indexes";
    const TITLE: &str = "Indexes";
    const ABOUT: &str = "How often each index is scanned, which only PostgreSQL counts";
    const SOURCES: &[Source] = &[Source::Statistics];
    const DRAWN: &str = "scans";

    fn of(picture: &Picture<'_>) -> Result<Vec<Self>> {
        let mut counters = HashMap::<_, i64>::new();
        for (name, scans) in picture.record.counters.iter().flat_map(|counters| counters.scans.values()) {
            *counters.entry(name).or_default() += scans;
        }
        let own = picture.record.inventory.indexes.iter().filter(|(_, index)| picture.is_asked_about(&index.table));
        let lines = own.map(|(name, index)| {
            let (count, observed) =
                (picture.total(Measure::Scans, name), picture.observed(name, Self::SOURCES, picture.since));
            let is_watched = picture.observed(name, Self::SOURCES, picture.lately).observed_days > 0.0;
            Self {
                index: name.clone(),
                table: index.table.clone(),
                connection: picture.connection.clone(),
                status: match count.filter(|count| Some(count.last_at) >= picture.lately) {
                    Some(_) => Status::Used,
                    None if is_watched => Status::Dormant,
                    None => Status::Unknown,
                },
                scans: count.map(|count| count.amount).or(is_watched.then_some(0)),
                scans_since_reset: counters.get(name).copied(),
                last_access: count.map(|count| count.last_at),
                bytes: picture.record.sizes.get(name).map(|size| size.bytes),
                is_constraint: index.is_constraint,
                observed,
            }
        });
        Ok(lines.collect())
    }
}

impl Line for AggregateUsage {
    const NAME: &str = "aggregates";
    const TITLE: &str = "Aggregates";
    const ABOUT: &str =
        "Tables and materialized views that are made with `group by`, beside the tables that they sum up";
    const DRAWN: &str = "queries";

    fn of(picture: &Picture<'_>) -> Result<Vec<Self>> {
        let (inventory, mut lines) = (&picture.record.inventory, Vec::new());
        let mut interpreter = Interpreter::new(inventory);
        let queries = |table: &TableName| {
            let counted = picture.total(picture.measure_of(table).0, table).map(|count| count.amount);
            counted.or((picture.status(table) != Status::Unknown).then_some(0))
        };
        for table in picture.tables().filter(|table| !picture.is_view(table)) {
            let writing = picture.writers(table).into_iter().map(|job| &picture.feeds[job]);
            let feeds: Vec<_> = writing.filter(|feed| feed.summed.contains(table)).collect();
            let definition = inventory
                .tables
                .get(table)
                .and_then(|listed| listed.definition.as_ref())
                .filter(|sql| is_grouped(&shape(sql)));
            if feeds.is_empty() && definition.is_none() {
                continue;
            }
            let (defined, jobs, (measure, sources)) =
                (definition.map(|sql| interpreter.meaning(sql)), picture.writers(table), picture.measure_of(table));
            let inputs = feeds
                .iter()
                .map(|feed| &feed.inputs)
                .chain(defined.iter().map(|meaning| &meaning.reads))
                .flat_map(|reads| reads.keys());
            let made_from: BTreeSet<&TableName> = inputs.filter(|input| *input != table).collect();
            lines.push(Self {
                table: table.clone(),
                connection: picture.connection.clone(),
                status: picture.status(table),
                queries: queries(table),
                last_access: picture.total(measure, table).map(|count| count.last_at),
                base_queries: made_from.iter().filter_map(|base| queries(base)).max(),
                made_from: made_from.into_iter().cloned().collect(),
                load_seconds: picture.workload(&jobs)?.seconds_a_run,
                jobs: jobs.into_iter().cloned().collect(),
                observed: picture.observed(table, sources, picture.since),
            });
        }
        Ok(lines)
    }
}

impl Tabular for IndexUsage {
    const HEADINGS: &[&str] = &[
        "index",
        "table",
        "connection",
        "status",
        "scans",
        "last_access",
        "bytes",
        "constraint",
        "source",
        "observed_from",
        "observed_to",
    ];

    fn cells(&self) -> Vec<String> {
        self.observed.after([
            self.index.to_string(),
            self.table.to_string(),
            self.connection.clone(),
            self.status.to_string(),
            cell(self.scans),
            cell(self.last_access),
            cell(self.bytes),
            cell(self.is_constraint.then_some("yes")),
        ])
    }
}

impl Tabular for AggregateUsage {
    const HEADINGS: &[&str] = &[
        "table",
        "connection",
        "status",
        "queries",
        "last_access",
        "made_from",
        "base_queries",
        "load_seconds",
        "source",
        "observed_from",
        "observed_to",
    ];

    fn cells(&self) -> Vec<String> {
        self.observed.after([
            self.table.to_string(),
            self.connection.clone(),
            self.status.to_string(),
            cell(self.queries),
            cell(self.last_access),
            self.made_from.iter().map(TableName::as_str).collect::<Vec<_>>().join(", "),
            cell(self.base_queries),
            cell(self.load_seconds),
        ])
    }
}
