//! Reads one file, in any format, as Arrow batches.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Field, Schema, SchemaRef};

use super::builder::Builder;
use super::cells::Cell;
use super::formats::{self, Body};
use super::given;
use super::record::{Form, Opened, Record, Records};
use super::store::operations::Stream;
use super::trailer::Trailer;
use super::typing::{Misfit, Typing};
use crate::crypto::digest::Hasher;
use crate::model::column::column_name;
use crate::model::definition::source::{Column, LoadSource};
use crate::model::error::{Error, Result};
use crate::model::intake::{Fields, SourceRecord};
use crate::model::layout::Layout;

const BATCH_ROWS: usize = 8192;

/// A record that could not become a row.
pub struct BadRecord {
    pub line: u64,
    /// Starts with the file and the line.
    pub reason: Error,
    pub fields: Vec<String>,
}

pub struct TableFile {
    name: String,
    records: Box<dyn Records>,
    typing: Typing,
    is_declared: bool,
    /// Each column's place in a record.
    positions: Vec<usize>,
    unit: &'static str,
    pub schema: SchemaRef,
    pub trailer: Option<Trailer>,
    pub batch_bytes: usize,
    /// The average length of the first records.
    pub row_bytes: usize,
    /// Where the file says so.
    pub rows_in_all: Option<u64>,
    /// Lines above the header that were taken for titles.
    pub titles: u64,
    /// With the header.
    pub lines_above: u64,
    /// Where each row of the last batch starts.
    pub lines: Vec<u64>,
    pub rows_read: i64,
    pub rows_rejected: i64,
    /// By the fingerprints of the records that they mend.
    pub corrections: BTreeMap<String, Fields>,
    pub rows_corrected: i64,
    /// By column: the sum of what the file has there, also in records that are rejected or corrected.
    pub totals: BTreeMap<usize, i128>,
}

impl TableFile {
    /// For a format that is read from start to end.
    pub fn of_stream(name: &str, stream: Stream, source: &LoadSource) -> Result<Self> {
        Self::open(name, Body::Stream(stream), source)
    }

    /// Reads as far as the first row. `name` is what messages call it, and `source.file` what tells its format.
    pub fn open(name: &str, body: Body, source: &LoadSource) -> Result<Self> {
        let mut layout = Layout::of(source)?;
        let (opened, trailer) = formats::open(name, body, source, &mut layout)?;
        let Opened { records, columns, positions, unit, row_bytes, rows_in_all, lines_above, titles, is_spaced } =
            opened;
        Ok(Self {
            name: name.to_owned(),
            records,
            schema: schema_of(&columns),
            typing: Typing::new(columns, layout, &source.nulls, source.trim.unwrap_or(is_spaced)),
            is_declared: !source.columns.is_empty(),
            positions,
            unit,
            trailer,
            batch_bytes: 256 << 10,
            row_bytes,
            rows_in_all,
            titles,
            lines_above,
            lines: Vec::new(),
            rows_read: 0,
            rows_rejected: 0,
            corrections: BTreeMap::new(),
            rows_corrected: 0,
            totals: BTreeMap::new(),
        })
    }

    pub fn columns(&self) -> &[Column] {
        &self.typing.columns
    }

    pub fn layout(&self) -> &Layout {
        &self.typing.layout
    }

    /// How much of its stream has been read ahead of the last batch.
    pub fn bytes_ahead(&mut self) -> i64 {
        let is_wide = self.layout().encoding.is_some_and(|encoding| !encoding.is_ascii_compatible());
        self.records.bytes_ahead() as i64 * if is_wide { 2 } else { 1 }
    }

    pub fn warning(&self) -> Option<String> {
        self.records.warning().map(|warning| format!("{}: {warning}", self.name))
    }

    /// None at the end of the file.
    pub fn next_batch(&mut self, reject: &mut dyn FnMut(BadRecord) -> Result<()>) -> Result<Option<RecordBatch>> {
        let expected = self.lines.len();
        self.lines.clear();
        if self.corrections.is_empty()
            && self.totals.is_empty()
            && self.typing.changes_nothing()
            && let Some((first, arrays)) = self.records.typed_rows()?
        {
            let batch = RecordBatch::try_new(self.schema.clone(), arrays)?;
            self.lines.extend((first..).take(batch.num_rows()));
            self.rows_read += batch.num_rows() as i64;
            return Ok(Some(batch));
        }
        let mut builders: Vec<Builder> =
            self.columns().iter().map(|column| Builder::new(column.kind, expected)).collect();
        let (mut record, mut bytes) = (Record::default(), 0);
        while self.lines.len() < BATCH_ROWS && bytes < self.batch_bytes && self.records.read(&mut record)? {
            self.rows_read += 1;
            self.add_up(&record);
            match self.append(&record, &mut builders) {
                Ok(()) => {
                    self.lines.push(record.line);
                    bytes += record.bytes.len() + 8 * builders.len();
                }
                Err(Misfit::Fatal(error)) => return Err(error),
                Err(Misfit::Rejected(reason)) => {
                    builders.iter_mut().for_each(|builder| builder.truncate(self.lines.len()));
                    self.rows_rejected += 1;
                    reject(BadRecord { line: record.line, reason, fields: record.texts() })?;
                }
            }
        }
        let arrays = builders.into_iter().map(Builder::finish).collect::<Result<_>>()?;
        Ok((!self.lines.is_empty()).then(|| RecordBatch::try_new(self.schema.clone(), arrays)).transpose()?)
    }

    /// Reads on to the record that starts on this line.
    pub fn record_at(&mut self, line: u64) -> Result<Option<SourceRecord>> {
        let mut record = Record::default();
        while record.line < line && self.records.read(&mut record)? {}
        Ok((record.line == line).then(|| self.untyped(&record)))
    }

    fn append(&mut self, record: &Record, builders: &mut [Builder]) -> Result<(), Misfit> {
        if let Some(corrected) = self.corrected(record) {
            self.rows_corrected += 1;
            let cells = given::cells(&corrected, self.columns(), self.layout()).map_err(Misfit::Rejected)?;
            builders.iter_mut().zip(cells).for_each(|(builder, cell)| builder.append(cell));
            return Ok(());
        }
        if let Some(flaw) = &record.flaw {
            return Err(Misfit::Rejected(flaw.clone().within(self.place(record.line))));
        }
        let is_clean = self.typing.is_clean(&record.bytes);
        for (index, (builder, position)) in builders.iter_mut().zip(&self.positions).enumerate() {
            let field = record.field(*position);
            if !(is_clean && self.typing.append_if_plain(index, field, builder)) {
                match self.typing.cell(index, field) {
                    Ok(cell) => builder.append(cell),
                    Err(misfit) => return Err(misfit.within(self.place_of_field(record.line, index))),
                }
            }
        }
        Ok(())
    }

    fn add_up(&mut self, record: &Record) {
        for (index, total) in self.totals.iter_mut().filter(|_| record.flaw.is_none()) {
            *total = total.saturating_add(match self.typing.cell(*index, record.field(self.positions[*index])) {
                Ok(Cell::Int(value)) => value.into(),
                Ok(Cell::Decimal(value)) => value,
                _ => 0,
            });
        }
    }

    fn corrected(&self, record: &Record) -> Option<SourceRecord> {
        let fields = Some(&self.corrections).filter(|all| !all.is_empty())?.get(&self.fingerprint(record))?;
        let mut corrected = self.untyped(record);
        corrected.correct(fields);
        Some(corrected)
    }

    /// Of its columns' fields, wherever they are in the file. Of all its fields, where those do not line up.
    fn fingerprint(&self, record: &Record) -> String {
        let mut places = Vec::from_iter(self.schema.fields().iter().map(|field| field.name()).zip(&self.positions));
        places.sort();
        let places: Vec<usize> = match record.flaw {
            None => places.into_iter().map(|(_, place)| *place).collect(),
            Some(_) => (0..record.len()).collect(),
        };
        let mut hasher = Hasher::default();
        for field in places.into_iter().map(|place| record.field(place)) {
            hasher.update(&field.bytes.len().to_le_bytes());
            hasher.update(field.bytes);
        }
        hasher.finish()
    }

    fn untyped(&self, record: &Record) -> SourceRecord {
        let value = |(column, position): (&Column, &usize)| {
            let field = record.field(*position);
            let text = String::from_utf8_lossy(field.bytes);
            let text = self.typing.unless_null(&text, field.form).map(|text| match self.layout().decimal_mark {
                Some(mark) if field.form == Form::Number && column.kind.is_number() => {
                    text.replace('.', &mark.to_string())
                }
                _ => text.to_owned(),
            });
            (column_name(&column.name), text)
        };
        SourceRecord {
            file: self.name.clone(),
            line: record.line,
            fingerprint: self.fingerprint(record),
            values: self.columns().iter().zip(&self.positions).map(value).collect(),
            kinds: self.columns().iter().map(|column| column.kind).filter(|_| !self.is_declared).collect(),
            stands_alone: false,
            is_misshapen: record.flaw.is_some(),
        }
    }

    fn place(&self, line: u64) -> String {
        format!("{}, {} {line}", self.name, self.unit)
    }

    fn place_of_field(&self, line: u64, index: usize) -> String {
        // A heading that nobody has declared may be the first row of a file that has no header.
        let is_named = self.is_declared || self.lines_above == 0;
        let name = if is_named { format!(" (`{}`)", self.schema.field(index).name()) } else { String::new() };
        format!("{}, column {}{name}", self.place(line), self.positions[index] + 1)
    }
}

pub fn schema_of(columns: &[Column]) -> SchemaRef {
    let field = |column: &Column| Field::new(column_name(&column.name), column.kind.arrow(), true);
    Arc::new(Schema::new(columns.iter().map(field).collect::<Vec<_>>()))
}
