//! Parquet. Where its values have the columns' types already, they are passed on as they are.

use std::io::{BufReader, Read};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, RecordBatch};
use arrow::compute::{CastOptions, cast, cast_with_options};
use arrow::datatypes::{DataType, Float64Type, Int64Type, TimeUnit};
use arrow::util::display::array_value_to_string;
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};
use parquet::file::reader::{ChunkReader, Length};

use super::heading;
use crate::files::expansion::Expansion;
use crate::files::record::{Form, Opened, Record, Records, too_long};
use crate::files::relay::unless_damaged;
use crate::files::spool::Spool;
use crate::model::column::{ColumnType, as_text, column_name};
use crate::model::definition::source::{Column, LoadSource};
use crate::model::error::{Error, Result};
use crate::model::layout::MAX_RECORD_BYTES;

const BATCH_BYTES: usize = 1 << 20;

struct Batches {
    name: String,
    reader: ParquetRecordBatchReader,
    /// Each column's type, and its place in a batch.
    columns: Vec<(ColumnType, usize)>,
    /// A batch that is being given record by record, and how far that has got.
    texts: Vec<(BinaryArray, Form)>,
    row: usize,
    rows_given: u64,
}

pub fn open(name: &str, file: Spool, source: &LoadSource) -> Result<Opened> {
    unless_damaged(|| {
        let stored = file.length();
        let builder = ParquetRecordBatchReaderBuilder::try_new(file).map_err(explain)?;
        let own = builder.schema().fields().iter().map(|field| {
            Column::new(column_name(field.name()), ColumnType::of_arrow(field.data_type()).unwrap_or_default())
        });
        let (columns, positions) = heading::choose(own.collect(), &source.columns)?;
        let groups = builder.metadata().row_groups();
        let bytes = groups.iter().map(|group| group.total_byte_size().unsigned_abs()).fold(0, u64::saturating_add);
        Expansion(source.max_expansion).check(stored, bytes)?;
        let rows = builder.metadata().file_metadata().num_rows().unsigned_abs();
        // A dictionary makes long texts look short.
        let texts =
            groups.iter().flat_map(|group| group.columns()).filter_map(|chunk| chunk.unencoded_byte_array_data_bytes());
        let bytes = texts.map(i64::unsigned_abs).fold(0, u64::saturating_add).max(bytes);
        let row_bytes = (bytes / rows.max(1)) as usize + 8 * columns.len();
        let mut roots = positions.clone();
        roots.sort();
        roots.dedup();
        let mask = ProjectionMask::roots(builder.parquet_schema(), roots.clone());
        let reader = builder
            .with_projection(mask)
            .with_batch_size((BATCH_BYTES / row_bytes.max(1)).clamp(1, 8192))
            .build()
            .map_err(explain)?;
        let places = columns
            .iter()
            .zip(&positions)
            .map(|(column, position)| (column.kind, roots.partition_point(|root| root < position)));
        let batches = Batches {
            name: name.to_owned(),
            reader,
            columns: places.collect(),
            texts: Vec::new(),
            row: 0,
            rows_given: 0,
        };
        Ok(Opened { rows_in_all: Some(rows), ..Opened::new(batches, columns, "row", row_bytes) })
    })
}

impl Batches {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let reader = &mut self.reader;
        unless_damaged(|| {
            reader.find(|batch| !batch.as_ref().is_ok_and(|batch| batch.num_rows() == 0)).transpose().map_err(explain)
        })
        .map_err(|error| error.within(&self.name))
    }

    fn has_records_left(&self) -> bool {
        self.texts.first().is_some_and(|(texts, _)| self.row < texts.len())
    }

    fn write_out(&mut self, batch: &RecordBatch) -> Result<()> {
        let column = |(_, place): &(ColumnType, usize)| {
            let array = batch.column(*place);
            let form = match ColumnType::of_arrow(array.data_type()) {
                Some(kind) if kind.is_number() => Form::Number,
                Some(kind) if kind.is_temporal() => Form::Time,
                _ => Form::Bare,
            };
            let one_by_one = || {
                (0..array.len())
                    .map(|row| array.is_valid(row).then(|| array_value_to_string(array, row)).transpose())
                    .collect()
            };
            let whole = match array.data_type() {
                // Older writers do not mark their text as such. Each value is judged by itself, later.
                DataType::Binary | DataType::LargeBinary | DataType::BinaryView => Some(Arc::clone(array)),
                DataType::FixedSizeBinary(_) => None,
                _ => as_text(array).ok(),
            };
            let whole = whole.and_then(|texts| cast(&texts, &DataType::Binary).ok());
            let texts: Result<BinaryArray, _> = whole.map_or_else(one_by_one, |texts| Ok(texts.as_binary().clone()));
            Ok((texts.map_err(|error: arrow::error::ArrowError| explain(error).within(&self.name))?, form))
        };
        (self.texts, self.row) = (self.columns.iter().map(column).collect::<Result<_>>()?, 0);
        Ok(())
    }
}

/// None if a value would change, or is one that a load turns away.
fn unchanged(array: &ArrayRef, kind: ColumnType) -> Option<ArrayRef> {
    let is_too_fine = || {
        let counts = cast(array, &DataType::Int64).ok()?;
        Some(counts.as_primitive::<Int64Type>().iter().flatten().any(|nanoseconds| nanoseconds % 1000 != 0))
    };
    match array.data_type() {
        own if ColumnType::of_arrow(own) != Some(kind) => return None,
        // As a double it would gain digits that nobody wrote.
        DataType::Float16 | DataType::Float32 => return None,
        DataType::Timestamp(TimeUnit::Nanosecond, _) if is_too_fine()? => return None,
        _ => {}
    }
    let array = cast_with_options(array, &kind.arrow(), &CastOptions { safe: false, ..CastOptions::default() }).ok()?;
    let is_taken = match kind {
        ColumnType::Text => memchr::memchr(0, array.as_string::<i32>().values()).is_none(),
        ColumnType::Float => array.as_primitive::<Float64Type>().iter().flatten().all(f64::is_finite),
        _ => true,
    };
    is_taken.then(|| Arc::clone(&array))
}

impl Records for Batches {
    fn typed_rows(&mut self) -> Result<Option<(u64, Vec<ArrayRef>)>> {
        let Some(batch) = (!self.has_records_left()).then(|| self.next_batch()).transpose()?.flatten() else {
            return Ok(None);
        };
        match self.columns.iter().map(|(kind, place)| unchanged(batch.column(*place), *kind)).collect() {
            None => self.write_out(&batch).map(|()| None),
            Some(arrays) => {
                let first = self.rows_given + 1;
                self.rows_given += batch.num_rows() as u64;
                Ok(Some((first, arrays)))
            }
        }
    }

    fn read(&mut self, record: &mut Record) -> Result<bool> {
        if !self.has_records_left() {
            let Some(batch) = self.next_batch()? else { return Ok(false) };
            self.write_out(&batch)?;
        }
        self.rows_given += 1;
        record.begin(self.rows_given);
        for (texts, form) in &self.texts {
            match texts.is_valid(self.row).then(|| texts.value(self.row)) {
                Some(text) => record.push(text, if text.is_empty() { Form::Quoted } else { *form }),
                None => record.push(b"", Form::Bare),
            }
        }
        self.row += 1;
        (record.bytes.len() <= MAX_RECORD_BYTES)
            .then_some(true)
            .ok_or_else(|| too_long("").within(format!("{}, row {}", self.name, record.line)))
    }
}

fn explain(error: impl std::fmt::Display) -> Error {
    let words = "it is cut short, damaged, or not Parquet";
    Error::invalid(format!("{words} ({error})")).or_discreetly(words)
}

impl Length for Spool {
    fn len(&self) -> u64 {
        self.length()
    }
}

impl ChunkReader for Spool {
    type T = BufReader<Self>;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Self::T> {
        Ok(BufReader::new(self.at(start)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        // The length comes from the file, so it is not trusted with memory.
        if start.saturating_add(length as u64) > self.length() {
            return Err(std::io::Error::from(std::io::ErrorKind::UnexpectedEof).into());
        }
        let mut bytes = vec![0; length];
        self.at(start).read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}
