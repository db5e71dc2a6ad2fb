//! Reads the records that an earlier load has rejected, in place of a source's files.

use arrow::array::RecordBatch;

use super::rejects::Rejects;
use crate::files::builder::Builder;
use crate::files::given;
use crate::files::table_file::{BadRecord, schema_of};
use crate::model::definition::source::{Column, LoadSource};
use crate::model::error::Result;
use crate::model::intake::SourceRecord;
use crate::model::layout::Layout;
use crate::runner::attempt::Attempt;

/// None unless the order is a resubmission.
pub fn records(attempt: &Attempt) -> &[SourceRecord] {
    attempt.order.intake.resubmission.as_ref().map_or(&[], |resubmission| &resubmission.records)
}

/// As the job declares them, or else as the records have them.
pub fn columns(settings: &LoadSource, records: &[SourceRecord]) -> Vec<Column> {
    let found = records.iter().take(1).flat_map(|record| record.values.iter().zip(&record.kinds));
    let found = found.map(|((name, _), kind)| Column::new(name, *kind));
    if settings.columns.is_empty() { found.collect() } else { settings.columns.clone() }
}

/// The rows that can be read, and the place of each. With `counts`, the others are rejected again.
pub fn rows(
    settings: &LoadSource,
    records: &[SourceRecord],
    rejects: &Rejects,
    counts: bool,
) -> Result<(RecordBatch, Vec<i64>)> {
    let (layout, columns) = (Layout::of(settings)?, columns(settings, records));
    let (mut builders, mut places): (Vec<Builder>, _) =
        (columns.iter().map(|column| Builder::new(column.kind, records.len())).collect(), Vec::new());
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
    Ok((
        RecordBatch::try_new(schema_of(&columns), builders.into_iter().map(Builder::finish).collect::<Result<_>>()?)?,
        places,
    ))
}
