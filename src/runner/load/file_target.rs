//! Writes a load's rows to a file, whole or not at all.

use arrow::array::RecordBatch;
use chrono::Utc;

use crate::crypto::recipients::Recipients;
use crate::files::delimited_output;
use crate::files::meter::Meter;
use crate::files::pending::{PendingFile, clear_leftovers};
use crate::files::wrapping::put_on;
use crate::model::conversion::Wrapping;
use crate::model::definition::load::FileTarget;
use crate::model::error::{Error, Result};
use crate::model::file_transfer::FileTransfer;
use crate::model::layout::format_ending;
use crate::runner::attempt::Attempt;
use crate::runner::transfer_record::TransferRecord;

/// `next` gives None only when the load is sure to succeed. Gives the file's name.
pub fn write(
    attempt: &Attempt,
    target: &FileTarget,
    names: &[String],
    next: &mut dyn FnMut() -> Result<Option<RecordBatch>>,
) -> Result<String> {
    let path = attempt.locator().locate(&target.file)?;
    if path.is_a_folder()? {
        return Err(Error::invalid(format!("{path} is a folder; name the file to write")).quoting_nothing());
    }
    let compression = Wrapping::of(&path.name()).0.compression;
    let recipients = if target.is_encrypted() {
        attempt.recipients(&target.recipients).map_err(Error::quoting_nothing)?
    } else {
        Recipients::default()
    };
    let delimiter = target
        .delimiter
        .map_or(if format_ending(&target.file) == "tsv" { b'\t' } else { b',' }, |delimiter| delimiter as u8);
    let transfer = FileTransfer {
        compression,
        recipients: recipients.0.clone(),
        ..FileTransfer::begin(format!("the rows of {}", attempt.order.job), &path, Utc::now().into())
    };
    let mut record = TransferRecord::new(attempt, attempt.order.transferred.len(), transfer);

    let mut pending = PendingFile::new(&path, &attempt.order.nonce, target.verify, None)?;
    let content = Meter::default();
    let mut sink = content
        .writing(put_on(compression, &recipients, target.armor, pending.sink()?).map_err(path.failure("write"))?);
    if target.header.unwrap_or(true) {
        sink.write_all(&delimited_output::header(names.iter().map(String::as_str), delimiter))
            .map_err(path.failure("write"))?;
    }
    while let Some(batch) = next()? {
        sink.write_all(&delimited_output::rows(&batch, delimiter)?).map_err(path.failure("write"))?;
        record.progress(&content, &pending.meter);
    }
    record.conclude(sink.finish().map_err(path.failure("write")).and_then(|()| Ok((content, pending.publish()?))))?;
    clear_leftovers(std::slice::from_ref(&path));
    Ok(path.to_string())
}
