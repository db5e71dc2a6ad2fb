//! How each table of a warehouse stands: read, feeding one that is, dormant, or unknown. Every report starts from this.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Datelike, NaiveDate};
use schemars::JsonSchema;
use serde::Deserialize;

use super::feeding::{Feed, feeds};
use crate::context::Context;
use crate::model::connection::DEFAULT_CONNECTION;
use crate::model::error::{Error, Result};
use crate::model::moment::Moment;
use crate::model::table::TableName;
use crate::model::template::is_template;
use crate::model::usage::inventory::Finder;
use crate::model::usage::record::{Observed, Record, Source};
use crate::model::usage::tally::{ALL, Count, Measure};
use crate::model::words::words;
use crate::project::contents::Project;
use crate::repository::db::Db;
use crate::repository::usage::reading::{DayRow, ReaderRow, WarehouseId};

pub const OF_READS: [Source; 2] = [Source::QueryLog, Source::Statistics];

words! {
    #[schemars(rename = "UsageStatus")]
    pub enum Status {
        Used,
        /// Nobody reads it, but a job makes something of it that is not dormant.
        Feeds,
        Dormant,
        Unknown,
    }
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[schemars(rename = "UsageFilter")]
pub struct Filter {
    /// Counts from this date. What has not been read since then is dormant.
    pub since: Option<NaiveDate>,
    pub table: Option<TableName>,
}

pub struct Picture<'a> {
    pub context: &'a Context,
    pub environment: &'a str,
    pub connection: String,
    pub project: Arc<Project>,
    pub record: Record,
    pub(super) id: WarehouseId,
    /// The one that is asked about.
    pub(super) table: Option<TableName>,
    pub(super) since: Option<Moment>,
    /// What has not been read since then is dormant.
    pub(super) lately: Option<Moment>,
    /// With the number of days on which there was any.
    pub(super) totals: HashMap<(Measure, TableName), (Count, i64)>,
    pub(super) feeds: BTreeMap<String, Feed>,
    /// The jobs of `feeds` that read each table, and those that write it.
    takers: HashMap<TableName, Vec<String>>,
    makers: HashMap<TableName, Vec<String>>,
    pub(super) statuses: BTreeMap<TableName, Status>,
}

/// One for each warehouse that has been looked at, or else an empty one.
pub fn pictures<'a>(context: &'a Context, environment: &'a str, filter: &Filter) -> Result<Vec<Picture<'a>>> {
    let (project, mut records) =
        (context.shown(environment)?, context.repository.read(|db| db.usage_records(environment))?);
    if records.is_empty() {
        records.insert(DEFAULT_CONNECTION.to_owned(), Record::default());
    }
    if filter.since.is_some_and(|since| !(1970..9000).contains(&since.year())) {
        return Err(Error::invalid("`since` must be a date such as 2024-05-29"));
    }
    records
        .into_iter()
        .map(|(connection, record)| Picture::of(context, environment, Arc::clone(&project), connection, record, filter))
        .collect()
}

impl<'a> Picture<'a> {
    fn of(
        context: &'a Context,
        environment: &'a str,
        project: Arc<Project>,
        connection: String,
        record: Record,
        filter: &Filter,
    ) -> Result<Self> {
        let (id, since) =
            (WarehouseId::of(environment, &connection), filter.since.map(|day| Moment::midnight(day, context.zone())));
        let quiet =
            project.environment(environment)?.usage.dormant_after.0.min(Duration::from_secs(30 * 366 * 24 * 3600));
        let lately = since.or(record.observed(&OF_READS, None).observed_to.map(|end| end.before(quiet)));
        let (table, feeds) = (
            filter.table.as_ref().map(|table| Finder::new(&record.inventory).find(table)),
            feeds(context, &project, (environment, &connection), &record.inventory)?,
        );
        let (mut takers, mut makers) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for (job, feed) in &feeds {
            feed.inputs.keys().for_each(|table| takers.entry(table.clone()).or_default().push(job.clone()));
            for table in feed.outputs.iter().filter(|_| !feed.is_a_view) {
                makers.entry(table.clone()).or_default().push(job.clone());
            }
        }
        let mut picture = Self {
            context,
            environment,
            connection,
            project,
            record,
            id,
            table,
            since,
            lately,
            totals: HashMap::new(),
            feeds,
            takers,
            makers,
            statuses: BTreeMap::new(),
        };
        for measure in [Measure::Queries, Measure::Mentions, Measure::Scans, Measure::Rebuilds] {
            let totals = picture.ask(|db| db.usage_totals(id, measure, picture.day_of(since)))?;
            picture.totals.extend(totals.into_iter().map(|(name, total)| ((measure, name), total)));
        }
        picture.judge();
        Ok(picture)
    }

    fn judge(&mut self) {
        let logged = self
            .totals
            .keys()
            .filter(|(measure, name)| *measure == Measure::Queries && name.as_str() != ALL)
            .map(|(_, name)| name);
        let written = self.feeds.values().flat_map(|feed| &feed.outputs).filter(|table| !is_template(table.as_str()));
        let all = self.record.inventory.tables.keys().chain(logged).chain(written);
        self.statuses = all.map(|table| (table.clone(), self.own_status(table))).collect();
        let mut open: Vec<&Feed> = self.feeds.values().collect();
        loop {
            let (needed, rest): (Vec<_>, _) = open.into_iter().partition(|feed| self.is_needed(feed));
            for table in needed.iter().flat_map(|feed| feed.inputs.keys()) {
                self.statuses
                    .get_mut(table)
                    .into_iter()
                    .filter(|status| **status == Status::Dormant)
                    .for_each(|status| *status = Status::Feeds);
            }
            if needed.is_empty() {
                return;
            }
            open = rest;
        }
    }

    fn own_status(&self, table: &TableName) -> Status {
        let has_lately = |measure| self.total(measure, table).is_some_and(|count| Some(count.last_at) >= self.lately);
        match self.record.inventory.tables.get(table) {
            _ if has_lately(Measure::Queries) || has_lately(Measure::Scans) => Status::Used,
            Some(_) if self.observed_lately(table).is_some() && !has_lately(Measure::Mentions) => Status::Dormant,
            _ => Status::Unknown,
        }
    }

    /// A view needs nothing, since a query on it counts for its tables.
    pub(super) fn is_needed(&self, feed: &Feed) -> bool {
        feed.leaves || feed.outputs.iter().any(|table| !self.is_view(table) && self.status(table) != Status::Dormant)
    }

    pub fn status(&self, table: &TableName) -> Status {
        self.statuses.get(table).copied().unwrap_or(Status::Unknown)
    }

    pub(super) fn is_view(&self, table: &TableName) -> bool {
        self.record.inventory.tables.get(table).is_some_and(|listed| listed.is_view)
    }

    pub(super) fn is_asked_about(&self, table: &TableName) -> bool {
        self.table.as_ref().is_none_or(|asked| asked == table)
    }

    pub(super) fn tables(&self) -> impl Iterator<Item = &TableName> {
        self.statuses.keys().filter(|table| self.is_asked_about(table))
    }

    /// The one that is asked about, or else the whole warehouse.
    pub(super) fn subject(&self) -> TableName {
        self.table.clone().unwrap_or(ALL.into())
    }

    pub(super) fn total(&self, measure: Measure, name: &TableName) -> Option<Count> {
        self.totals.get(&(measure, name.clone())).map(|(count, _)| *count)
    }

    /// A log counts queries, which statistics cannot. Those are used where no log has the table.
    pub(super) fn measure_of(&self, table: &TableName) -> (Measure, &'static [Source]) {
        match [Measure::Queries, Measure::Scans].map(|measure| self.total(measure, table).is_some()) {
            [true, _] => (Measure::Queries, &[Source::QueryLog]),
            [false, true] => (Measure::Scans, &[Source::Statistics]),
            [false, false] => (Measure::Queries, &OF_READS),
        }
    }

    /// Not before the table or index was there. Statistics cannot vouch for one that has been made anew.
    pub(super) fn observed(&self, name: &TableName, sources: &[Source], from: Option<Moment>) -> Observed {
        let is_rebuilt = self.total(Measure::Rebuilds, name).is_some_and(|count| Some(count.last_at) >= from);
        let is_counted = self.total(Measure::Scans, name).is_some_and(|count| Some(count.last_at) >= from)
            || !(is_rebuilt || self.is_view(name));
        let counted = |source: &Source| *source != Source::Statistics || is_counted;
        let first = [Measure::Queries, Measure::Scans]
            .into_iter()
            .filter_map(|measure| self.total(measure, name))
            .map(|count| count.first_at)
            .min();
        let there = self.record.there_since.get(name).map(|since| first.map_or(*since, |first| first.min(*since)));
        self.record.observed(&sources.iter().copied().filter(counted).collect::<Vec<_>>(), from.max(there))
    }

    pub(super) fn observed_lately(&self, table: &TableName) -> Observed {
        self.observed(table, &OF_READS, self.lately)
    }

    pub(super) fn days(&self, table: &TableName, from: Option<Moment>) -> Result<Vec<DayRow>> {
        self.ask(|db| db.usage_days(self.id, self.measure_of(table).0, table, self.day_of(from)))
    }

    pub fn readers(&self, table: &TableName, from: Option<Moment>) -> Result<Vec<ReaderRow>> {
        self.ask(|db| db.usage_readers(self.id, table, start_of(from)))
    }

    pub(super) fn writers(&self, table: &TableName) -> Vec<&String> {
        self.makers.get(table).into_iter().flatten().collect()
    }

    pub(super) fn takers(&self, table: &TableName) -> impl Iterator<Item = (&String, &Feed)> {
        self.takers.get(table).into_iter().flatten().map(|job| (job, &self.feeds[job]))
    }

    /// The tables that jobs make of it and that are needed, and the jobs that take it elsewhere.
    pub(super) fn fed_by(&self, table: &TableName) -> BTreeSet<String> {
        let made = self.takers(table).flat_map(|(job, feed)| {
            let needed = feed
                .outputs
                .iter()
                .filter(|output| *output != table && !self.is_view(output) && self.status(output) != Status::Dormant);
            needed.map(TableName::to_string).chain(feed.leaves.then(|| job.clone()))
        });
        made.collect()
    }

    pub(super) fn day_of(&self, from: Option<Moment>) -> NaiveDate {
        start_of(from).date_in(self.context.zone())
    }

    pub(super) fn ask<T>(&self, question: impl FnOnce(&mut Db<'_>) -> Result<T>) -> Result<T> {
        self.context.repository.read(question)
    }
}

pub(super) fn start_of(from: Option<Moment>) -> Moment {
    from.unwrap_or(DateTime::UNIX_EPOCH.into())
}
