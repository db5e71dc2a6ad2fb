//! Leads a transfer through its steps.

use super::copy::copy;
use super::plan::{Passage, originals, passages, refuse_unfinished};
use crate::files::file_path::{FilePath, Locator};
use crate::files::pending::{PendingFile, clear_leftovers};
use crate::files::store::operations::join;
use crate::model::definition::transfer::{AfterFetch, Transfer};
use crate::model::error::{Error, Result};
use crate::model::file_transfer::{FileTransfer, TransferState};
use crate::model::report::Outcome;
use crate::model::wording::{bytes, count};
use crate::runner::attempt::Attempt;
use crate::runner::lineage;
use crate::runner::transfer_record::TransferRecord;

pub fn run(attempt: &Attempt, transfer: &Transfer) -> Result<Outcome> {
    let (earlier, mut locator) = (&attempt.order.transferred, attempt.locator());
    if !transfer.recipients.is_empty() {
        attempt.recipients(&transfer.recipients)?;
    }
    let from = originals(locator.locate(&transfer.from)?)?;
    let passages = passages(transfer, &from, &locator.locate(&transfer.to)?)?;
    let Some(first) = passages.first() else {
        // An earlier attempt may have got as far as taking the originals away.
        let is_taken = transfer.after_fetch != AfterFetch::Keep
            && earlier.last().is_some_and(|last| last.state == TransferState::Succeeded);
        let note = (transfer.optional || is_taken).then(|| format!("nothing new: there is no {from}"));
        return note.map(|note| Outcome { note: Some(note), ..Outcome::default() }).ok_or_else(|| from.missing());
    };
    refuse_unfinished(&passages, transfer)?;
    let done_before = passages.iter().map(|passage| done_before(passage, earlier)).collect::<Vec<_>>();
    let left: Vec<&Passage> =
        passages.iter().zip(&done_before).filter(|(_, done)| done.is_none()).map(|(passage, _)| passage).collect();
    attempt.found().counts.bytes_to_read = left.iter().filter_map(|passage| passage.entry.bytes).sum::<u64>() as i64;

    let sentinel =
        transfer.sentinel.as_deref().map(|text| sentinel_path(text, &first.target, &mut locator)).transpose()?;
    if let Some(sentinel) = sentinel.as_ref().filter(|_| !left.is_empty()) {
        if passages.iter().any(|passage| passage.target.is_same_as(sentinel) || passage.original.is_same_as(sentinel)) {
            return Err(Error::invalid(format!("the sentinel {sentinel} is one of the files that are copied")));
        }
        // The last delivery's would vouch for files that are not there yet. Many a web server takes no DELETE.
        sentinel.remove().or_else(|error| sentinel.is_on_the_web().then_some(()).ok_or(error))?;
    }
    let (mut records, mut next) = (Vec::new(), earlier.len()..);
    for (passage, done) in passages.iter().zip(done_before) {
        records.push(match done {
            Some(position) => TransferRecord::new(attempt, position, earlier[position].clone()),
            None => copy(attempt, transfer, passage, next.next().unwrap_or_default())?,
        });
    }
    clear_leftovers(&Vec::from_iter(passages.iter().map(|passage| passage.target.clone())));
    if let Some(sentinel) = sentinel
        && (!left.is_empty() || sentinel.entry()?.is_none())
    {
        write_sentinel(attempt, transfer, &sentinel, passages.iter().zip(&records))?;
    }
    for (passage, record) in passages.iter().zip(&mut records).filter(|_| transfer.after_fetch != AfterFetch::Keep) {
        record.transfer.note = Some(take_away(attempt, passage, &transfer.after_fetch)?);
        record.report();
    }
    let total = records.iter().map(|record| record.transfer.from.bytes).sum();
    let note = format!("transferred {}, of {} as read", count(records.len() as i64, "file"), bytes(total));
    let derived = lineage::of_copies(
        attempt,
        records.iter().map(|record| [&record.transfer.from, &record.transfer.to].map(|end| end.name.as_str())),
    );
    Ok(Outcome { note: Some(note), derived, ..attempt.found().clone() })
}

/// The position of an earlier attempt's copy of this very original, if that copy is still there.
fn done_before(passage: &Passage, earlier: &[FileTransfer]) -> Option<usize> {
    let is_its_copy = |own: &FileTransfer| {
        own.state == TransferState::Succeeded && own.fingerprint.is_some() && own.fingerprint == passage.fingerprint()
    };
    let position = earlier.iter().rposition(is_its_copy)?;
    let size = passage.target.entry().ok().flatten().and_then(|entry| entry.bytes);
    (size == Some(earlier[position].to.bytes as u64)).then_some(position)
}

/// A bare name is beside the files.
fn sentinel_path(text: &str, beside: &FilePath, locator: &mut Locator<'_>) -> Result<FilePath> {
    if text.contains(['/', ':']) { locator.locate(text) } else { beside.folder().file(text) }
}

/// It lists the files as `sha256sum` does, so that whoever gets them can check them.
fn write_sentinel<'a>(
    attempt: &Attempt,
    transfer: &Transfer,
    sentinel: &FilePath,
    files: impl Iterator<Item = (&'a Passage, &'a TransferRecord<'a>)>,
) -> Result<()> {
    let lines: String = files
        .map(|(passage, record)| {
            format!("{}  {}\n", record.transfer.to.sha256.as_deref().unwrap_or_default(), passage.target.name())
        })
        .collect();
    let mut pending = PendingFile::new(sentinel, &attempt.order.nonce, transfer.verify, None)?;
    let mut sink = pending.sink()?;
    sink.write_all(lines.as_bytes()).and_then(|()| sink.finish()).map_err(sentinel.failure("write"))?;
    pending.publish()?;
    attempt.reporter.log(format!("wrote the sentinel {sentinel}"));
    Ok(())
}

/// Gives what was done, in words.
fn take_away(attempt: &Attempt, passage: &Passage, how: &AfterFetch) -> Result<String> {
    let original = &passage.original;
    if !passage.is_unchanged()? {
        return Err(Error::unavailable(format!(
            "{original} has changed since it was copied, so it was left where it is"
        )));
    }
    let AfterFetch::Move(folder) = how else {
        return original.remove().map(|()| "the original was deleted".to_owned());
    };
    let folder = original.at(&if folder.starts_with('/') {
        join(folder, "")
    } else {
        join(&original.folder().address.path, &join(folder, ""))
    });
    folder.make_folder()?;
    let mut resting = folder.file(&original.name())?;
    if resting.entry()?.is_some() {
        let name = original.name();
        let (stem, endings) = name.split_at(name.find('.').unwrap_or(name.len()));
        resting = folder.file(&format!("{stem}.{}{endings}", attempt.order.batch_id))?;
    }
    original.rename(&resting).map(|()| format!("the original was moved to {resting}"))
}
