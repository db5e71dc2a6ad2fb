//! Sees one attempt through to an end that is certain.
//!
//! An attempt that stops without a clear result may have committed, or may be about to. So before it is called
//! lost, cancelled or timed out, a fence order ends its processes and asks the ledger.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::executor::{adopt, execute};
use super::hearing::{Heard, Listener, Wish};
use super::journal::Journal;
use crate::context::Context;
use crate::model::batch_id::BatchId;
use crate::model::file_transfer::FileTransfer;
use crate::model::order::Order;
use crate::model::report::{Counts, Outcome, Status};
use crate::model::state::Stream;
use crate::repository::attempts::Measures;
use crate::runs::executor::Executor;

const FENCE_TRIES: u32 = 3;
const FENCE_TIMEOUT: Duration = Duration::from_secs(90);
const TIME_TO_CATCH_UP: Duration = Duration::from_secs(5);

/// What a driver wants of one of its attendants.
#[derive(Clone)]
pub struct SharedWish(Arc<Mutex<Wish>>);

pub struct Attendant {
    context: Context,
    executor: Executor,
    order: Order,
    journal: Journal,
    wish: SharedWish,
    began: Instant,
    time_allowed: Option<Duration>,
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

impl SharedWish {
    pub fn new() -> Self {
        Self(Arc::new(Mutex::new(Wish::GoOn)))
    }

    pub fn set(&self, wish: Wish) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = wish;
    }

    fn get(&self) -> Wish {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Attendant {
    pub fn new(context: &Context, root: BatchId, executor: Executor, order: Order, wish: SharedWish) -> Self {
        let journal = Journal::new(root, order.batch_id, order.attempt);
        Self {
            context: context.clone(),
            time_allowed: executor.timeout,
            executor,
            order,
            journal,
            wish,
            began: Instant::now(),
            stopped_for: None,
            measures: None,
        }
    }

    pub fn run(mut self) -> Ending {
        let heard = self.execute(&self.order.clone());
        let lost = End::Lost(heard.error());
        self.judge(heard, lost)
    }

    /// For an attempt that an earlier dispatcher started, `age` ago.
    pub fn recover(mut self, known: Measures, age: Duration) -> Ending {
        self.log(Stream::Backroom, "the dispatcher of this attempt has gone; another has taken over".into());
        // How much of that went on waiting for a pod is not known.
        let age = age.saturating_sub(
            self.executor.kubernetes.as_ref().map_or(Duration::ZERO, |cluster| cluster.start_timeout.0),
        );
        self.time_allowed =
            self.time_allowed.map(|timeout| if known.host.is_some() { timeout.saturating_sub(age) } else { timeout });
        // One that has ended meanwhile is heard out, however late that is.
        self.time_allowed = self.time_allowed.map(|left| left.max(TIME_TO_CATCH_UP));
        let (executor, folder, order) = (self.executor.clone(), self.context.folder.clone(), self.order.clone());
        match adopt(&executor, &folder, &order, known.clone(), &mut self) {
            // A runner that has not started has lost its order with that dispatcher.
            Some(heard)
                if heard.measures.host.is_some()
                    && (heard.verdict.is_some() || heard.measures.last_report > known.last_report) =>
            {
                let lost = End::Lost(heard.error());
                self.judge(heard, lost)
            }
            _ => self.judge(Heard { measures: known, ..Heard::default() }, End::Abandoned),
        }
    }

    /// `unexplained` is the end of one that has stopped unasked, without a result.
    fn judge(mut self, heard: Heard, unexplained: End) -> Ending {
        let end = match (heard.status(), self.stopped_for.take()) {
            (Some(Status::Succeeded | Status::Warned), _) => End::Done,
            (Some(Status::Failed | Status::Fenced), None) => End::Failed(heard.error()),
            // It never had its order.
            (Some(Status::Fenced), Some(end)) => end,
            // It is the next dispatcher's to settle.
            (_, Some(End::Abandoned)) => End::Abandoned,
            (_, stopped_for) => return self.fence(stopped_for.unwrap_or(unexplained), heard.measures),
        };
        self.conclude(end, heard.outcome, heard.measures)
    }

    fn fence(mut self, end: End, mut measures: Measures) -> Ending {
        measures.counts = Counts { rows_written: 0, ..measures.counts };
        self.measures = Some(measures.clone());
        let mut trouble = String::new();
        for tries in 0..FENCE_TRIES {
            std::thread::sleep(Duration::from_millis(500) * tries);
            (self.began, self.time_allowed, self.stopped_for) = (Instant::now(), Some(FENCE_TIMEOUT), None);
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

    fn left_out(&mut self, lines: u64) {
        self.journal.leave_out(lines);
    }

    fn transfer(&mut self, position: i32, transfer: FileTransfer) {
        self.journal.transfers.insert(position, transfer);
    }

    fn records_the_result(&self) -> bool {
        self.measures.is_none()
    }

    fn tick(&mut self, measures: &Measures) -> Wish {
        self.journal.write_if_due(&self.context.repository, self.measures.as_ref().unwrap_or(measures));
        // The wait for a pod has a limit of its own.
        if self.executor.kubernetes.is_some() && measures.host.is_none() {
            self.began = Instant::now();
        }
        let is_late = self.time_allowed.is_some_and(|allowed| self.began.elapsed() >= allowed);
        let wanted = match self.wish.get() {
            Wish::Stop if self.measures.is_none() => Some(End::Cancelled),
            Wish::Leave if self.measures.is_none() => Some(End::Abandoned),
            _ => is_late.then_some(End::TimedOut),
        };
        self.stopped_for = self.stopped_for.take().or(wanted);
        match self.stopped_for {
            None => Wish::GoOn,
            Some(End::Abandoned) => Wish::Leave,
            Some(_) => Wish::Stop,
        }
    }
}
