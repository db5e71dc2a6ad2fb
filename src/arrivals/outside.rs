//! A mart's table that another tool writes, as that tool's events tell of it.
//!
//! Those runs have no business date. A run brings the data of the day on which it ends, in the project's time zone.

use std::collections::{BTreeMap, HashMap};

use chrono::{Days, NaiveDate, TimeDelta};
use chrono_tz::Tz;

use crate::lineage::catalog::Entry;
use crate::model::error::Result;
use crate::model::forecast::signals::Punctuality;
use crate::model::lineage::name::short_table_name;
use crate::model::lineage::observation::KnownRun;
use crate::model::moment::Moment;
use crate::model::promise::Due;
use crate::model::table::TableName;
use crate::project::contents::Project;
use crate::repository::db::Db;
use crate::repository::lineage::runs::{DatasetUse, UseFilter};
use crate::repository::loads::Freshness;

const DAYS_REMEMBERED: u64 = 60;
const WRITES_REMEMBERED: usize = 3000;
const RUNS_REMEMBERED: i64 = 30;

pub struct OutsideTable {
    datasets: Vec<i64>,
    zone: Tz,
    pub freshness: Option<Freshness>,
}

/// By table: those that no job of ours writes.
pub fn tables(db: &mut Db<'_>, project: &Project, environment: &str) -> Result<HashMap<String, OutsideTable>> {
    let mut found = HashMap::new();
    for (name, table) in
        project.marts.items.iter().flat_map(|(name, mart)| mart.tables.iter().map(move |table| (name, table)))
    {
        if project.supplies().is_named_by_a_job(table) || found.contains_key(table.identity()) {
            continue;
        }
        let outside =
            OutsideTable::read(db, environment, table, project.settings.timezone.0, project.date_offset(name))?;
        // A job whose table's name is a parameter could write it too.
        if outside.freshness.is_some() || project.supplies().writers(table).is_empty() {
            found.insert(table.identity().to_owned(), outside);
        }
    }
    Ok(found)
}

impl OutsideTable {
    fn read(db: &mut Db<'_>, environment: &str, table: &TableName, zone: Tz, offset: TimeDelta) -> Result<Self> {
        let mut entries: Vec<Entry> = db
            .datasets_called(environment, short_table_name(table.as_str()).as_str())?
            .iter()
            .map(Entry::from)
            .collect();
        // A source system may have a table of the same name.
        entries.retain(|entry| {
            !table.bare().contains('.') || entry.name.name.replace(['"', '`'], "").eq_ignore_ascii_case(table.as_str())
        });
        if entries.iter().any(|entry| entry.own.is_some()) {
            entries.retain(|entry| entry.own.is_some());
        }
        let mut outside = Self { datasets: entries.iter().map(|entry| entry.id.0).collect(), zone, freshness: None };
        let latest = outside
            .writes(db, UseFilter::default(), RUNS_REMEMBERED as usize)?
            .into_iter()
            .max_by_key(DatasetUse::counts_at);
        outside.freshness = latest.map(|last| Freshness {
            business_date: last.counts_at().date_in(zone) + offset,
            asked_at: last.counts_at(),
            at: last.at(),
        });
        Ok(outside)
    }

    pub fn loaded_at(&self, db: &mut Db<'_>, due: &Due) -> Result<Option<Moment>> {
        let (from, before) = self.window(due);
        if self.freshness.is_none_or(|latest| latest.asked_at < from) {
            return Ok(None);
        }
        let filter = UseFilter {
            counts_from: Some(from),
            counts_before: Some(before),
            is_oldest_first: true,
            ..UseFilter::default()
        };
        Ok(self.writes(db, filter, 1)?.first().map(DatasetUse::at))
    }

    /// The last run of one of its writers that was heard of on the promise's day, and has not brought the data.
    pub fn attempt(&self, db: &mut Db<'_>, due: &Due) -> Result<Option<(i64, KnownRun)>> {
        let (from, before) = self.window(due);
        let (ties, mut last) = (db.ties(self.datasets.iter().copied(), true)?, None::<(i64, KnownRun)>);
        let newest = ties.first().map(|tie| tie.job_id);
        for tie in ties.iter().filter(|tie| Some(tie.job_id) == newest || tie.period().1 >= from) {
            let runs = db.observed_runs_of(tie.job_id, RUNS_REMEMBERED)?.into_iter().map(|run| run.content.0);
            let own = runs.into_iter().find(|run| (from..before).contains(&run.counts_at()));
            last = last.into_iter().chain(own.map(|run| (tie.job_id, run))).max_by_key(|(_, run)| run.heard_at);
        }
        Ok(last.filter(|(_, run)| !run.state().is_done()))
    }

    /// A job that is running takes as long as it has before. Otherwise the table comes when it has on other days.
    pub fn punctuality(
        &self,
        db: &mut Db<'_>,
        due: &Due,
        running: Option<(i64, Moment)>,
        now: Moment,
    ) -> Result<Option<Punctuality>> {
        if let Some((job, start)) = running {
            let done = db
                .observed_runs_of(job, RUNS_REMEMBERED)?
                .into_iter()
                .map(|run| run.content.0)
                .filter(|run| run.state().is_done());
            let took =
                done.filter_map(|run| Some(run.ended_at()?.since(run.started_at))).filter(|took| !took.is_zero());
            if let Some(by_length) =
                Punctuality::of(took.map(|took| start.after(took).seconds_after(now)).collect(), true)
            {
                return Ok(Some(by_length));
            }
        }
        let ((from, _), day, mut firsts) = (self.window(due), self.day(due), BTreeMap::new());
        let recent = UseFilter {
            counts_from: Some(Moment::midnight(day - Days::new(DAYS_REMEMBERED), self.zone)),
            ..UseFilter::default()
        };
        for write in self.writes(db, recent, WRITES_REMEMBERED)?.iter().filter(|write| write.at() == write.counts_at())
        {
            let (local, own_day) = (write.at().in_zone(self.zone).naive_local(), write.at().date_in(self.zone));
            let moved = Moment::on_the_clock(local + (day - own_day), self.zone);
            if own_day != day && moved >= from {
                firsts.insert(own_day, moved.seconds_after(now));
            }
        }
        Ok(Punctuality::of(firsts.into_values().collect(), true))
    }

    fn day(&self, due: &Due) -> NaiveDate {
        due.starts_at.unwrap_or(due.listed_at).date_in(self.zone)
    }

    /// In which a write meets the promise. A day's later promises each want a later write.
    fn window(&self, due: &Due) -> (Moment, Moment) {
        let from = due.since.filter(|_| !due.is_of_a_start()).unwrap_or(Moment::midnight(self.day(due), self.zone));
        (from, Moment::midnight(due.listed_at.date_in(self.zone) + Days::new(1), self.zone))
    }

    /// Newest first, unless the filter says otherwise.
    fn writes(&self, db: &mut Db<'_>, filter: UseFilter, most: usize) -> Result<Vec<DatasetUse>> {
        // An event from a clock that is far ahead would stand for every day until then.
        let to = Some(db.now()?.shifted(24.0 * 3600.0));
        db.dataset_uses(&self.datasets, &UseFilter { is_output: true, only_outside: true, to, ..filter }, most)
    }
}
