//! Takes one file to its target, as one stream.

use chrono::Utc;

use super::plan::{Passage, onto_itself};
use crate::crypto::recipients::Recipients;
use crate::files::meter::Meter;
use crate::files::pending::PendingFile;
use crate::files::store::operations::{Sink, Stream};
use crate::files::wrapping::{pour, put_on, take_off};
use crate::model::definition::transfer::Transfer;
use crate::model::error::{Error, Result};
use crate::model::file_transfer::{FileTransfer, TransferEnd};
use crate::model::wording::bytes;
use crate::runner::attempt::Attempt;
use crate::runner::transfer_record::TransferRecord;

struct Copy<'a, 'b> {
    attempt: &'a Attempt,
    settings: &'b Transfer,
    passage: &'b Passage,
    recipients: Recipients,
    record: TransferRecord<'a>,
    /// What the job had read before this file.
    read_before: i64,
}

pub fn copy<'a>(
    attempt: &'a Attempt,
    settings: &Transfer,
    passage: &Passage,
    position: usize,
) -> Result<TransferRecord<'a>> {
    let Passage { original, entry, target, conversion } = passage;
    let recipients =
        if conversion.put_on.is_encrypted { attempt.recipients(&settings.recipients)? } else { Recipients::default() };
    let transfer = FileTransfer {
        bytes_to_read: entry.bytes.map(|bytes| bytes as i64),
        decrypted: conversion.take_off.is_encrypted,
        decompressed: conversion.take_off.compression.is_some(),
        compression: conversion.put_on.compression,
        recipients: recipients.0.clone(),
        fingerprint: passage.fingerprint(),
        ..FileTransfer::begin(original, target, Utc::now().into())
    };
    let (record, read_before) = (TransferRecord::new(attempt, position, transfer), attempt.found().counts.bytes_read);
    let mut copy = Copy { attempt, settings, passage, recipients, record, read_before };
    copy.record.report();
    let outcome = copy.until_intact();
    copy.record.conclude(outcome)?;
    let done = &copy.record.transfer;
    attempt.reporter.log(format!("{original} → {target}: {}, {}", done.treatment(), bytes(done.to.bytes)));
    Ok(copy.record)
}

impl Copy<'_, '_> {
    fn until_intact(&mut self) -> Result<(Meter, TransferEnd)> {
        let Passage { original, entry, target, conversion } = self.passage;
        // Each encryption draws a new key, so only a plain copy can go on from where another stopped.
        let fingerprint = self.passage.fingerprint().filter(|_| conversion.changes_nothing());
        let begin =
            || PendingFile::new(target, &self.attempt.order.nonce, self.settings.verify, fingerprint.as_deref());
        let (mut pending, mut afresh) = (begin()?, Some(begin()?));
        let mut offset = pending.resume(original, entry.bytes)?;
        let reporter = &self.attempt.reporter;
        let log = |words: &str| reporter.log(format!("{original}: {words}"));
        loop {
            self.record.transfer.resumed_at_bytes = offset as i64;
            let trouble = match original.open(offset, entry.bytes).and_then(|stream| Ok((stream, pending.sink()?))) {
                Err(error) if offset == 0 => return Err(error),
                // Some servers do not let a copy go on.
                Err(error) => error,
                Ok(ends) => {
                    if offset > 0 {
                        log(&format!("going on after the {} that an earlier copy has left", bytes(offset as i64)));
                    }
                    let read = self.pass(ends, &pending.meter)?;
                    self.check_original(&pending, offset).inspect_err(|_| pending.discard())?;
                    if pending.is_intact()? {
                        return Ok((read, pending.put_in_place()?));
                    }
                    pending.damaged()
                }
            };
            let Some(next) = afresh.take().filter(|_| offset > 0) else { return Err(trouble) };
            log(&format!("starting again, because {trouble}"));
            (pending, offset) = (next, 0);
        }
    }

    fn check_original(&self, pending: &PendingFile, offset: u64) -> Result<()> {
        let Passage { original, entry, .. } = self.passage;
        if (offset > 0 || !original.is_on_the_web()) && entry.bytes.is_some() && !self.passage.is_unchanged()? {
            return Err(Error::unavailable(format!("{original} changed while it was being copied")));
        }
        if pending.would_replace(original) { Err(onto_itself(original)) } else { Ok(()) }
    }

    /// Gives the meter of the original.
    fn pass(&mut self, (mut stream, sink): (Stream, Box<dyn Sink>), written: &Meter) -> Result<Meter> {
        let Passage { original, target, conversion, .. } = self.passage;
        let read = if conversion.changes_nothing() { written.clone() } else { Meter::default() };
        if !conversion.changes_nothing() {
            stream = take_off(conversion.take_off, read.reading(stream), &self.attempt.keyring()?)
                .map_err(original.failure("read"))?;
        }
        let sink = put_on(conversion.put_on.compression, &self.recipients, self.settings.armor, sink)
            .map_err(target.failure("write"))?;
        pour(stream, sink, (original.failure("read"), target.failure("write")), || {
            self.attempt.found().counts.bytes_read = self.read_before + read.bytes();
            self.record.progress(&read, written);
        })?;
        Ok(read)
    }
}
