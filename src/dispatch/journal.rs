//! Writes a running attempt's log, transfers and measures to the repository, a few times a second.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use chrono::Utc;

use crate::model::batch_id::BatchId;
use crate::model::error::Result;
use crate::model::file_transfer::FileTransfer;
use crate::model::report::{FIRST_LOG_BYTES, FIRST_LOG_LINES, LAST_LOG_LINES};
use crate::model::state::Stream;
use crate::model::wording::count;
use crate::repository::attempts::Measures;
use crate::repository::db::Db;
use crate::repository::logs::NewLine;
use crate::repository::pool::Repository;

const PAUSE: Duration = Duration::from_millis(200);
/// Keeps each write short, so that leases are renewed on time.
const LINES_IN_A_WRITE: usize = 1000;

pub struct Journal {
    root: BatchId,
    run: BatchId,
    attempt: i32,
    unwritten: Vec<NewLine>,
    kept: (usize, usize),
    last: VecDeque<NewLine>,
    dropped: i64,
    measured: Measures,
    /// Not written yet, by their positions.
    pub transfers: BTreeMap<i32, FileTransfer>,
    written_at: Instant,
}

impl Journal {
    pub fn new(root: BatchId, run: BatchId, attempt: i32) -> Self {
        let (unwritten, last, measured, transfers) = Default::default();
        Self {
            root,
            run,
            attempt,
            unwritten,
            kept: (0, 0),
            last,
            dropped: 0,
            measured,
            transfers,
            written_at: Instant::now(),
        }
    }

    pub fn add(&mut self, stream: Stream, text: &str) {
        let line = NewLine { at: Utc::now().into(), stream, text: text.replace('\0', "\u{fffd}") };
        let (lines, bytes) = &mut self.kept;
        if *lines < FIRST_LOG_LINES && *bytes < FIRST_LOG_BYTES {
            (*lines, *bytes) = (*lines + 1, *bytes + text.len());
            return self.unwritten.push(line);
        }
        self.last.push_back(line);
        if self.last.len() > LAST_LOG_LINES {
            self.last.pop_front();
            self.dropped += 1;
        }
    }

    /// The runner has dropped them, so what follows is the end.
    pub fn leave_out(&mut self, lines: u64) {
        (self.kept.0, self.dropped) = (FIRST_LOG_LINES, self.dropped.saturating_add_unsigned(lines));
    }

    /// If the repository is away, the lines wait for the next time.
    pub fn write_if_due(&mut self, repository: &Repository, measures: &Measures) {
        let due = self.written_at.elapsed() >= PAUSE || self.unwritten.len() == LINES_IN_A_WRITE;
        if due && (!self.unwritten.is_empty() || !self.transfers.is_empty() || self.measured != *measures) {
            if repository.write(|db| self.write(db, measures)).is_ok() {
                self.unwritten.clear();
                self.transfers.clear();
                self.measured = measures.clone();
            }
            self.written_at = Instant::now();
        }
    }

    /// After this, one more [`Self::write`] completes the log.
    pub fn close(&mut self) {
        if let Some(next) = self.last.front().filter(|_| self.dropped > 0) {
            let text = format!("the log is too long: {} left out here", count(self.dropped, "line"));
            self.unwritten.push(NewLine { at: next.at, stream: Stream::Backroom, text });
        }
        self.unwritten.extend(self.last.drain(..));
    }

    pub fn write(&self, db: &mut Db<'_>, measures: &Measures) -> Result<()> {
        db.append_log(self.root, self.run, self.attempt, &self.unwritten)?;
        self.transfers.iter().try_for_each(|(position, transfer)| db.record_transfer(self.run, *position, transfer))?;
        db.record_measures(self.run, self.attempt, measures)
    }
}
