//! Writes a load's rows to a file, whole or not at all.

use arrow::array::RecordBatch;
use chrono::Utc;

use crate::crypto::recipients::Recipients;
use crate::files::meter::Meter;
use crate::files::output::writer::{Style, Writer};
use crate::files::pending::{PendingFile, clear_leftovers};
use crate::files::wrapping::put_on;
use crate::model::column::ColumnType;
use crate::model::conversion::Wrapping;
use crate::model::definition::load::FileTarget;
use crate::model::error::{Error, Result};
use crate::model::file_transfer::FileTransfer;
use crate::runner::attempt::Attempt;
use crate::runner::transfer_record::TransferRecord;

/// `next` gives None only when the load is sure to succeed. Gives the file's name.
pub fn write(
    attempt: &Attempt,
    (target, style): (&FileTarget, Style),
    columns: &[(String, ColumnType)],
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
    let transfer = FileTransfer {
        compression,
        recipients: recipients.0.clone(),
        ..FileTransfer::begin(format!("the rows of {}", attempt.order.job), &path, Utc::now().into())
    };
    let mut record = TransferRecord::new(attempt, attempt.order.transferred.len(), transfer);

    let mut pending = PendingFile::new(&path, &attempt.order.nonce, target.verify, None)?;
    let content = Meter::default();
    let sink = content
        .writing(put_on(compression, &recipients, target.armor, pending.sink()?).map_err(path.failure("write"))?);
    let mut writer = Writer::begin(sink, style, target.header, columns).map_err(path.failure("write"))?;
    while let Some(batch) = next()? {
        writer.write(&batch)?.map_err(path.failure("write"))?;
        record.progress(&content, &pending.meter);
    }
    record.conclude(writer.finish().map_err(path.failure("write")).and_then(|()| Ok((content, pending.publish()?))))?;
    clear_leftovers(std::slice::from_ref(&path));
    Ok(path.to_string())
}
