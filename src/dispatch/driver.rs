//! Drives one outermost run to its end, under its lease.
//!
//! Each turn is one transaction: it checks that the lease is still ours, records the attempts that have ended,
//! moves the run on, and claims slots. Attempts start only after that has committed.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::attendant::{Attendant, End, Ending, SharedWish};
use super::crowd::Place;
use super::gates::Gates;
use super::hearing::Wish;
use super::journal::Journal;
use super::kubernetes;
use super::tree::Tree;
use crate::context::Context;
use crate::model::definition::kubernetes::{Kubernetes, job_name};
use crate::model::error::{Error, Fault, Result};
use crate::model::state::{RunKind, RunState};
use crate::project::contents::Project;
use crate::repository::attempts::Slot;
use crate::repository::db::Db;
use crate::repository::leases::{LEASE_TIME, Lease};
use crate::runs::backfill;
use crate::runs::executor::Executor;
use crate::runs::orders::{OrderBook, Prepared};

const RENEW_AFTER: Duration = Duration::from_secs(1);
/// How long the repository may be away before the run is left for another dispatcher.
const PATIENCE: Duration = Duration::from_secs(120);

struct Driver<'a, W> {
    project: &'a Arc<Project>,
    book: OrderBook<'a>,
    lease: &'a Lease,
    tree: Tree<'a>,
    gates: Gates<'a, W>,
    wake: W,
    place: Place,
    /// The orders of jobs that wait for a slot.
    prepared: HashMap<usize, Prepared>,
    /// By node: its pool, and since when it has lacked a slot there.
    pools: Vec<&'a str>,
    slotless: Vec<Option<Instant>>,
    attended: HashMap<usize, Attended>,
    /// Ended, and not yet recorded.
    endings: Vec<NodeEnding>,
    removals: Vec<JoinHandle<()>>,
    /// None only asks for a turn.
    channel: (Sender<Option<NodeEnding>>, Receiver<Option<NodeEnding>>),
}

type NodeEnding = (usize, Ending);

struct Attended {
    wish: SharedWish,
    /// The cluster and the name of its Job, which goes on without this process.
    job: Option<(Kubernetes, String)>,
    thread: JoinHandle<()>,
    /// The warehouse whose ledger gets a row if the attempt succeeds.
    location: Option<String>,
}

#[derive(Default)]
struct Turn {
    launches: Vec<(usize, Prepared)>,
    to_stop: Vec<usize>,
    waiting: bool,
    successor: Option<Lease>,
    has_let_go: bool,
}

/// Gives the run that follows this one in a backfill, which has the same holder.
pub fn drive(context: &Context, lease: &Lease) -> Result<Option<Lease>> {
    let root = context.repository.read(|db| db.run(lease.run))?;
    let project = context.stored(&root.snapshot)?;
    let plan = project.plan(&root.definition)?;
    let (environment, business_date) = (root.environment.as_str(), root.business_date);
    let book =
        OrderBook { context, project: &project, plan: &plan, environment, business_date, request: &lease.request.0 };
    let tree = context.repository.read(|db| Tree::load(db, book, root.id))?;
    let channel = mpsc::channel();
    let waker = channel.0.clone();
    let wake = move || drop(waker.send(None));
    let (gates, place, (prepared, attended, endings)) =
        (Gates::new(book, wake.clone()), Place::take(root.id), Default::default());
    let mut driver = Driver {
        project: &project,
        book,
        lease,
        tree,
        gates,
        wake,
        place,
        prepared,
        pools: plan
            .nodes
            .iter()
            .map(|node| project.find_job(&node.step.run).map_or("", |(job, _)| job.pool()))
            .collect(),
        slotless: vec![None; plan.nodes.len()],
        attended,
        endings,
        removals: Vec::new(),
        channel,
    };
    let outcome = driver.run();
    driver.leave_all();
    outcome
}

impl<'a, W: Fn() + Clone + Send + 'static> Driver<'a, W> {
    fn run(&mut self) -> Result<Option<Lease>> {
        let repository = &self.book.context.repository;
        let (mut last_good, mut in_step) = (Instant::now(), true);
        loop {
            let began = Instant::now();
            let turn = repository.write(|db| self.turn(db, in_step));
            self.place.announce_free_slots(
                turn.as_ref().map_or(0, |turn| self.endings.len().saturating_sub(turn.launches.len())),
            );
            turn.iter().for_each(|_| self.remove_recorded_jobs());
            let pause = match turn {
                Ok(turn) if self.tree.runs[0].state.is_finished() || turn.has_let_go => return Ok(turn.successor),
                Ok(turn) => {
                    (last_good, in_step) = (Instant::now(), true);
                    // After a long freeze the run may be somebody else's. If not, the next turn recovers these claims.
                    self.act(
                        turn,
                        began.elapsed() < LEASE_TIME / 2 || repository.read(|db| self.check_lease(db)).is_ok(),
                    )
                }
                Err(error) if error.fault == Fault::Unavailable && last_good.elapsed() < PATIENCE => {
                    tracing::warn!("run {}: {error}; trying again", self.lease.run);
                    in_step = false;
                    Duration::from_secs(1)
                }
                Err(error) => return Err(error),
            };
            let receiver = &self.channel.1;
            self.endings.extend(receiver.recv_timeout(pause).into_iter().chain(receiver.try_iter()).flatten());
        }
    }

    fn remove_recorded_jobs(&mut self) {
        self.removals.retain(|removal| !removal.is_finished());
        for (cluster, name) in self.endings.iter().filter_map(|(node, _)| self.attended.get(node)?.job.clone()) {
            let folder = self.book.context.folder.clone();
            self.removals.push(std::thread::spawn(move || kubernetes::remove(&cluster, &folder, &name)));
        }
    }

    /// Without `in_step`, the last turn failed, and what it changed in memory may not be what was recorded.
    fn turn(&mut self, db: &mut Db<'_>, in_step: bool) -> Result<Turn> {
        let held_until = self.check_lease(db)?.held_until;
        let now = db.now()?;
        if held_until.is_some_and(|until| until.since(now) < LEASE_TIME - RENEW_AFTER) {
            db.renew_lease(self.lease.run)?;
        }
        if !in_step {
            self.tree = Tree::load(db, self.book, self.lease.run)?;
        }
        self.tree.notice_cancellations(db)?;
        self.record_endings(db)?;

        let mut turn = Turn::default();
        while self.advance(db, &mut turn)? {}
        if self.tree.runs[0].state.is_finished() {
            db.close_lease(self.lease.run)?;
            turn.successor = backfill::go_on(db, self.project, &self.tree.runs[0])?;
        } else if self.is_draining() && turn.launches.is_empty() && !self.is_needed() {
            db.assign_lease(self.lease.run, None)?;
            turn.has_let_go = true;
        }
        Ok(turn)
    }

    /// A promotion waits for its own DDL, so that goes on.
    fn is_draining(&self) -> bool {
        self.book.context.station.is_draining() && self.tree.runs[0].kind != RunKind::Ddl
    }

    /// Whether some attempt would be lost without this process.
    fn is_needed(&self) -> bool {
        let has_ended = |node: &usize| self.endings.iter().any(|(ended, _)| ended == node);
        self.attended.iter().any(|(node, attended)| attended.job.is_none() && !has_ended(node))
    }

    fn check_lease(&self, db: &mut Db<'_>) -> Result<Lease> {
        let lease = db.lease(self.lease.run)?;
        if lease.epoch != self.lease.epoch {
            return Err(Error::conflict(format!(
                "run {} has been taken over by {}",
                lease.run,
                lease.holder.as_deref().unwrap_or("another dispatcher")
            )));
        }
        Ok(lease)
    }

    fn record_endings(&mut self, db: &mut Db<'_>) -> Result<()> {
        for (node, ending) in &self.endings {
            let run = &self.tree.runs[*node];
            // A commit that seemed to fail may have recorded it after all.
            if run.state != RunState::Running || run.attempts != ending.attempt {
                continue;
            }
            if let Some(location) = self
                .attended
                .get(node)
                .and_then(|attended| attended.location.as_ref())
                .filter(|_| ending.end == End::Done)
            {
                db.mark_commit(location, run.id)?;
            }
            let (job, _) = self.book.project.job(&run.definition)?;
            self.tree.settle(db, *node, job, ending)?;
        }
        Ok(())
    }

    /// True when a gate has opened or a job has failed before it could start, so that there is more to decide.
    fn advance(&mut self, db: &mut Db<'_>, turn: &mut Turn) -> Result<bool> {
        let decision = self.tree.decide();
        for change in &decision.moves {
            if change.state == RunState::Running {
                self.tree.runs[change.node].params.0 = self.book.params_of(change.node, self.tree.runs[change.node].id);
            }
            self.tree.apply(db, change)?;
        }
        turn.to_stop = decision.to_stop;
        let mut taken =
            if decision.ready.is_empty() { Vec::new() } else { db.taken_slots(self.book.context.is_server)? };
        let mut failed = false;
        let is_draining = self.is_draining();
        // Of thousands of jobs that are ready, most are behind one for which there was no room.
        let mut full_pools = Vec::new();
        for node in decision.ready.into_iter().filter(|_| !is_draining) {
            let is_known_to_wait = full_pools.contains(&self.pools[node]);
            match if is_known_to_wait { None } else { self.take_slot(db, node, &taken, &mut full_pools)? } {
                None => {
                    turn.waiting = true;
                    if self.tree.runs[node].not_before <= Some(db.now()?) {
                        self.slotless[node].get_or_insert_with(Instant::now);
                    }
                }
                Some(Err(error)) => {
                    self.tree.fail(db, node, &error)?;
                    failed = true;
                }
                Some(Ok(mut prepared)) => {
                    self.claim(db, node, &mut prepared)?;
                    taken.push(prepared.slot.clone());
                    turn.launches.push((node, prepared));
                }
            }
        }
        Ok(self.gates.try_all(db, &mut self.tree, &decision.gated)? || failed)
    }

    /// None while the job has to wait. Otherwise its order, or why there can be none.
    fn take_slot(
        &mut self,
        db: &mut Db<'_>,
        node: usize,
        taken: &[Slot],
        full_pools: &mut Vec<&'a str>,
    ) -> Result<Option<Result<Prepared>>> {
        let OrderBook { project, environment, .. } = self.book;
        let pool = self.pools[node];
        let in_pool = taken.iter().filter(|slot| slot.environment == environment && slot.pool == pool).count();
        if in_pool >= project.environment(environment)?.slots(pool).unwrap_or(1) as usize {
            full_pools.push(pool);
            return Ok(None);
        } else if self.tree.runs[node].not_before > Some(db.now()?) {
            return Ok(None);
        }
        let prepared = match self.prepared.remove(&node).map_or_else(|| self.prepare(node), Ok) {
            Ok(prepared) => prepared,
            failure => return Ok(Some(failure)),
        };
        let file = &prepared.slot.sole_writer_of;
        if file.is_some() && taken.iter().any(|slot| slot.sole_writer_of == *file) {
            self.prepared.insert(node, prepared);
            return Ok(None);
        }
        Ok(Some(Ok(prepared)))
    }

    fn prepare(&self, node: usize) -> Result<Prepared> {
        let run = &self.tree.runs[node];
        self.book.prepare(node, run.id, &run.nonce, &self.tree.outputs_before(node))
    }

    fn claim(&mut self, db: &mut Db<'_>, node: usize, prepared: &mut Prepared) -> Result<()> {
        let run = &mut self.tree.runs[node];
        run.attempts += 1;
        (run.params.0, run.error, run.note, run.not_before) =
            (std::mem::take(&mut prepared.recorded), None, None, None);
        run.overrides.0 = std::mem::take(&mut prepared.overrides);
        prepared.complete(db, run)?;
        let waited = self.slotless[node].take().map_or(Duration::ZERO, |since| since.elapsed());
        db.insert_attempt(run, &prepared.slot, &prepared.executor.name, waited)?;
        self.tree.enter(db, node, RunState::Running)
    }

    /// Does what a committed turn decided. Gives the time to wait before the next one.
    fn act(&mut self, turn: Turn, may_launch: bool) -> Duration {
        for (node, _) in self.endings.drain(..) {
            self.attended.remove(&node);
        }
        if !may_launch {
            return Duration::ZERO;
        }
        for (node, prepared) in turn.launches {
            self.attend(node, prepared, Attendant::run);
        }
        let is_orphan = |node: &usize| {
            self.tree.runs[*node].state == RunState::Running
                && !self.book.plan.nodes[*node].is_batch
                && !self.attended.contains_key(node)
        };
        for node in (0..self.tree.runs.len()).filter(is_orphan).collect::<Vec<_>>() {
            self.recover(node);
        }
        for attended in turn.to_stop.iter().filter_map(|node| self.attended.get(node)) {
            attended.wish.set(Wish::Stop);
        }
        self.place.rest(turn.waiting.then(|| Box::new(self.wake.clone()) as _))
    }

    /// Adopts or ends an attempt that was claimed by a dispatcher, or in a turn, that did not see it through.
    fn recover(&mut self, node: usize) {
        let (root, run, attempt) = (self.lease.run, self.tree.runs[node].id, self.tree.runs[node].attempts);
        let repository = &self.book.context.repository;
        let last = repository
            .read(|db| Ok((db.attempts_by_run([run].into_iter())?.into_values().flatten().last(), db.now()?)));
        // If the repository is away, the next turn tries again.
        let Ok((last, now)) = last else { return };
        let (measures, age) = last.as_ref().map(|row| (row.measures(), now.since(row.started_at))).unwrap_or_default();
        // The settings may send the job elsewhere by now.
        let where_it_began = |mut prepared: Prepared| {
            if let Some(row) = last.filter(|row| row.executor != prepared.executor.name) {
                let own = Executor::named(self.book.context, self.book.environment, &row.executor)?;
                prepared.executor = Executor { timeout: prepared.executor.timeout, ..own };
            }
            Ok(prepared)
        };
        match self.prepare(node).and_then(where_it_began) {
            Ok(mut prepared) => {
                if repository.read(|db| prepared.complete(db, &self.tree.runs[node])).is_ok() {
                    self.attend(node, prepared, move |attendant| attendant.recover(measures, age));
                }
            }
            Err(error) => {
                let end =
                    End::Unknown(format!("the attempt was cut off; how far it got is not known, because {error}"));
                let ending = Ending {
                    attempt,
                    end,
                    outcome: Default::default(),
                    measures,
                    journal: Journal::new(root, run, attempt),
                };
                self.endings.push((node, ending));
            }
        }
    }

    fn attend(&mut self, node: usize, prepared: Prepared, work: impl FnOnce(Attendant) -> Ending + Send + 'static) {
        let (wish, sender) = (SharedWish::new(), self.channel.0.clone());
        let job = prepared.executor.kubernetes.clone().map(|cluster| (cluster, job_name(&prepared.order)));
        let attendant =
            Attendant::new(self.book.context, self.lease.run, prepared.executor, prepared.order, wish.clone());
        let thread = std::thread::spawn(move || drop(sender.send(Some((node, work(attendant))))));
        self.attended.insert(node, Attended { wish, job, thread, location: prepared.location });
    }

    /// For when the driver gives up. What its attempts have come to is the next holder's to find out.
    fn leave_all(self) {
        self.attended.values().for_each(|attended| attended.wish.set(Wish::Leave));
        self.attended
            .into_values()
            .map(|attended| attended.thread)
            .chain(self.removals)
            .for_each(|thread| drop(thread.join()));
    }
}
