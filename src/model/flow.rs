//! Decides what happens next in a run, from its plan and the states of its parts.
//!
//! A failure skips what depends on it and lets the other branches go on. A step marked `always` runs all the
//! same, but passes the failure on to the steps after it.

use super::plan::{Need, Plan, Point};
use super::state::RunState;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Standing {
    pub state: RunState,
    /// An operator skipped it, so what comes after may run.
    pub waived: bool,
    pub cancel_requested: bool,
    /// It may not start before its turn, or its signal, has come.
    pub is_gated: bool,
}

#[derive(Debug, Default)]
pub struct Decision {
    /// In the order in which they follow from each other.
    pub moves: Vec<Move>,
    /// Jobs that may start, and wait only for a slot or for their back-off.
    pub ready: Vec<usize>,
    /// Jobs and batches that nothing holds back but their gate.
    pub gated: Vec<usize>,
    /// Running jobs that have been cancelled.
    pub to_stop: Vec<usize>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Move {
    pub node: usize,
    pub state: RunState,
    /// The run whose failure or cancellation brought this about.
    pub cause: Option<usize>,
}

pub fn decide(plan: &Plan, standings: Vec<Standing>) -> Decision {
    let mut flow = Flow { plan, held_by: vec![None; standings.len()], standings, decision: Decision::default() };
    for point in &plan.order {
        match *point {
            Point::Start(node) => flow.start(node),
            Point::End(node) if plan.nodes[node].is_batch => flow.end_batch(node),
            Point::End(_) => {}
        }
    }
    flow.decision.ready.sort_unstable();
    flow.decision
}

/// Which nodes will not get done, even if all that can still run succeeds.
pub fn doomed(plan: &Plan, mut standings: Vec<Standing>) -> Vec<bool> {
    standings.iter_mut().for_each(|standing| standing.is_gated = false);
    loop {
        let Decision { moves, ready, to_stop, .. } = decide(plan, standings.clone());
        let is_running = |node: &usize| !plan.nodes[*node].is_batch && standings[*node].state == RunState::Running;
        let going: Vec<usize> = (0..standings.len()).filter(is_running).chain(ready).collect();
        if moves.is_empty() && going.is_empty() {
            return standings.iter().map(|standing| !standing.state.is_done()).collect();
        }
        moves.into_iter().for_each(|change| standings[change.node].state = change.state);
        going.into_iter().for_each(|node| standings[node].state = RunState::Succeeded);
        to_stop.into_iter().for_each(|node| standings[node].state = RunState::Cancelled);
    }
}

struct Flow<'a> {
    plan: &'a Plan,
    standings: Vec<Standing>,
    /// For each node, the failure upstream that keeps it, and what comes after it, from running.
    held_by: Vec<Option<usize>>,
    decision: Decision,
}

impl Flow<'_> {
    fn state(&self, node: usize) -> RunState {
        self.standings[node].state
    }

    fn set(&mut self, node: usize, state: RunState, cause: Option<usize>) {
        self.standings[node].state = state;
        self.decision.moves.push(Move { node, state, cause });
    }

    fn cancelled_at(&self, node: usize) -> Option<usize> {
        self.plan.lineage(node).find(|around| self.standings[*around].cancel_requested)
    }

    fn start(&mut self, index: usize) {
        let node = &self.plan.nodes[index];
        let parent_state = node.parent.map_or(RunState::Running, |parent| self.state(parent));
        let inherited = node.parent.filter(|_| parent_state.is_finished()).and_then(|parent| self.held_by[parent]);
        self.held_by[index] = inherited.or_else(|| node.needs.iter().find_map(|need| self.failure_behind(index, need)));

        match (self.state(index), self.cancelled_at(index)) {
            (state, _) if state.is_finished() => {}
            (RunState::Running, Some(_)) if !node.is_batch => self.decision.to_stop.push(index),
            (RunState::Running, _) => {}
            (RunState::Queued, Some(at)) if at != index => self.set(index, RunState::Skipped, Some(at)),
            (_, Some(_)) => self.set(index, RunState::Cancelled, None),
            _ if parent_state.is_finished() => self.set(index, RunState::Skipped, inherited.or(node.parent)),
            _ if parent_state != RunState::Running => {}
            _ if !node.needs.iter().all(|need| self.state(need.node).is_finished()) => {}
            _ if self.held_by[index].is_some() && !node.step.always => {
                self.set(index, RunState::Skipped, self.held_by[index])
            }
            _ if self.standings[index].is_gated => self.decision.gated.push(index),
            _ if node.is_batch => self.set(index, RunState::Running, None),
            _ => self.decision.ready.push(index),
        }
    }

    /// The failure, if any, that `waiter` meets through one of its needs.
    fn failure_behind(&self, waiter: usize, need: &Need) -> Option<usize> {
        let failure = self.held_by[need.node].or_else(|| self.own_failure(need.node))?;
        // A batch that tolerates failure contains what fails inside it, for everything outside it.
        let contains = |around: usize| {
            let inside = self.plan.subtree(around);
            self.plan.nodes[around].tolerates_failure() && inside.contains(&failure) && !inside.contains(&waiter)
        };
        let tolerated = self.state(failure) == RunState::Failed && self.plan.lineage(need.node).any(contains);
        (!tolerated).then_some(failure)
    }

    fn own_failure(&self, node: usize) -> Option<usize> {
        let Standing { state, waived, .. } = self.standings[node];
        (state.is_finished() && !state.is_done() && !waived).then_some(node)
    }

    fn end_batch(&mut self, batch: usize) {
        let children = &self.plan.nodes[batch].children;
        if self.state(batch) != RunState::Running || !children.iter().all(|child| self.state(*child).is_finished()) {
            return;
        }
        let tolerated =
            |child: usize| self.state(child) == RunState::Failed && self.plan.nodes[child].tolerates_failure();
        let undone: Vec<usize> =
            children.iter().filter_map(|child| self.own_failure(*child)).filter(|child| !tolerated(*child)).collect();
        let first = |state| undone.iter().copied().find(|child| self.state(*child) == state);

        let (state, cause) = if undone.is_empty() {
            let blemish = children.iter().copied().find(|child| self.state(*child) != RunState::Succeeded);
            (if blemish.is_some() { RunState::Warned } else { RunState::Succeeded }, blemish)
        } else if self.cancelled_at(batch).is_some() {
            (RunState::Cancelled, None)
        } else if let Some(child) = first(RunState::Failed).or(first(RunState::Cancelled)) {
            (self.state(child), Some(child))
        } else {
            // Its steps were skipped for a failure outside it.
            let outside = self.held_by[undone[0]];
            self.held_by[batch] = self.held_by[batch].or(outside);
            (if undone.len() == children.len() { RunState::Skipped } else { RunState::Failed }, outside)
        };
        self.set(batch, state, cause);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use rand::rngs::ChaCha8Rng;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::model::definition::batch::{Batch, OnFailure, Step};
    use crate::model::table::TableUse;

    /// Batches that nest, whose steps wait for earlier ones and whose jobs read what earlier jobs write.
    fn random_plan(random: &mut ChaCha8Rng) -> Option<Plan> {
        let mut batches = BTreeMap::new();
        let mut tables = BTreeMap::new();
        for level in 0..3 {
            let mut steps = Vec::new();
            for position in 0..random.random_range(1..5) {
                let nested = level < 2 && random.random_bool(0.3);
                let run = if nested { format!("batch{}", level + 1) } else { format!("job{level}{position}") };
                let read = format!("job{}{}", random.random_range(0..3), random.random_range(0..4));
                let used = TableUse { connection: None, reads: vec![read.into()], writes: vec![run.clone().into()] };
                tables.insert(run.clone(), used);
                steps.push(Step {
                    run,
                    name: Some(format!("step{position}")),
                    after: (0..position).filter(|_| random.random_bool(0.3)).map(|p| format!("step{p}")).collect(),
                    on_failure: if random.random_bool(0.2) { OnFailure::Warn } else { OnFailure::Stop },
                    always: random.random_bool(0.15),
                    ..Step::default()
                });
            }
            batches.insert(
                format!("batch{level}"),
                Batch { steps, sequential: random.random_bool(0.2), ..Batch::default() },
            );
        }
        Plan::build("batch0", &batches, |job| tables.get(job)).ok()
    }

    #[test]
    fn any_plan_ends_with_one_slot_and_hides_no_failure() {
        let mut random = ChaCha8Rng::seed_from_u64(7);
        let mut planned = 0;
        for _ in 0..2000 {
            let Some(plan) = random_plan(&mut random) else { continue };
            planned += 1;
            let queued = Standing { state: RunState::Queued, waived: false, cancel_requested: false, is_gated: false };
            let mut standings = vec![queued; plan.nodes.len()];
            loop {
                let decision = decide(&plan, standings.clone());
                decision.moves.iter().for_each(|change| standings[change.node].state = change.state);
                let Some(&job) = decision.ready.last() else { break };
                for earlier in plan.earlier(job) {
                    assert!(standings[earlier].state.is_finished(), "{plan:#?}");
                }
                standings[job].state = if random.random_bool(0.2) { RunState::Failed } else { RunState::Succeeded };
            }
            assert!(standings.iter().all(|standing| standing.state.is_finished()), "{plan:#?}");
            let failed = || (0..standings.len()).filter(|node| standings[*node].state == RunState::Failed);
            let untolerated =
                failed().any(|node| !plan.lineage(node).any(|around| plan.nodes[around].tolerates_failure()));
            match standings[0].state {
                RunState::Succeeded => assert!(standings.iter().all(|s| s.state == RunState::Succeeded)),
                RunState::Warned => assert!(failed().count() > 0 && !untolerated, "{plan:#?}"),
                _ => assert!(failed().count() > 0, "{plan:#?}"),
            }
        }
        assert!(planned > 1000);
    }
}
