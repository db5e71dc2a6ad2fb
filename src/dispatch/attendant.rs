//! Sees one attempt through to an end that is certain.
//!
//! An attempt that stops without a clear result may have committed, or may be about to. So before it is called
//! lost, cancelled or timed out, a fence order ends its processes and asks the ledger.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::executor::{Heard, Listener, execute};
use super::journal::Journal;
use crate::context::Context;
use crate::model::batch_id::BatchId;
use crate::model::file_transfer::FileTransfer;
use crate::model::order::Order;
use crate::model::report::{Counts, Outcome, Status};
use crate::model::state::Stream;
use crate::repository::attempts::Measures;
use crate::runs::orders::Executor;

const FENCE_TRIES: u32 = 3;
const FENCE_TIMEOUT: Duration = Duration::from_secs(90);

pub struct Attendant {
    context: Context,
    executor: Executor,
    order: Order,
    journal: Journal,
    stop: Arc<AtomicBool>,
    deadline: Option<Instant>,
    /// Why the runner was asked to stop, once it has been.
    stopped_for: Option<End>,
    /// While a fence runs, whose measures are not the attempt's.
    measures: Option<Measures>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum End {
    Done,
    Failed(String),
    TimedOut,
    Cancelled,
    /// Its runner died.
    Lost(String),
    /// Its dispatcher died.
    Abandoned,
    /// It could not be fenced, so it may still run or commit. Of all attempts with its nonce, only one can commit.
    Unknown(String),
}

pub struct Ending {
    pub attempt: i32,
    pub end: End,
    pub outcome: Outcome,
    pub measures: Measures,
    pub journal: Journal,
}

impl Attendant {
    pub fn new(context: &Context, root: BatchId, executor: Executor, order: Order, stop: Arc<AtomicBool>) -> Self {
        let journal = Journal::new(root, order.batch_id, order.attempt);
        Self {
            context: context.clone(),
            executor,
            order,
            journal,
            stop,
            deadline: None,
            stopped_for: None,
            measures: None,
        }
    }

    pub fn run(mut self, timeout: Option<Duration>) -> Ending {
        self.deadline = timeout.map(|timeout| Instant::now() + timeout);
        let heard = self.execute(&self.order.clone());
        let end = match heard.status() {
            Some(Status::Succeeded | Status::Warned) => End::Done,
            Some(Status::Failed) if self.stopped_for.is_none() => End::Failed(heard.error()),
            _ => {
                let end = self.stopped_for.take().unwrap_or_else(|| End::Lost(heard.error()));
                return self.fence(end, heard.measures);
            }
        };
        self.conclude(end, heard.outcome, heard.measures)
    }

    /// For an attempt that an earlier dispatcher started.
    pub fn recover(mut self, measures: Measures) -> Ending {
        self.log(Stream::Backroom, "the dispatcher of this attempt has gone; another has taken over".into());
        self.fence(End::Abandoned, measures)
    }

    fn fence(mut self, end: End, mut measures: Measures) -> Ending {
        measures.counts = Counts { rows_written: 0, ..measures.counts };
        self.measures = Some(measures.clone());
        let mut trouble = String::new();
        for tries in 0..FENCE_TRIES {
            std::thread::sleep(Duration::from_millis(500) * tries);
            (self.deadline, self.stopped_for) = (Some(Instant::now() + FENCE_TIMEOUT), None);
            let heard = self.execute(&self.order.fence());
            match heard.status() {
                Some(Status::Fenced) => {
                    return self.conclude(end, Outcome { counts: measures.counts, ..Outcome::default() }, measures);
                }
                Some(Status::Succeeded | Status::Warned) => {
                    self.log(Stream::Backroom, "the ledger shows that this attempt had committed".into());
                    measures.counts = heard.outcome.counts;
                    return self.conclude(End::Done, heard.outcome, measures);
                }
                _ => trouble = heard.error(),
            }
        }
        let message = match end {
            End::Lost(cause) if cause == trouble => cause,
            End::Lost(cause) => format!("{cause}; how far it got is not known, because {trouble}"),
            _ => format!("the attempt was cut off; how far it got is not known, because {trouble}"),
        };
        self.conclude(End::Unknown(message), Outcome::default(), measures)
    }

    fn execute(&mut self, order: &Order) -> Heard {
        execute(&self.executor.clone(), &self.context.folder.clone(), order, self)
    }

    fn conclude(mut self, end: End, outcome: Outcome, measures: Measures) -> Ending {
        self.journal.close();
        Ending { attempt: self.order.attempt, end, outcome, measures, journal: self.journal }
    }
}

impl Listener for Attendant {
    fn log(&mut self, stream: Stream, text: String) {
        self.journal.add(stream, &text);
    }

    fn transfer(&mut self, position: i32, transfer: FileTransfer) {
        self.journal.transfers.insert(position, transfer);
    }

    fn tick(&mut self, measures: &Measures) -> bool {
        self.journal.write_if_due(&self.context.repository, self.measures.as_ref().unwrap_or(measures));
        let cancelled = self.measures.is_none() && self.stop.load(Ordering::Relaxed);
        let late = self.deadline.is_some_and(|deadline| Instant::now() >= deadline);
        if self.stopped_for.is_none() && (cancelled || late) {
            self.stopped_for = Some(if cancelled { End::Cancelled } else { End::TimedOut });
        }
        self.stopped_for.is_some()
    }
}
