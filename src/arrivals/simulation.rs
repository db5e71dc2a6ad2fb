//! Puts what is left of the open runs, and the runs that are to come, before the forecast.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use chrono::{NaiveDate, TimeDelta};

use super::evidence::Evidence;
use super::supply::{Origin, Position};
use super::underway::Underway;
use crate::files::file_path::local_files;
use crate::model::batch_id::BatchId;
use crate::model::error::Result;
use crate::model::forecast::durations::{Expectation, Sample};
use crate::model::forecast::network::Timing;
use crate::model::forecast::signals::Punctuality;
use crate::model::forecast::statistics::median;
use crate::model::forecast::trials::{self, Job, Prospect, Range, Stage};
use crate::model::moment::Moment;
use crate::model::param::Values;
use crate::model::plan::Plan;
use crate::model::promise::Due;
use crate::model::state::RunState;
use crate::monitor::precedents::{Precedent, Precedents};
use crate::monitor::scene::{Placing, Scene};
use crate::repository::attempts::AttemptRow;
use crate::repository::leases::Request;
use crate::repository::runs::RunRow;
use crate::runs::orders::OrderBook;

const STARTS_REMEMBERED: i64 = 300;

/// What keeps a range from being more than a lower bound. The later is the graver.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    TooLittleHistory,
    /// A signal or a start is this much later than it has ever been.
    Overdue(Duration),
}

struct Simulation<'a> {
    scene: Scene<'a>,
    precedents: Precedents<'a>,
    now: Moment,
    /// By task, as are the doubts.
    prospects: Vec<Prospect>,
    doubts: Vec<Option<Doubt>>,
    /// The end of the last run that was added of each batch.
    last_of: HashMap<String, usize>,
}

/// One run, open or to come.
struct Cast<'a> {
    book: OrderBook<'a>,
    tree: Option<&'a Underway>,
    attempts: HashMap<BatchId, Vec<AttemptRow>>,
    asked_at: Moment,
}

/// Each position must have an origin for every table that it lacks.
pub fn simulate(evidence: &mut Evidence<'_>, positions: &[&Position<'_>]) -> Result<Vec<(Range, Option<Doubt>)>> {
    let Evidence { context, project, environment, now, .. } = *evidence;
    let key = |origin: &Origin, due: &Due| {
        (origin.clone(), (!matches!(origin, Origin::Run(_))).then_some((due.business_date, due.since)))
    };
    let competing =
        evidence.open.iter().filter(|run| run.held_until > Some(now) && project.is_runnable(&run.definition));
    let mut origins: BTreeMap<_, Option<&Position<'_>>> =
        competing.map(|run| ((Origin::Run(run.id), None), None)).collect();
    for position in positions {
        origins.extend(
            position
                .lacks
                .iter()
                .flat_map(|lack| &lack.origin)
                .map(|origin| (key(origin, &position.due), Some(*position))),
        );
    }

    let (scene, precedents) = (Scene::new(project, environment), Precedents::open(context, environment)?);
    let mut simulation =
        Simulation { scene, precedents, now, prospects: Vec::new(), doubts: Vec::new(), last_of: HashMap::new() };
    let mut placed: HashMap<_, (Arc<Plan>, Placing)> = HashMap::new();
    let mut awaited = HashMap::new();
    let usual = Request { overrides: evidence.ask(|db, environment| db.overrides(environment))?, ..Request::default() };
    for (key, position) in origins {
        let place = match (&key.0, position) {
            (Origin::Run(root), _) => {
                let tree = evidence.tree(*root)?;
                let book = OrderBook {
                    context,
                    project,
                    plan: &tree.plan,
                    environment,
                    business_date: tree.root.business_date,
                    request: &tree.request,
                };
                let started = tree.runs.iter().flatten().filter(|run| run.attempts > 0).map(|run| run.id);
                let attempts = evidence.ask(|db, _| db.attempts_by_run(started))?;
                (
                    Arc::clone(&tree.plan),
                    simulation.add(&Cast { book, tree: Some(&tree), attempts, asked_at: tree.asked_at() })?,
                )
            }
            (Origin::Coming(name, slot), Some(position)) => {
                let (plan, business_date) = (project.kept_plan(name)?, position.due.business_date);
                let start = slot.map_or_else(|| usual_start(evidence, name, position), |_| Ok(None))?;
                let asked_at = slot.unwrap_or(now.shifted(start.as_ref().map_or(0.0, Punctuality::usual)));
                let book = OrderBook { context, project, plan: &plan, environment, business_date, request: &usual };
                let at = simulation.add(&Cast { book, tree: None, attempts: HashMap::new(), asked_at })?;
                match slot {
                    Some(slot) => simulation.prospects[at.gate(0)].not_before = slot.seconds_after(now),
                    None => {
                        // Nothing queues behind a start that may never come.
                        simulation.last_of.remove(name);
                        simulation.await_signal(at.gate(0), start);
                    }
                }
                (plan, at)
            }
            (Origin::Outside(table, running), Some(position)) => {
                let coming = evidence
                    .ask(|db, _| evidence.outside[table.identity()].punctuality(db, &position.due, *running, now))?;
                awaited.insert(key, simulation.add_outside(coming));
                continue;
            }
            (Origin::Coming(..) | Origin::Outside(..), None) => continue,
        };
        placed.insert(key, place);
    }

    let goal = |position: &&Position<'_>| {
        let origins = position
            .lacks
            .iter()
            .filter_map(|lack| Some((lack.table, placed.get(&key(lack.origin.as_ref()?, &position.due))?)));
        let ends = origins.flat_map(|(table, (plan, at))| {
            project.writers_in(plan, std::slice::from_ref(table)).into_iter().map(|node| at.end(node))
        });
        let outside = position.lacks.iter().filter_map(|lack| awaited.get(&key(lack.origin.as_ref()?, &position.due)));
        ends.chain(outside.copied()).collect()
    };
    Ok(simulation.conclude(&positions.iter().map(goal).collect::<Vec<_>>()))
}

/// When a batch without a slot was first started on other days. A backfill says nothing of that.
fn usual_start(
    evidence: &Evidence<'_>,
    name: &str,
    Position { agenda, due, .. }: &Position<'_>,
) -> Result<Option<Punctuality>> {
    let (rhythm, mut by_date) = (&agenda.rhythm, BTreeMap::<NaiveDate, f64>::new());
    for (date, at) in evidence.ask(|db, environment| db.starts(environment, name, None, STARTS_REMEMBERED))? {
        let shift: TimeDelta = due.business_date - date;
        let moved = Moment::on_the_clock(at.in_zone(rhythm.zone).naive_local() + shift, rhythm.zone);
        if rhythm.date_at(at) == date && date != due.business_date && Some(moved) >= due.since {
            by_date.insert(date, moved.seconds_after(evidence.now));
        }
    }
    Ok(Punctuality::of(by_date.into_values().collect(), true))
}

impl Simulation<'_> {
    fn add(&mut self, cast: &Cast<'_>) -> Result<Placing> {
        let (OrderBook { project, plan, .. }, name) = (cast.book, &cast.book.plan.nodes[0].step.run);
        let at = self.scene.add(plan)?;
        self.prospects.resize(self.scene.network.tasks.len(), Prospect::default());
        self.doubts.resize(self.prospects.len(), None);
        let earlier = self.last_of.insert(name.clone(), at.end(0));
        if let Some(earlier) = earlier.filter(|_| {
            project.starts_by_itself(name) && cast.tree.is_none_or(|tree| tree.root.state == RunState::Queued)
        }) {
            self.scene.network.tasks[earlier].next.push(at.gate(0));
        }
        for (index, node) in plan.nodes.iter().enumerate() {
            let run = cast.tree.and_then(|tree| tree.runs[index].as_ref());
            let is_over =
                cast.tree.is_some_and(|tree| tree.doomed[index] || run.is_none_or(|run| run.state.is_finished()));
            let wait = project
                .wait_of(&node.step.run)
                .filter(|_| !is_over && run.is_none_or(|run| run.wait.0.signal.is_none()));
            if node.is_batch && wait.is_none() {
                continue;
            }
            let all = self.precedents.of(&node.step)?;
            let past: Vec<&Precedent> = all.iter().filter(|past| run.is_none_or(|run| run.root != past.root)).collect();
            if let Some(signal) = wait {
                // What is there at the first look still has to settle.
                let settled =
                    run.and_then(RunRow::lacks_signal_since).map(|since| since.after(signal.settle(true) * 2));
                let times = past
                    .iter()
                    .filter_map(|past| Some(cast.asked_at.shifted(past.signal_after?)))
                    .map(|at| settled.map_or(at, |settled| at.max(settled)));
                self.await_signal(
                    at.gate(index),
                    Punctuality::of(times.map(|at| at.seconds_after(self.now)).collect(), settled.is_some()),
                );
            }
            if !node.is_batch {
                self.add_job(cast, (at, index), run, is_over, &past);
            }
        }
        Ok(at)
    }

    /// Gives its task.
    fn add_outside(&mut self, coming: Option<Punctuality>) -> usize {
        let task = self.prospects.len();
        self.scene.network.tasks.push(Default::default());
        self.prospects.push(Prospect::default());
        self.doubts.push(None);
        self.await_signal(task, coming);
        task
    }

    fn await_signal(&mut self, task: usize, signal: Option<Punctuality>) {
        self.doubts[task] = signal.as_ref().map_or(Some(Doubt::TooLittleHistory), |signal| {
            signal.is_overdue().then(|| Doubt::Overdue(Duration::from_secs_f64(signal.lateness())))
        });
        self.prospects[task].signal = signal;
    }

    fn add_job(
        &mut self,
        cast: &Cast<'_>,
        (at, node): (Placing, usize),
        run: Option<&RunRow>,
        is_over: bool,
        past: &[&Precedent],
    ) {
        let (end, now) = (at.end(node), self.now);
        let samples: Vec<Sample> = past.iter().filter_map(|past| past.sample).collect();
        let attempt = run.and_then(|run| Some((run.state, cast.attempts.get(&run.id)?.last()?)));
        let (stage, bytes) = match attempt {
            Some((state, last)) if state.is_done() => {
                (Some(Stage::Done { seconds: last.seconds(now) }), Some(last.bytes_read as f64))
            }
            _ if is_over => (None, None),
            Some((RunState::Running, last)) => {
                let stage = Stage::Running { elapsed: last.seconds(now), share_done: share_done(last, past, now) };
                (Some(stage), Some(last.bytes_to_read as f64))
            }
            _ => (
                Some(Stage::ToDo),
                samples.first().filter(|sample| sample.bytes > 0.0).and_then(|_| input_size(&cast.book, node)),
            ),
        };
        let task = &mut self.scene.network.tasks[end];
        task.is_running = matches!(stage, Some(Stage::Running { .. }));
        if is_over {
            task.lanes.clear();
        }
        let job = stage.and_then(|stage| {
            Some(Job {
                expectation: Expectation::of(&samples, cast.book.business_date, bytes)?,
                run: at.gate(0),
                stage,
            })
        });
        self.doubts[end] = (job.is_none() && !is_over).then_some(Doubt::TooLittleHistory);
        let retry = run.and_then(|run| run.not_before).filter(|_| !is_over);
        self.prospects[end] = Prospect { not_before: retry.map_or(0.0, |at| at.seconds_after(now)), signal: None, job };
    }

    fn conclude(self, goals: &[Vec<usize>]) -> Vec<(Range, Option<Doubt>)> {
        let Self { scene, prospects, mut doubts, precedents, .. } = self;
        drop(precedents);
        for task in scene.network.play(&vec![Timing::default(); prospects.len()]).order {
            scene.network.tasks[task].next.iter().for_each(|next| doubts[*next] = doubts[*next].max(doubts[task]));
        }
        let ranges = trials::forecast(&scene.network, &prospects, goals).into_iter().zip(goals);
        ranges.map(|(range, goal)| (range, goal.iter().filter_map(|task| doubts[*task]).max())).collect()
    }
}

/// A load tells how much of its files it has read, and its history how much of its time the reading takes.
fn share_done(attempt: &AttemptRow, past: &[&Precedent], now: Moment) -> Option<f64> {
    let read = match attempt.reading_ms {
        0 => attempt.bytes_read as f64 / attempt.bytes_to_read.max(1) as f64,
        ms => attempt.seconds(now) / (ms as f64 / 1000.0),
    };
    Some(read * median(past.iter().filter_map(|past| past.reading_share))).filter(|share| *share > 0.0 && *share < 1.0)
}

/// The size of a load's files, if they are all there already.
fn input_size(book: &OrderBook<'_>, node: usize) -> Option<f64> {
    let load = book.project.jobs.items.get(&book.plan.nodes[node].step.run)?.load.as_ref()?;
    book.with_scope(node, BatchId(0), &Values::new(), |scope| {
        let files = load.from.values().map(|source| {
            Some(local_files(&scope.render(&source.file).ok()?.param.value, &book.context.folder))
                .filter(|files| !files.is_empty())
        });
        files.collect::<Option<Vec<_>>>()?.concat().iter().map(|file| Some(file.bytes? as f64)).sum()
    })
}
