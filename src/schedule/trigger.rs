//! Starts a batch for each signal of its `[trigger]`, one at a time. The others stay where they are until their turn.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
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
use crate::signals::files::SignalFile;
use crate::signals::lookout::{Consumer, Lookout};
use crate::signals::source::{Sighting, Source};

const STARTER: &str = "backroom:trigger";
/// How long the sources are good for. Overrides and today's date go into them.
const REFRESH: Duration = Duration::from_secs(2);
/// Trouble that passes sooner wakes nobody.
const PATIENCE: Duration = Duration::from_secs(3);
const SAVE_PROGRESS_EVERY: Duration = Duration::from_secs(300);
/// While a signal waits for the batch's last run, or for a pause to end.
const EAGER_PAUSE: Duration = Duration::from_millis(200);
/// Of the days that a query about `:business_date` is asked for after an outage.
const MAX_DAYS_BACK: usize = 366;
/// A file that changes for longer than this is still coming.
const LONGEST_SETTLING: Duration = Duration::from_secs(120);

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
    aim: Aim,
    /// What the last look found, in the order in which to take it.
    pending: Vec<(NaiveDate, Sighting)>,
    next_look: Instant,
    /// What is wrong, and since when.
    trouble: Option<(String, Instant)>,
    /// Whether the problem on record is this watcher's to clear. Another server may have one that this has not.
    owns_problem: bool,
}

/// Where to look.
#[derive(Default)]
struct Aim {
    request: Request,
    sources: Vec<Source>,
    is_dated: bool,
    taken_at: Option<Instant>,
    /// None for a file that only looks like one of the template's.
    dates: HashMap<PathBuf, Option<NaiveDate>>,
}

impl Watcher {
    pub fn start(context: &Context, project: &Arc<Project>, environment: &str, name: &str) -> Self {
        let (context, project, wanted) = (context.clone(), Arc::clone(project), Arc::new(()));
        let (environment, name, is_wanted) = (environment.to_owned(), name.to_owned(), Arc::downgrade(&wanted));
        std::thread::spawn(move || {
            while is_wanted.strong_count() > 0 {
                let watch =
                    || Trigger::new(&context, &project, &environment, &name).map(|trigger| trigger.watch(&is_wanted));
                if let Err(error) =
                    catch_unwind(AssertUnwindSafe(watch)).unwrap_or_else(|_| Err(Error::internal("it crashed")))
                {
                    tracing::warn!("the trigger of {name}: {error}");
                    std::thread::sleep(REFRESH);
                }
            }
        });
        Self { _wanted: wanted }
    }
}

/// Queues a run for every signal that is there, whatever would hold it back.
pub fn queue_all(context: &Context, project: &Arc<Project>, environment: &str, name: &str) -> Result<()> {
    let mut trigger = Trigger::new(context, project, environment, name)?;
    let (began, give_up_at) = (Moment::from(Utc::now()), Instant::now() + LONGEST_SETTLING);
    while trigger.watched_at < began {
        if Instant::now() > give_up_at {
            return Err(Error::conflict("a file has not settled, so it is not known whether that has been loaded"));
        }
        trigger.look()?;
        for (date, sighting) in std::mem::take(&mut trigger.pending) {
            context.repository.write(|db| trigger.queue(db, date, &sighting))?;
            trigger.lookout.doubt(&sighting);
        }
        std::thread::sleep(EAGER_PAUSE);
    }
    Ok(())
}

impl<'a> Trigger<'a> {
    fn new(context: &'a Context, project: &'a Arc<Project>, environment: &str, name: &str) -> Result<Self> {
        let signal = project.trigger_of(name).ok_or_else(|| project.unknown(name))?;
        let consumer = Consumer { environment: environment.to_owned(), name: format!("trigger {name}") };
        let row = context.repository.read(|db| db.schedule(environment, name))?;
        let (lookout, watched_at) =
            (Lookout::new(context, &consumer, signal), row.watched_at.unwrap_or(Utc::now().into()));
        let (plan, (aim, pending, trouble), next_look) = (project.plan(name)?, Default::default(), Instant::now());
        Ok(Self {
            context,
            project,
            plan,
            signal,
            consumer,
            lookout,
            watched_at,
            row,
            aim,
            pending,
            next_look,
            trouble,
            owns_problem: true,
        })
    }

    fn watch(mut self, is_wanted: &Weak<()>) {
        while is_wanted.strong_count() > 0 {
            if Instant::now() >= self.next_look {
                let looked = self.look();
                self.next_look =
                    Instant::now() + self.lookout.rest().max(if looked.is_err() { REFRESH } else { Duration::ZERO });
                let since = self.trouble.take().map_or_else(Instant::now, |(_, since)| since);
                self.trouble = looked.unwrap_or_else(|error| Some(error.message)).map(|trouble| (trouble, since));
            }
            if let Err(error) = self.start_next().and_then(|()| self.save()) {
                tracing::warn!("the trigger of {}: {error}", self.row.name);
                std::thread::sleep(REFRESH);
            }
            let rest = self.next_look.saturating_duration_since(Instant::now());
            std::thread::sleep(if self.pending.is_empty() { rest } else { rest.min(EAGER_PAUSE) });
        }
    }

    /// Gives what has come and cannot be taken, in words.
    fn look(&mut self) -> Result<Option<String>> {
        let now = Utc::now().into();
        if self.aim.taken_at.is_none_or(|taken_at| taken_at.elapsed() >= REFRESH) {
            self.refresh()?;
        }
        let view =
            self.lookout.look(&self.aim.sources, self.watched_at.before(self.signal.max_age()), self.aim.is_dated)?;
        if view.has_too_many_rows {
            return Err(Error::invalid("the query gives over 10,000 rows; have it select only the recent ones"));
        }
        self.pending = self.dated(view.ready);
        self.pending.sort_by_key(|(date, _)| *date);
        if self.pending.is_empty() && !view.is_settling {
            self.watched_at = now;
        }
        let undated = self.aim.dates.iter().filter(|(_, date)| date.is_none()).map(|(path, _)| path).min();
        Ok(view
            .trouble
            .or(undated.map(|path| format!("{} was passed over, since its path holds no date", path.display()))))
    }

    fn start_next(&mut self) -> Result<()> {
        if self.pending.is_empty() || !self.context.repository.read(|db| self.may_start(db))? {
            return Ok(());
        }
        if let Some(index) = self.pending.iter().position(|(_, sighting)| sighting.is_whole()) {
            let (date, sighting) = self.pending.remove(index);
            self.context.repository.write(|db| self.start(db, date, &sighting))?;
            self.context.bell.ring();
            self.lookout.doubt(&sighting);
        }
        Ok(())
    }

    fn refresh(&mut self) -> Result<()> {
        let (environment, name) = (&self.row.environment, &self.row.name);
        let (row, overrides) =
            self.context.repository.read(|db| Ok((db.schedule(environment, name)?, db.overrides(environment)?)))?;
        (self.row, self.aim.request.overrides) = (row, overrides);
        let (zone, offset) = (self.context.zone(), self.signal.offset());
        let today = self.context.today() + offset;
        let (source, any_date) = (self.source_for(today)?, pattern_for_any_date(|date| self.path_for(date)));
        self.aim.is_dated = any_date.is_some();
        // A query and a web server can only be asked about one date at a time.
        let is_asked_by_date = match &source {
            Source::Rows(query) => query.date.is_some(),
            Source::Files(files) => any_date.is_some() && files.is_on_the_web(),
        };
        self.aim.sources = match (source, any_date) {
            _ if is_asked_by_date => {
                let first = self.watched_at.before(self.signal.max_age()).date_in(zone) + offset;
                let days = days_back_from(today).take_while(|date| *date >= first).take(MAX_DAYS_BACK);
                days.map(|date| self.source_for(date)).collect::<Result<_>>()?
            }
            (Source::Files(mut files), Some(pattern)) => {
                files.address.path = pattern.display().to_string();
                vec![Source::Files(files)]
            }
            (source, _) => vec![source],
        };
        self.aim.taken_at = Some(Instant::now());
        Ok(())
    }

    fn source_for(&self, business_date: NaiveDate) -> Result<Source> {
        Source::of(&self.book(business_date), 0, BatchId(0), &Values::new(), self.signal)
    }

    fn path_for(&self, business_date: NaiveDate) -> Option<PathBuf> {
        Source::path_of(&self.book(business_date), 0, BatchId(0), &Values::new(), self.signal)
    }

    fn book(&self, business_date: NaiveDate) -> OrderBook<'_> {
        let Self { context, project, plan, aim: Aim { request, .. }, .. } = self;
        OrderBook { context, project, plan, environment: &self.row.environment, business_date, request }
    }

    /// A signal belongs to the date that it names, or else to the day on which it came.
    fn dated(&mut self, sightings: Vec<Sighting>) -> Vec<(NaiveDate, Sighting)> {
        let (today, mut known) = (self.context.today(), std::mem::take(&mut self.aim.dates));
        let mut dates = HashMap::new();
        let date = |sighting: Sighting| {
            let date = match &sighting.file {
                Some(SignalFile { address, .. }) if self.aim.is_dated => {
                    let path = &PathBuf::from(&address.path);
                    let search = || date_of(path, today, |date| self.path_for(date));
                    *dates.entry(path.clone()).or_insert(known.remove(path).unwrap_or_else(search))
                }
                Some(file) => Some(file.modified.date_in(self.context.zone()) + self.signal.offset()),
                None => sighting.date.or(Some(today + self.signal.offset())),
            };
            Some((date?, sighting))
        };
        let dated = sightings.into_iter().filter_map(date).collect();
        self.aim.dates = dates;
        dated
    }

    fn may_start(&self, db: &mut Db<'_>) -> Result<bool> {
        let ScheduleRow { environment, name, .. } = &self.row;
        Ok(db.schedule(environment, name)?.pause.0.is_none()
            && db.bar_to_runs(environment, &self.project.snapshot.id)?.is_none()
            && !running_batches(db, environment)?.contains(name))
    }

    fn start(&self, db: &mut Db<'_>, date: NaiveDate, sighting: &Sighting) -> Result<()> {
        if self.may_start(db)? { self.queue(db, date, sighting) } else { Ok(()) }
    }

    fn queue(&self, db: &mut Db<'_>, date: NaiveDate, sighting: &Sighting) -> Result<()> {
        if !self.consumer.may_take(db, sighting)? {
            return Ok(());
        }
        let request = Request { signal: Some(sighting.value.clone()), ..Request::default() };
        let proposal = Proposal::unattended(db, self.project, &self.row.environment, &self.row.name, date, request)?;
        let lease = proposal.start(db, STARTER, None)?;
        self.consumer.take(db, sighting, lease.run)
    }

    /// Records a problem when it begins and ends, and now and then how far the trigger has got.
    fn save(&mut self) -> Result<()> {
        let problem = match &self.trouble {
            Some((trouble, since)) if since.elapsed() >= PATIENCE => Some(trouble.clone()),
            None if self.owns_problem => None,
            _ => self.row.problem.clone(),
        };
        self.owns_problem = self.trouble.is_some();
        let is_behind = self.row.watched_at.is_some_and(|saved| self.watched_at.since(saved) > SAVE_PROGRESS_EVERY);
        if problem == self.row.problem && !is_behind {
            return Ok(());
        }
        self.row = self.context.repository.write(|db| {
            let stored = db.schedule(&self.row.environment, &self.row.name)?;
            if let Some(error) = problem.clone().filter(|_| stored.problem.is_none()) {
                tracing::warn!("the trigger of {}: {error}", stored.name);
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
