//! Starts a batch for each signal of its `[trigger]`, one at a time. The others stay where they are until their turn.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use chrono::{NaiveDate, Utc};

use super::slots::running_batches;
use crate::context::Context;
use crate::model::batch_id::BatchId;
use crate::model::definition::signal::Signal;
use crate::model::error::{Error, Result};
use crate::model::event::Event;
use crate::model::moment::Moment;
use crate::model::param::Values;
use crate::model::plan::Plan;
use crate::model::timetable::days_back_from;
use crate::project::contents::Project;
use crate::repository::db::Db;
use crate::repository::leases::Request;
use crate::repository::schedules::ScheduleRow;
use crate::runs::orders::OrderBook;
use crate::runs::start::Proposal;
use crate::signals::dates::{date_of, pattern_for_any_date};
use crate::signals::lookout::{Consumer, Lookout};
use crate::signals::source::{Sighting, Source};

const STARTER: &str = "backroom:trigger";
/// How long the sources are good for. Overrides and today's date go into them.
const REFRESH: Duration = Duration::from_secs(2);
const SAVE_PROGRESS_EVERY: Duration = Duration::from_secs(300);
/// While a signal waits for the batch's last run, or for a pause to end.
const EAGER_PAUSE: Duration = Duration::from_millis(200);
/// Of the days that a query about `:business_date` is asked for after an outage.
const MAX_DAYS_BACK: usize = 366;

/// It stops watching when this is dropped.
pub struct Watcher {
    _wanted: Arc<()>,
}

struct Trigger<'a> {
    context: &'a Context,
    project: &'a Arc<Project>,
    plan: Plan,
    signal: &'a Signal,
    consumer: Consumer,
    lookout: Lookout,
    /// Every signal that had come by then is consumed. What was already `max_age` old then is stale.
    watched_at: Moment,
    /// As the repository had it at the last refresh.
    row: ScheduleRow,
    request: Request,
    sources: Vec<Source>,
    is_dated: bool,
    refreshed: Option<Instant>,
    /// None for a file that only looks like one of the template's.
    dates: HashMap<PathBuf, Option<NaiveDate>>,
}

impl Watcher {
    pub fn start(context: &Context, project: &Arc<Project>, environment: &str, name: &str) -> Self {
        let (context, project, wanted) = (context.clone(), Arc::clone(project), Arc::new(()));
        let (environment, name, is_wanted) = (environment.to_owned(), name.to_owned(), Arc::downgrade(&wanted));
        std::thread::spawn(move || {
            while let Err(error) =
                Trigger::new(&context, &project, &environment, &name).map(|trigger| trigger.watch(&is_wanted))
            {
                tracing::warn!("the trigger of {name}: {error}");
                std::thread::sleep(REFRESH);
            }
        });
        Self { _wanted: wanted }
    }
}

impl<'a> Trigger<'a> {
    fn new(context: &'a Context, project: &'a Arc<Project>, environment: &str, name: &str) -> Result<Self> {
        let signal = project.trigger_of(name).ok_or_else(|| project.unknown(name))?;
        let consumer = Consumer { environment: environment.to_owned(), name: format!("trigger {name}") };
        let row = context.repository.read(|db| db.schedule(environment, name))?;
        let (lookout, watched_at) =
            (Lookout::new(context, &consumer, signal), row.watched_at.unwrap_or(Utc::now().into()));
        let (request, sources, is_dated, refreshed, dates) = Default::default();
        Ok(Self {
            context,
            project,
            plan: project.plan(name)?,
            signal,
            consumer,
            lookout,
            watched_at,
            row,
            request,
            sources,
            is_dated,
            refreshed,
            dates,
        })
    }

    fn watch(mut self, is_wanted: &Weak<()>) {
        while is_wanted.strong_count() > 0 {
            let looked = self.look();
            if let Err(error) = self.save(looked.as_ref().err()) {
                tracing::warn!("the trigger of {}: {error}", self.row.name);
            }
            std::thread::sleep(looked.unwrap_or(REFRESH.max(self.lookout.rest())));
        }
    }

    /// Gives the time to wait before the next look.
    fn look(&mut self) -> Result<Duration> {
        let now = Utc::now().into();
        if self.refreshed.is_none_or(|refreshed| refreshed.elapsed() >= REFRESH) {
            self.refresh()?;
        }
        let view = self.lookout.look(&self.sources, self.watched_at.before(self.signal.max_age()))?;
        if view.has_too_many_rows {
            return Err(Error::invalid("the query gives over 10,000 rows; have it select only the recent ones"));
        }
        let mut ready = self.dated(view.ready);
        if ready.is_empty() && !view.is_settling {
            self.watched_at = now;
        }
        ready.sort_by_key(|(date, _)| *date);
        if ready.is_empty() {
            return Ok(self.lookout.rest());
        }
        while !self.context.repository.read(|db| self.may_start(db))? {
            // A query is not asked again more often than it says, but the next run need not wait for that.
            if self.refreshed.is_none_or(|refreshed| refreshed.elapsed() >= REFRESH) || self.signal.file.is_some() {
                return Ok(self.lookout.rest().max(EAGER_PAUSE));
            }
            std::thread::sleep(EAGER_PAUSE);
        }
        if let Some((date, sighting)) = ready.iter().find(|(_, sighting)| self.lookout.is_whole(sighting)) {
            self.context.repository.write(|db| self.start(db, *date, sighting))?;
            self.context.bell.ring();
            self.lookout.doubt(sighting);
        }
        Ok(if ready.len() > 1 { EAGER_PAUSE.min(self.lookout.rest()) } else { self.lookout.rest() })
    }

    fn refresh(&mut self) -> Result<()> {
        let (environment, name) = (&self.row.environment, &self.row.name);
        let (row, overrides) =
            self.context.repository.read(|db| Ok((db.schedule(environment, name)?, db.overrides(environment)?)))?;
        (self.row, self.request.overrides) = (row, overrides);
        let (zone, offset) = (self.context.zone(), self.signal.offset());
        let today = self.context.today() + offset;
        let (source, any_date) =
            (self.source_for(today)?, pattern_for_any_date(|date| self.source_for(date).ok()?.pattern()));
        self.is_dated = any_date.is_some();
        self.sources = match &source {
            Source::Rows(query) if query.date.is_some() => {
                let first = self.watched_at.before(self.signal.max_age()).date_in(zone) + offset;
                let days = days_back_from(today).take_while(|date| *date >= first).take(MAX_DAYS_BACK);
                days.map(|date| self.source_for(date)).collect::<Result<_>>()?
            }
            _ => vec![any_date.map_or(source, Source::Files)],
        };
        self.refreshed = Some(Instant::now());
        Ok(())
    }

    fn source_for(&self, business_date: NaiveDate) -> Result<Source> {
        let Self { context, project, plan, request, .. } = self;
        let book = OrderBook { context, project, plan, environment: &self.row.environment, business_date, request };
        Source::of(&book, 0, BatchId(0), &Values::new(), self.signal)
    }

    /// A signal belongs to the date that it names, or else to the day on which it came.
    fn dated(&mut self, sightings: Vec<Sighting>) -> Vec<(NaiveDate, Sighting)> {
        let (today, mut known) = (self.context.today(), std::mem::take(&mut self.dates));
        let mut dates = HashMap::new();
        let date = |sighting: Sighting| {
            let date = match &sighting.file {
                Some((path, _)) if self.is_dated => {
                    let search = || date_of(path, today, |date| self.source_for(date).ok()?.pattern());
                    *dates.entry(path.clone()).or_insert(known.remove(path).unwrap_or_else(search))
                }
                Some((_, modified)) => Some(modified.date_in(self.context.zone()) + self.signal.offset()),
                None => sighting.date.or(Some(today + self.signal.offset())),
            };
            Some((date?, sighting))
        };
        let dated = sightings.into_iter().filter_map(date).collect();
        self.dates = dates;
        dated
    }

    fn may_start(&self, db: &mut Db<'_>) -> Result<bool> {
        let ScheduleRow { environment, name, .. } = &self.row;
        Ok(db.schedule(environment, name)?.pause.0.is_none() && !running_batches(db, environment)?.contains(name))
    }

    fn start(&self, db: &mut Db<'_>, date: NaiveDate, sighting: &Sighting) -> Result<()> {
        if !self.may_start(db)? || !self.consumer.may_take(db, sighting)? {
            return Ok(());
        }
        let request = Request { signal: Some(sighting.value.clone()), ..Request::default() };
        let proposal = Proposal::unattended(db, self.project, &self.row.environment, &self.row.name, date, request)?;
        let lease = proposal.start(db, STARTER, None)?;
        self.consumer.take(db, sighting, lease.run)
    }

    /// Records a problem when it begins and ends, and now and then how far the trigger has got.
    fn save(&mut self, trouble: Option<&Error>) -> Result<()> {
        let problem = trouble.map(|error| error.message.clone());
        let is_behind = self.row.watched_at.is_some_and(|saved| self.watched_at.since(saved) > SAVE_PROGRESS_EVERY);
        if problem == self.row.problem && !is_behind {
            return Ok(());
        }
        self.row = self.context.repository.write(|db| {
            let stored = db.schedule(&self.row.environment, &self.row.name)?;
            if let Some(error) = problem.clone().filter(|_| stored.problem.is_none()) {
                tracing::warn!("the trigger of {} cannot look for its signal: {error}", stored.name);
                db.publish(&Event::TriggerBroken {
                    name: stored.name.clone(),
                    environment: stored.environment.clone(),
                    error,
                })?;
            }
            let row = ScheduleRow {
                watched_at: stored.watched_at.map(|saved| saved.max(self.watched_at)),
                problem,
                ..stored
            };
            db.save_schedule(&row).map(|()| row)
        })?;
        Ok(())
    }
}
