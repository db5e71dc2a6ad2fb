//! Reads the records that an earlier load has rejected, in place of a source's files.

use arrow::array::RecordBatch;

use super::rejects::Rejects;
use crate::files::cells::Builder;
use crate::files::delimited::{BadRecord, schema_of};
use crate::files::given;
use crate::model::definition::load::{Column, FileSource};
use crate::model::error::{Error, Result};
use crate::model::intake::SourceRecord;
use crate::model::layout::Layout;
use crate::runner::attempt::Attempt;

/// None unless the order is a resubmission.
pub fn records(attempt: &Attempt) -> &[SourceRecord] {
    attempt.order.intake.resubmission.as_ref().map_or(&[], |resubmission| &resubmission.records)
}

/// As the job declares them, or else as the records have them.
pub fn columns(settings: &FileSource, records: &[SourceRecord]) -> Vec<Column> {
    let found = records.iter().take(1).flat_map(|record| &record.values).map(|(name, _)| Column {
        name: name.clone(),
        kind: Default::default(),
        format: None,
    });
    if settings.columns.is_empty() { found.collect() } else { settings.columns.clone() }
}

/// The rows that can be read, and the place of each. With `counts`, the others are rejected again.
pub fn rows(
    settings: &FileSource,
    records: &[SourceRecord],
    rejects: &Rejects,
    counts: bool,
) -> Result<(RecordBatch, Vec<i64>)> {
    let (layout, columns) = (
        Layout::of(settings).map_err(|mut mistakes| Error::invalid(mistakes.remove(0).1))?,
        columns(settings, records),
    );
    let (mut builders, mut places): (Vec<Builder>, _) =
        (columns.iter().map(|column| Builder::new(column.kind)).collect(), Vec::new());
    for record in records {
        match given::cells(record, &columns, &layout) {
            Ok(cells) => {
                builders.iter_mut().zip(cells).for_each(|(builder, cell)| builder.append(cell));
                places.push(rejects.place(&record.file, record.line));
            }
            Err(reason) if counts => {
                let fields = record.values.iter().map(|(_, value)| value.clone().unwrap_or_default()).collect();
                rejects.add_record(&record.file, BadRecord { line: record.line, reason, fields })?;
            }
            Err(_) => {}
        }
    }
    Ok((RecordBatch::try_new(schema_of(&columns), builders.iter_mut().map(Builder::finish).collect())?, places))
}
