//! Parquet. Where its values have the columns' types already, they are passed on as they are.

use std::io::{BufReader, Read};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BinaryArray, RecordBatch};
use arrow::datatypes::{DataType, FieldRef, Fields, Schema, TimeUnit};
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::Type as PhysicalType;
use parquet::file::reader::{ChunkReader, Length};
use parquet::schema::types::TypePtr;

use super::arrays::{texts_of, unchanged};
use super::heading;
use crate::files::expansion::Expansion;
use crate::files::record::{Form, Opened, Record, Records, too_long};
use crate::files::relay::unless_damaged;
use crate::files::spool::Spool;
use crate::model::column::{ColumnType, column_name};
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
        let builder =
            ParquetRecordBatchReaderBuilder::new_with_metadata(file.at(0), metadata_of(&file).map_err(explain)?);
        let own = builder.schema().fields().iter().map(|field| {
            Column::new(column_name(field.name()), ColumnType::of_arrow(field.data_type()).unwrap_or_default())
        });
        let (columns, positions) = heading::choose(own.collect(), &source.columns)?;
        let fields = positions.iter().map(|position| builder.schema().field(*position));
        if let Some(field) = { fields }.find(|field| matches!(field.data_type(), DataType::Interval(_))) {
            let words =
                "is an interval, which cannot be read whole; leave it out of `columns`, or have it written as text";
            return Err(Error::invalid(format!("the column `{}` {words}", field.name())).quoting_nothing());
        }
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

/// Spark's and Hive's timestamps are asked for in microseconds, since nanoseconds reach only to the year 2262.
fn metadata_of(file: &Spool) -> parquet::errors::Result<ArrowReaderMetadata> {
    let found = ArrowReaderMetadata::load(file, ArrowReaderOptions::new())?;
    let roots = found.parquet_schema().root_schema().get_fields();
    let field = |(field, root): (&FieldRef, &TypePtr)| match field.data_type() {
        DataType::Timestamp(_, zone) if root.is_primitive() && root.get_physical_type() == PhysicalType::INT96 => {
            Arc::new(field.as_ref().clone().with_data_type(DataType::Timestamp(TimeUnit::Microsecond, zone.clone())))
        }
        _ => Arc::clone(field),
    };
    let schema = Schema::new(found.schema().fields().iter().zip(roots).map(field).collect::<Fields>());
    if schema.fields() == found.schema().fields() {
        return Ok(found);
    }
    ArrowReaderMetadata::try_new(Arc::clone(found.metadata()), ArrowReaderOptions::new().with_schema(schema.into()))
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
            Ok((texts_of(array).map_err(|error| explain(error).within(&self.name))?, form))
        };
        (self.texts, self.row) = (self.columns.iter().map(column).collect::<Result<_>>()?, 0);
        Ok(())
    }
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
