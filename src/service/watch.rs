//! Keeps an eye on promises, unusual runs, disks and archives, in every environment where something is live.

use std::time::{Duration, Instant};

use chrono::Utc;

use crate::arrivals::watcher;
use crate::context::Context;
use crate::lineage::{backlog, emitting};
use crate::model::error::{Error, Result};
use crate::model::moment::Moment;
use crate::monitor::{disks, unusual};
use crate::notify::courier;
use crate::project::contents::Project;
use crate::retention::{fixity, pruning};
use crate::usage::collect;

const SHORTEST_REST: Duration = Duration::from_millis(500);
const LONGEST_REST: Duration = Duration::from_secs(10);
/// A large board is looked at less often, so that looking takes a small share of the time.
const REST_FOR_EACH_LOOK: u32 = 20;
const MONITOR_REST: Duration = Duration::from_secs(2);
const HOUSEKEEPING_REST: Duration = Duration::from_secs(60);

pub fn promises_forever(context: &Context) -> ! {
    let mut trouble = None;
    loop {
        wait_until(context, || true);
        let began = Instant::now();
        let next = in_each_environment(context, watcher::look);
        let rest = (began.elapsed() * REST_FOR_EACH_LOOK).clamp(SHORTEST_REST, LONGEST_REST);
        let next = report("promises are not being watched", next, &mut trouble).into_iter().flatten().flatten().min();
        std::thread::sleep(
            next.map_or(rest, |next: Moment| rest.min(next.since(Utc::now().into()).max(began.elapsed()))),
        );
    }
}

pub fn monitor_forever(context: &Context) -> ! {
    let mut trouble = None;
    loop {
        wait_until(context, || true);
        report(
            "runs and disks are not being watched",
            in_each_environment(context, disks::look).and(unusual::look(context)),
            &mut trouble,
        );
        std::thread::sleep(MONITOR_REST);
    }
}

pub fn lineage_forever(context: &Context) -> ! {
    let mut trouble = None;
    loop {
        wait_until(context, || context.station.is_senior());
        backlog::catch_up(context);
        report("runs are not being reported", in_each_environment(context, emitting::push), &mut trouble);
        std::thread::sleep(MONITOR_REST);
    }
}

pub fn usage_forever(context: &Context) -> ! {
    let mut trouble = None;
    loop {
        wait_until(context, || context.station.is_senior());
        let began = Instant::now();
        report("usage is not being collected", in_each_environment(context, collect::those_due), &mut trouble);
        let rest = (began.elapsed() * REST_FOR_EACH_LOOK).clamp(MONITOR_REST, HOUSEKEEPING_REST);
        std::thread::sleep(if trouble.is_some() { HOUSEKEEPING_REST } else { rest });
    }
}

/// Checks archives when they are due, and prunes once a day.
pub fn housekeeping_forever(context: &Context) -> ! {
    let (mut trouble, mut pruned_on) = (None, None);
    loop {
        std::thread::sleep(context.settings.housekeeping.check_archives_every.0.clamp(MONITOR_REST, HOUSEKEEPING_REST));
        wait_until(context, || context.station.is_senior());
        let today = Some(context.today());
        let pruned = if pruned_on == today { Ok(()) } else { pruning::prune(context).map(|_| pruned_on = today) };
        report(
            "archives and old logs are not being watched",
            fixity::check_those_due(context).and(pruned),
            &mut trouble,
        );
    }
}

/// For a command that has changed something: looks once, and delivers what is due.
pub fn once_if_no_server_does(context: &Context) -> Result<()> {
    if context.repository.read(|db| Ok(db.has_server()? || db.standstill()?.is_some()))? {
        return Ok(());
    }
    let looked = in_each_environment(context, watcher::look).and(unusual::look(context));
    report("runs will be reported later", in_each_environment(context, emitting::push), &mut None);
    courier::deliver_if_no_server_does(context).and(looked)
}

/// Also waits out a standstill, in which the repository's news would be wrong.
fn wait_until(context: &Context, is_its_duty: impl Fn() -> bool) {
    while !is_its_duty() || context.repository.read(|db| db.standstill()).is_ok_and(|found| found.is_some()) {
        std::thread::sleep(SHORTEST_REST);
    }
}

fn in_each_environment<T>(context: &Context, look: fn(&Context, &Project, &str) -> Result<T>) -> Result<Vec<T>> {
    let in_one = |environment: &String| {
        context.in_force(environment)?.map(|project| look(context, &project, environment)).transpose()
    };
    // Trouble in one keeps no other from being looked at.
    let all: Vec<_> =
        context.settings.environments.iter().filter_map(|environment| in_one(environment).transpose()).collect();
    all.into_iter().collect()
}

/// The same trouble is logged once.
fn report<T>(what: &str, outcome: Result<T>, last: &mut Option<Error>) -> Option<T> {
    if let Some(error) = outcome.as_ref().err().filter(|error| last.as_ref() != Some(error)) {
        tracing::warn!("{what}, because {error}");
    }
    *last = outcome.as_ref().err().cloned();
    outcome.ok()
}
