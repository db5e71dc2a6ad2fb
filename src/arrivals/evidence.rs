//! What the repository says about loads and runs, read once for all the marts of a board.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::rc::Rc;

use chrono::NaiveDate;

use super::outside::{self, OutsideTable};
use super::underway::Underway;
use crate::context::Context;
use crate::model::batch_id::BatchId;
use crate::model::error::Result;
use crate::model::moment::Moment;
use crate::model::promise::Due;
use crate::model::table::TableName;
use crate::project::contents::Project;
use crate::repository::db::Db;
use crate::repository::leases::OpenRun;
use crate::repository::loads::Freshness;
use crate::repository::schedules::ScheduleRow;

pub struct Evidence<'a> {
    pub context: &'a Context,
    pub project: &'a Project,
    pub environment: &'a str,
    pub now: Moment,
    /// Oldest first.
    pub open: Vec<OpenRun>,
    schedules: OnceCell<HashMap<String, ScheduleRow>>,
    /// By table.
    pub outside: HashMap<String, OutsideTable>,
    /// Of the marts' tables.
    freshness: HashMap<String, Freshness>,
    first_loads: HashMap<NaiveDate, HashMap<String, Moment>>,
    /// For each date and each job or batch, its latest outermost run in each state.
    roots: HashMap<NaiveDate, HashMap<String, Vec<BatchId>>>,
    trees: HashMap<BatchId, Rc<Underway>>,
}

/// The promise of a start is also met by a later start's load, whatever its date.
pub fn last_date_that_meets(due: &Due) -> NaiveDate {
    if due.is_of_a_start() { NaiveDate::from_ymd_opt(9999, 1, 1).unwrap_or_default() } else { due.business_date }
}

impl<'a> Evidence<'a> {
    pub fn read(context: &'a Context, project: &'a Project, environment: &'a str) -> Result<Self> {
        context.repository.read(|db| {
            let (now, mut open) = (db.now()?, db.open_runs(environment)?);
            open.sort_by_key(|run| run.id);
            let mut freshness =
                db.freshness(environment, project.marts.items.values().flat_map(|mart| &mart.tables))?;
            let (schedules, first_loads, roots, trees) = Default::default();
            let outside = outside::tables(db, project, environment)?;
            freshness.extend(outside.iter().filter_map(|(name, table)| Some((name.clone(), table.freshness?))));
            Ok(Self {
                context,
                project,
                environment,
                now,
                open,
                schedules,
                outside,
                freshness,
                first_loads,
                roots,
                trees,
            })
        })
    }

    pub fn ask<T>(&self, question: impl FnOnce(&mut Db<'_>, &str) -> Result<T>) -> Result<T> {
        self.context.repository.read(|db| question(db, self.environment))
    }

    pub fn schedule(&self, name: &str) -> Result<Option<&ScheduleRow>> {
        if self.schedules.get().is_none() {
            let rows = self.ask(|db, environment| db.schedules(environment))?;
            self.schedules.set(rows.into_iter().map(|row| (row.name.clone(), row)).collect()).ok();
        }
        Ok(self.schedules.get().and_then(|all| all.get(name)))
    }

    pub fn midnight(&self, days_from_today: i64) -> Moment {
        let zone = self.project.settings.timezone.0;
        Moment::midnight(self.now.date_in(zone) + chrono::TimeDelta::days(days_from_today), zone)
    }

    /// That of the table that is furthest behind. None if one has never been loaded.
    pub fn freshness(&self, tables: &[TableName]) -> Option<Freshness> {
        furthest_behind(tables.iter().map(|table| self.freshness.get(table.identity()).copied()))
    }

    /// The same, as if no later date had been loaded.
    pub fn freshness_by(&self, tables: &[TableName], date: NaiveDate) -> Result<Option<Freshness>> {
        let each = tables.iter().map(|table| match self.freshness.get(table.identity()) {
            Some(latest) if latest.business_date > date && !self.outside.contains_key(table.identity()) => {
                self.ask(|db, environment| db.freshness_by(environment, table, date))
            }
            latest => Ok(latest.copied()),
        });
        Ok(furthest_behind(each.collect::<Result<Vec<_>>>()?))
    }

    pub fn loaded_at(&mut self, table: &TableName, due: &Due) -> Result<Option<Moment>> {
        if let Some(outside) = self.outside.get(table.identity()) {
            return self.ask(|db, _| outside.loaded_at(db, due));
        }
        let latest = self.freshness.get(table.identity()).map(|latest| (latest.business_date, Some(latest.asked_at)));
        if latest < Some((due.business_date, due.since)) {
            return Ok(None);
        } else if due.since.is_some() {
            return self.loaded_by_now(table, due);
        }
        let loads = match self.first_loads.entry(due.business_date) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                place.insert(self.context.repository.read(|db| db.first_loads(self.environment, due.business_date))?)
            }
        };
        Ok(loads.get(table.identity()).copied())
    }

    /// Asks again, for a load that may have ended since this evidence was read.
    pub fn loaded_by_now(&self, table: &TableName, due: &Due) -> Result<Option<Moment>> {
        self.ask(|db, environment| match due.since {
            Some(since) => db.load_since(environment, table, since, (due.business_date, last_date_that_meets(due))),
            None => Ok(db.first_loads(environment, due.business_date)?.remove(table.identity())),
        })
    }

    /// When the last of the mart's tables was loaded, if all have been. A table that was added to the mart after an
    /// arrival does not undo it.
    pub fn arrived_at(&mut self, name: &str, tables: &[TableName], due: &Due) -> Result<Option<Moment>> {
        let loads: Vec<Option<Moment>> =
            tables.iter().map(|table| self.loaded_at(table, due)).collect::<Result<_>>()?;
        match loads.iter().max().copied().flatten() {
            Some(_) if loads.contains(&None) => Ok(self
                .ask(|db, environment| db.promise(environment, name, due.business_date, due.part))?
                .and_then(|row| row.arrived_at)),
            last => Ok(last),
        }
    }

    /// The outermost runs that were to write this table for this promise: the open ones, and then the newest first.
    pub fn runs_for(&mut self, table: &TableName, due: &Due) -> Result<Vec<BatchId>> {
        if !self.roots.contains_key(&due.business_date) {
            let mut by_name: HashMap<String, Vec<BatchId>> = HashMap::new();
            for group in
                self.ask(|db, environment| db.runs_by_date(environment, due.business_date..=due.business_date))?
            {
                by_name.entry(group.definition).or_default().extend(group.latest);
            }
            self.roots.insert(due.business_date, by_name);
        }
        let (writers, dates) = (self.project.supplies().writers(table), due.business_date..=last_date_that_meets(due));
        let mut past: Vec<BatchId> =
            writers.iter().filter_map(|name| self.roots[&due.business_date].get(name)).flatten().copied().collect();
        past.sort_by(|a, b| b.cmp(a));
        let open =
            self.open.iter().filter(|run| dates.contains(&run.business_date) && writers.contains(&run.definition));
        Ok(open.map(|run| run.id).chain(past).collect())
    }

    /// The run's job or batch must still be in the project.
    pub fn tree(&mut self, root: BatchId) -> Result<Rc<Underway>> {
        if !self.trees.contains_key(&root) {
            let tree = self.context.repository.read(|db| Underway::read(db, self.project, root))?;
            self.trees.insert(root, tree.into());
        }
        Ok(Rc::clone(&self.trees[&root]))
    }
}

fn furthest_behind(tables: impl IntoIterator<Item = Option<Freshness>>) -> Option<Freshness> {
    tables
        .into_iter()
        .min_by_key(|latest| latest.map(|latest| (latest.business_date, latest.asked_at, Reverse(latest.at))))?
}
