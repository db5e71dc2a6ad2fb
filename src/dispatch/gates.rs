//! What can hold a run back when its steps are in order: an earlier run of the same batch, and its `[wait]`.
//! Neither takes a slot.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::time::Duration;

use super::tree::Tree;
use super::waiter::Waiter;
use crate::model::definition::signal::Signal;
use crate::model::error::{Error, Result};
use crate::model::listing::cell;
use crate::model::overrides::OverrideKind;
use crate::model::state::{RunKind, RunState, Stream};
use crate::repository::db::Db;
use crate::repository::leases::{ABANDONED_AFTER, OpenRun};
use crate::repository::logs::NewLine;
use crate::runs::orders::OrderBook;

pub struct Gates<'a, W> {
    book: OrderBook<'a>,
    wake: W,
    waiters: HashMap<usize, Waiter>,
}

impl<'a, W: Fn() + Clone + Send + 'static> Gates<'a, W> {
    pub fn new(book: OrderBook<'a>, wake: W) -> Self {
        Self { book, wake, waiters: HashMap::new() }
    }

    /// True if a gate has opened or a wait has failed, so that there is more to decide.
    pub fn try_all(&mut self, db: &mut Db<'_>, tree: &mut Tree<'_>, gated: &[usize]) -> Result<bool> {
        self.waiters.retain(|node, _| gated.contains(node));
        let mut has_changed = false;
        for &node in gated {
            has_changed |= match self.book.project.wait_of(&tree.runs[node].definition) {
                Some(signal) if tree.has_turn => self.wait(db, tree, node, signal)?,
                _ => take_turn(db, tree)?,
            };
        }
        Ok(has_changed)
    }

    fn wait(&mut self, db: &mut Db<'_>, tree: &mut Tree<'_>, node: usize, signal: &Signal) -> Result<bool> {
        if tree.runs[node].wait.0.since.is_none() {
            let run = &mut tree.runs[node];
            run.wait.0.since = Some(db.now()?);
            let redirected = self.book.request.overrides.get(OverrideKind::Connection, signal.connection());
            run.overrides.0 = Vec::from_iter(redirected.filter(|_| signal.query.is_some()).cloned());
            tree.enter(db, node, RunState::Waiting)?;
        }
        let waiter = match self.waiters.entry(node) {
            Entry::Occupied(waiter) => waiter.into_mut(),
            Entry::Vacant(place) => {
                match Waiter::start(
                    &self.book,
                    (node, &tree.runs[node]),
                    &tree.outputs_before(node),
                    signal,
                    self.wake.clone(),
                ) {
                    Ok(waiter) => place.insert(waiter),
                    Err(error) => return tree.fail(db, node, &error.within("in [wait]")).map(|()| true),
                }
            }
        };
        let asked_at = self.book.request.asked_at(&tree.runs[0]);
        let (news, run) = (waiter.news(), &mut tree.runs[node]);
        let awaited = format!("{}{}", waiter.awaited, cell(news.hindrance.map(|why| format!("; {why}"))));
        match news.found {
            Some(sighting) if waiter.consumer.may_take(db, &sighting)? => {
                waiter.consumer.take(db, &sighting, run.id)?;
                let line = NewLine {
                    at: db.now()?,
                    stream: Stream::Backroom,
                    text: format!("the signal has come: {}", sighting.value),
                };
                db.append_log(run.root, run.id, run.attempts, &[line])?;
                let now = db.now()?;
                let came_after = if news.was_missed { now.since(asked_at) } else { Duration::ZERO };
                (run.wait.0.ended_at, run.wait.0.came_after_ms) = (Some(now), Some(came_after.as_millis() as u64));
                (run.wait.0.signal, run.note, run.error) = (Some(sighting.value), None, None);
                let state = if run.kind == RunKind::Batch { RunState::Waiting } else { RunState::Queued };
                tree.enter(db, node, state).map(|()| true)
            }
            // Another run was quicker, so the looking starts again.
            Some(_) => {
                self.waiters.remove(&node);
                Ok(true)
            }
            None if news.has_given_up => {
                let why = cell(news.error.map(|error| format!("; {error}")));
                let error =
                    Error::unavailable(format!("timed out after waiting {} for {awaited}{why}", signal.timeout()));
                tree.fail(db, node, &error).map(|()| true)
            }
            None => tree.remark(db, node, Some(format!("waiting for {awaited}")), news.error).map(|()| false),
        }
    }
}

/// A run that has been taken over asks again, since another may have passed it while nobody held it.
fn take_turn(db: &mut Db<'_>, tree: &mut Tree<'_>) -> Result<bool> {
    let (run, abandoned) = (&tree.runs[0], db.now()?.before(ABANDONED_AFTER));
    let is_ahead = |other: &OpenRun| {
        other.definition == run.definition
            && other.held_until > Some(abandoned)
            && (other.has_turn || other.id < run.id)
    };
    let ahead = db.open_runs(&run.environment)?.into_iter().filter(is_ahead).map(|other| other.id).min();
    tree.has_turn = ahead.is_none();
    if tree.has_turn {
        db.give_turn(tree.runs[0].id)?;
    }
    tree.remark(
        db,
        0,
        ahead.map(|ahead| format!("waiting for run {ahead}, since this batch does not overlap itself")),
        None,
    )?;
    Ok(tree.has_turn)
}
