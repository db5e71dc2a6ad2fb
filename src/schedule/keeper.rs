//! A server's duty: knows which schedule is due next in each environment, and keeps its triggers watched.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use super::slots;
use super::trigger::Watcher;
use crate::context::Context;
use crate::model::error::Result;
use crate::model::moment::Moment;
use crate::project::contents::Project;
use crate::repository::db::Db;
use crate::repository::schedules::ScheduleRow;

const POLL: Duration = Duration::from_millis(250);
/// A server that has not looked for this long, being frozen or cut off from the repository, has had an outage.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);
/// Keeps each transaction short, so that the first runs start while the others are still being queued.
const SCHEDULES_AT_ONCE: usize = 50;

struct Agenda {
    project: Arc<Project>,
    /// When to look at each schedule again.
    due: BTreeSet<(Moment, String)>,
    _triggers: Vec<Watcher>,
}

struct Keeper<'a> {
    context: &'a Context,
    /// By environment.
    agendas: BTreeMap<String, Agenda>,
    /// Since when it has looked without a break, and when it last did.
    watch: Option<(Moment, Moment)>,
}

pub fn keep_forever(context: &Context) -> ! {
    let mut keeper = Keeper { context, agendas: BTreeMap::new(), watch: None };
    loop {
        let pause = keeper.tend().inspect_err(|error| tracing::warn!("the scheduler: {error}"));
        std::thread::sleep(pause.unwrap_or(POLL * 4));
    }
}

impl Keeper<'_> {
    /// Gives the time until there may be more to do.
    fn tend(&mut self) -> Result<Duration> {
        let context = self.context;
        let (adoptions, now) = context.repository.read(|db| Ok((db.adoptions()?, db.now()?)))?;
        let unbroken = self.watch.filter(|(_, last)| now.since(*last) < LONGEST_SILENCE);
        // The margin leaves alone a slot that another server is just about to start.
        let watched_since = unbroken.map_or(now.before(POLL), |(since, _)| since);
        self.watch = Some((watched_since, now));

        for (environment, snapshot) in
            adoptions.into_iter().filter_map(|adopted| Some((adopted.environment, adopted.snapshot?)))
        {
            if self.agendas.get(&environment).is_none_or(|agenda| agenda.project.snapshot.id != snapshot) {
                self.agendas
                    .insert(environment.clone(), Agenda::draw_up(context, &environment, context.stored(&snapshot)?)?);
            }
        }
        let mut pause = POLL;
        for (environment, agenda) in &mut self.agendas {
            let is_due = |(at, _): &&(Moment, String)| *at <= now;
            let due: Vec<(Moment, String)> =
                agenda.due.iter().take_while(is_due).take(SCHEDULES_AT_ONCE).cloned().collect();
            if !due.is_empty() {
                let next = slots::handle_due(
                    context,
                    &agenda.project,
                    environment,
                    due.iter().map(|(_, name)| name.as_str()),
                    watched_since,
                )?;
                due.iter().for_each(|entry| _ = agenda.due.remove(entry));
                // A slot that is already due is waiting for its batch's last run.
                agenda
                    .due
                    .extend(next.into_iter().map(|(at, name)| (if at <= now { now.after(POLL) } else { at }, name)));
                pause = Duration::ZERO;
            }
            pause = agenda.due.first().map_or(pause, |(at, _)| pause.min(at.since(now)));
        }
        Ok(pause)
    }
}

impl Agenda {
    fn draw_up(context: &Context, environment: &str, project: Arc<Project>) -> Result<Self> {
        let in_force = project
            .batches
            .items
            .keys()
            .filter(|name| project.is_scheduled(environment) && project.starts_by_itself(name));
        let rules: BTreeMap<&str, String> = in_force
            .map(|name| {
                (name.as_str(), project.timetable(name).map(|timetable| timetable.identity()).unwrap_or_default())
            })
            .collect();
        let rows = context.repository.write(|db| reconcile(db, &project, environment, &rules))?;
        let next = |row: ScheduleRow| Some((project.timetable(&row.name)?.next_after(row.through)?, row.name));
        let due = rows.into_iter().filter_map(next).collect();
        let triggered = rules.keys().filter(|name| project.trigger_of(name).is_some());
        let triggers = triggered.map(|name| Watcher::start(context, &project, environment, name)).collect();
        Ok(Self { project: Arc::clone(&project), due, _triggers: triggers })
    }
}

/// A schedule that is new or changed begins now, and owes nothing to the past. One that goes keeps only its pause.
fn reconcile(
    db: &mut Db<'_>,
    project: &Project,
    environment: &str,
    rules: &BTreeMap<&str, String>,
) -> Result<Vec<ScheduleRow>> {
    let mut stored: BTreeMap<String, ScheduleRow> =
        db.schedules(environment)?.into_iter().map(|row| (row.name.clone(), row)).collect();
    let mut rows = Vec::new();
    for (name, rule) in rules {
        let old = stored.remove(*name);
        let mut row = old.clone().map_or_else(|| db.schedule(environment, name), Ok)?;
        if row.rule != *rule {
            (row.rule, row.rule_since, row.through) = (rule.clone(), db.now()?, row.through.max(db.now()?));
        }
        row.watched_at = project.trigger_of(name).and(Some(row.watched_at.unwrap_or(db.now()?)));
        row.problem = row.problem.filter(|_| row.watched_at.is_some());
        if old.as_ref() != Some(&row) {
            db.save_schedule(&row)?;
        }
        rows.push(row);
    }
    for gone in stored.into_values().filter(|row| !row.rule.is_empty() || row.watched_at.is_some()) {
        db.save_schedule(&ScheduleRow { rule: String::new(), watched_at: None, problem: None, ..gone })?;
    }
    Ok(rows)
}
