//! Reports how one file's transfer goes.

use std::time::{Duration, Instant};

use chrono::Utc;

use super::attempt::Attempt;
use crate::files::meter::Meter;
use crate::model::error::Result;
use crate::model::file_transfer::{FileTransfer, TransferEnd};
use crate::model::report::Body;

const PAUSE: Duration = Duration::from_millis(500);

pub struct TransferRecord<'a> {
    attempt: &'a Attempt,
    /// Among all the transfers of the job run, those of earlier attempts too.
    position: usize,
    pub transfer: FileTransfer,
    reported_at: Instant,
}

impl<'a> TransferRecord<'a> {
    pub fn new(attempt: &'a Attempt, position: usize, transfer: FileTransfer) -> Self {
        Self { attempt, position, transfer, reported_at: Instant::now() }
    }

    pub fn progress(&mut self, read: &Meter, written: &Meter) {
        (self.transfer.from.bytes, self.transfer.to.bytes) = (read.bytes(), written.bytes());
        if self.reported_at.elapsed() >= PAUSE {
            self.report();
        }
    }

    /// Takes the meter of the original, and the copy.
    pub fn conclude(&mut self, outcome: Result<(Meter, TransferEnd)>) -> Result<()> {
        let outcome = outcome.map(|(read, copy)| {
            (self.transfer.from.bytes, self.transfer.from.sha256, self.transfer.to) =
                (read.bytes(), Some(read.sha256()), copy);
        });
        self.transfer.end(Utc::now().into(), outcome.as_ref().err().map(|error| error.message.clone()));
        self.report();
        outcome
    }

    pub fn report(&mut self) {
        let mut transfer = self.transfer.clone();
        // The reporter leaves this report alone, so that a short secret cannot garble its times and hashes.
        for text in [&mut transfer.from.name, &mut transfer.to.name]
            .into_iter()
            .chain(&mut transfer.error)
            .chain(&mut transfer.note)
        {
            *text = self.attempt.reporter.mask.apply(text);
        }
        self.attempt.reporter.send(Body::Transfer { position: self.position as i32, transfer: transfer.into() });
        self.reported_at = Instant::now();
    }
}
