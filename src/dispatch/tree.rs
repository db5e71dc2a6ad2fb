//! The runs of one tree as its driver holds them, and the recording of each change to them.
//! Every method that takes a `Db` is called inside the driver's transaction.

use std::collections::HashMap;

use super::attendant::{End, Ending};
use crate::model::batch_id::BatchId;
use crate::model::definition::job::Job;
use crate::model::definition::signal::SIGNAL_PARAM;
use crate::model::error::{Error, Result};
use crate::model::event::{Event, Finish};
use crate::model::flow::{self, Decision, Move};
use crate::model::param::Values;
use crate::model::plan::Plan;
use crate::model::report::Outcome;
use crate::model::state::{AttemptState, RunKind, RunState, Stream};
use crate::model::table::TableName;
use crate::model::wording::duration;
use crate::repository::db::Db;
use crate::repository::logs::NewLine;
use crate::repository::runs::RunRow;
use crate::runs::orders::OrderBook;
use crate::runs::{self, observation};

pub struct Tree<'a> {
    book: OrderBook<'a>,
    plan: &'a Plan,
    /// By the plan's nodes.
    pub runs: Vec<RunRow>,
    /// False while another run of the same batch may be ahead of this one.
    pub has_turn: bool,
}

impl<'a> Tree<'a> {
    pub fn load(db: &mut Db<'_>, book: OrderBook<'a>, root: BatchId) -> Result<Self> {
        let mut by_path: HashMap<String, RunRow> =
            db.run_tree(root)?.into_iter().map(|run| (run.path.clone(), run)).collect();
        let runs: Option<Vec<RunRow>> = book.plan.nodes.iter().map(|node| by_path.remove(&node.path)).collect();
        let runs = runs.ok_or_else(|| Error::internal(format!("run {root} does not match its snapshot")))?;
        let has_turn = !book.project.starts_by_itself(&runs[0].definition) || db.lease(root)?.has_turn;
        Ok(Self { book, plan: book.plan, runs, has_turn })
    }

    pub fn notice_cancellations(&mut self, db: &mut Db<'_>) -> Result<()> {
        for (id, by) in db.cancel_requests(self.runs[0].id)? {
            self.runs.iter_mut().filter(|run| run.id == id).for_each(|run| run.cancelled_by.clone_from(&by));
        }
        Ok(())
    }

    pub fn decide(&self) -> Decision {
        let standing = |run: &RunRow| {
            let awaits = !run.state.is_finished()
                && run.wait.0.signal.is_none()
                && self.book.request.from_extract.is_none()
                && self.book.request.repeats.is_none()
                && self.book.project.wait_of(&run.definition).is_some();
            run.standing(!self.has_turn || awaits)
        };
        flow::decide(self.plan, self.runs.iter().map(standing).collect())
    }

    /// What earlier steps gave, and the nearest signal.
    pub fn outputs_before(&self, node: usize) -> Values {
        let awaited = self.plan.lineage(node).find_map(|around| self.runs[around].wait.0.signal.clone());
        let signal =
            awaited.or_else(|| self.book.request.signal.clone()).map(|signal| (SIGNAL_PARAM.to_owned(), signal));
        signal.into_iter().chain(self.outputs_of_earlier_steps(node)).collect()
    }

    /// Of two with one name, the later wins.
    fn outputs_of_earlier_steps(&self, node: usize) -> Values {
        if self.runs.iter().all(|run| run.outputs.0.is_empty()) {
            return Values::new();
        }
        let mut earlier: Vec<&RunRow> = self
            .plan
            .earlier(node)
            .into_iter()
            .map(|node| &self.runs[node])
            .filter(|run| run.state.is_done())
            .collect();
        earlier.sort_by_key(|run| run.finished_at);
        earlier.into_iter().flat_map(|run| run.outputs.0.clone()).collect()
    }

    pub fn apply(&mut self, db: &mut Db<'_>, &Move { node, state, cause }: &Move) -> Result<()> {
        let cause = cause.map(|cause| &self.runs[cause]);
        let (error, note) = match (state, cause) {
            (RunState::Failed, Some(cause)) => {
                (Some(format!("{}: {}", cause.name, cause.error.as_deref().unwrap_or("it was not run"))), None)
            }
            (RunState::Warned, Some(cause)) => {
                (None, cause.error.as_ref().or(cause.note.as_ref()).map(|remark| format!("{}: {remark}", cause.name)))
            }
            (RunState::Skipped, Some(cause)) if cause.state == RunState::Failed => {
                (None, Some(format!("not run, because {} failed", cause.name)))
            }
            (RunState::Skipped, Some(cause)) if cause.state == RunState::Skipped => {
                (None, Some(format!("not run, because {} was not", cause.name)))
            }
            (RunState::Skipped, Some(cause)) => (None, Some(format!("not run, because {} was cancelled", cause.name))),
            (RunState::Cancelled, Some(cause)) => (None, Some(format!("{} was cancelled", cause.name))),
            (RunState::Cancelled, None) => (None, Some(self.cancellation(node))),
            _ => (None, None),
        };
        let caused_by = cause.map(|cause| cause.id);
        (self.runs[node].error, self.runs[node].note) = (error, note);
        self.enter_because(db, node, state, caused_by, None)
    }

    pub fn remark(&mut self, db: &mut Db<'_>, node: usize, note: Option<String>, error: Option<String>) -> Result<()> {
        let run = &mut self.runs[node];
        if (&run.note, &run.error) == (&note, &error) {
            return Ok(());
        }
        (run.note, run.error) = (note, error);
        db.save_run(run)
    }

    /// For a failure that is no attempt's: an order that cannot be made, or a signal that does not come.
    pub fn fail(&mut self, db: &mut Db<'_>, node: usize, error: &Error) -> Result<()> {
        (self.runs[node].error, self.runs[node].note) = (Some(error.message.clone()), None);
        self.enter(db, node, RunState::Failed)
    }

    /// Records how an attempt ended, and with that whether its job is done, has failed or will be tried again.
    pub fn settle(&mut self, db: &mut Db<'_>, node: usize, job: &Job, ending: &Ending) -> Result<()> {
        let Ending { end, outcome, measures, journal, attempt } = ending;
        let (attempt_state, mut error) = match end {
            End::Done => (if outcome.warned { AttemptState::Warned } else { AttemptState::Succeeded }, None),
            End::Cancelled => (AttemptState::Cancelled, None),
            End::Failed(error) => (AttemptState::Failed, Some(error.clone())),
            End::TimedOut => (AttemptState::TimedOut, job.timeout.map(|timeout| format!("timed out after {timeout}"))),
            End::Lost(error) => (AttemptState::Lost, Some(error.clone())),
            End::Unknown(error) => (AttemptState::Failed, Some(error.clone())),
            End::Abandoned => (AttemptState::Lost, Some("the process that was running this stopped".to_owned())),
        };
        let cancelled = self.plan.lineage(node).any(|around| self.runs[around].cancelled_by.is_some());
        let cancellation = self.cancellation(node);
        let run = &mut self.runs[node];
        journal.write(db, measures)?;
        db.finish_attempt(run.id, *attempt, attempt_state, error.as_deref())?;
        runs::outcome::record(db, self.book.project, run, outcome, *end == End::Done)?;
        if *end != End::Done {
            db.fail_open_transfers(run.id, error.as_deref().unwrap_or(&cancellation))?;
        }
        if let Some(text) = error.clone() {
            let line =
                NewLine { at: db.now()?, stream: Stream::Backroom, text: format!("attempt {attempt} failed: {text}") };
            db.append_log(run.root, run.id, *attempt, &[line])?;
        }
        // The death of a dispatcher is no fault of the job's, so it uses up no retry.
        run.failures += i32::from(error.is_some() && *end != End::Abandoned);

        let crashed = matches!(end, End::Lost(_) | End::Unknown(_) | End::Abandoned);
        let state = match (end, job.back_off(run.failures)) {
            (End::Done, _) if outcome.warned => RunState::Warned,
            (End::Done, _) => RunState::Succeeded,
            (End::Cancelled | End::Abandoned | End::Lost(_), _) if cancelled => {
                (error, run.note) = (None, Some(cancellation));
                RunState::Cancelled
            }
            // Whether to go forward or back is for a person to decide.
            _ if crashed && run.kind == RunKind::Ddl => RunState::Failed,
            _ if crashed && !job.is_safe_to_repeat() => {
                error = error.map(|error| format!("{error}. The job is not `idempotent`, so it was not run again: see how far it got, then restart the run"));
                RunState::Failed
            }
            (End::Abandoned, _) => RunState::Queued,
            (_, Some(pause)) if !cancelled => {
                (run.not_before, run.note) = (
                    Some(db.now()?.after(pause)),
                    Some(format!("retry {} of {} after {}", run.failures, job.retries, duration(pause))),
                );
                RunState::Waiting
            }
            _ => RunState::Failed,
        };
        run.error = error;
        for target in &outcome.targets {
            let (environment, connection, table) =
                (run.environment.clone(), target.connection.clone(), target.table.clone());
            db.publish(&Event::TableWritten {
                batch_id: run.id,
                environment,
                business_date: run.business_date,
                connection,
                table,
            })?;
        }
        self.enter_because(db, node, state, None, Some(outcome))?;
        let asked_at = self.book.request.asked_at(&self.runs[0]);
        for target in outcome.targets.iter().filter(|target| state.is_done() && self.is_loaded(&target.table)) {
            db.record_load(&self.runs[node], &target.table, asked_at)?;
        }
        self.add_up(db, node)
    }

    /// A table that several steps write is loaded when the last of them is done.
    fn is_loaded(&self, table: &TableName) -> bool {
        let undone = self.runs.iter().filter(|run| !run.state.is_done() && !run.waived);
        let mut to_write = undone
            .filter_map(|run| self.book.project.facts.get(&run.definition))
            .flat_map(|facts| &facts.tables.writes);
        to_write.all(|other| other.identity() != table.identity())
    }

    pub fn enter(&mut self, db: &mut Db<'_>, node: usize, state: RunState) -> Result<()> {
        self.enter_because(db, node, state, None, None)
    }

    fn enter_because(
        &mut self,
        db: &mut Db<'_>,
        node: usize,
        state: RunState,
        caused_by: Option<BatchId>,
        outcome: Option<&Outcome>,
    ) -> Result<()> {
        let (run, now) = (&mut self.runs[node], db.now()?);
        run.state = state;
        if state == RunState::Running {
            run.started_at.get_or_insert(now);
        }
        if state.is_finished() {
            run.finished_at = Some(now);
            let RunRow {
                id: batch_id,
                root,
                name,
                environment,
                business_date,
                rows_written,
                rows_rejected,
                error,
                note,
                ..
            } = run.clone();
            let finish = Finish {
                batch_id,
                root,
                name,
                environment,
                business_date,
                state,
                caused_by,
                rows_written,
                rows_rejected,
                error,
                note,
            };
            db.publish(&Event::RunFinished(finish))?;
            if let Some(seen) = observation::of(self.book.project, run, outcome) {
                db.observe(&run.environment, &[&seen])?;
            }
        }
        db.save_run(run)
    }

    fn cancellation(&self, node: usize) -> String {
        let by = self.plan.lineage(node).find_map(|around| self.runs[around].cancelled_by.as_ref());
        by.map_or("cancelled".to_owned(), |by| format!("cancelled by {by}"))
    }

    /// Brings the counts of the batches around a job up to date.
    fn add_up(&mut self, db: &mut Db<'_>, node: usize) -> Result<()> {
        let counts = |run: &RunRow| (run.rows_read, run.rows_written, run.rows_rejected);
        for batch in self.plan.lineage(node).skip(1) {
            let steps = self.plan.nodes[batch].children.iter().map(|child| counts(&self.runs[*child]));
            let sums = steps.fold((0, 0, 0), |sum, step| (sum.0 + step.0, sum.1 + step.1, sum.2 + step.2));
            let run = &mut self.runs[batch];
            if counts(run) != sums {
                (run.rows_read, run.rows_written, run.rows_rejected) = sums;
                db.save_run(run)?;
            }
        }
        Ok(())
    }
}
