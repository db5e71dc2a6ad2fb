//! Reads one file, in any format, as Arrow batches.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arrow::array::{RecordBatch, new_null_array};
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
use crate::model::column::{ColumnType, column_name};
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
    /// The columns that are only checked. A batch may have NULLs for them.
    pub unused: BTreeSet<usize>,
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

/// All that the loop over a record's fields needs of one column, in one place.
struct Lane {
    index: usize,
    position: usize,
    is_usual: bool,
    builder: Builder,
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
            unused: BTreeSet::new(),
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
        let (mut lanes, passed_over) = self.lanes(expected);
        let (mut record, mut bytes) = (Record::default(), 0);
        while self.lines.len() < BATCH_ROWS && bytes < self.batch_bytes && self.records.read(&mut record)? {
            self.rows_read += 1;
            self.add_up(&record);
            match self.append(&record, &mut lanes, &passed_over) {
                Ok(()) => {
                    self.lines.push(record.line);
                    bytes += record.bytes.len() + 8 * self.positions.len();
                }
                Err(Misfit::Fatal(error)) => return Err(error),
                Err(Misfit::Rejected(reason)) => {
                    lanes.iter_mut().for_each(|lane| lane.builder.truncate(self.lines.len()));
                    self.rows_rejected += 1;
                    reject(BadRecord { line: record.line, reason, fields: record.texts() })?;
                }
            }
        }
        let mut arrays = lanes.into_iter().map(|lane| lane.builder.finish()).collect::<Result<Vec<_>>>()?;
        for lane in passed_over {
            arrays.insert(lane.index, new_null_array(&lane.builder.kind.arrow(), self.lines.len()));
        }
        Ok((!self.lines.is_empty()).then(|| RecordBatch::try_new(self.schema.clone(), arrays)).transpose()?)
    }

    /// Reads on to the record that starts on this line.
    pub fn record_at(&mut self, line: u64) -> Result<Option<SourceRecord>> {
        let mut record = Record::default();
        while record.line < line && self.records.read(&mut record)? {}
        Ok((record.line == line).then(|| self.untyped(&record)))
    }

    /// Those to fill, and those of text that nothing uses, which a clean record cannot be rejected for.
    fn lanes(&self, rows: usize) -> (Vec<Lane>, Vec<Lane>) {
        let lane = |(index, column): (usize, &Column)| Lane {
            index,
            position: self.positions[index],
            is_usual: self.typing.is_usual[index],
            builder: Builder::new(column.kind, rows),
        };
        let is_filled = |lane: &Lane| lane.builder.kind != ColumnType::Text || !self.unused.contains(&lane.index);
        self.columns().iter().enumerate().map(lane).partition(is_filled)
    }

    fn append(&mut self, record: &Record, lanes: &mut [Lane], passed_over: &[Lane]) -> Result<(), Misfit> {
        if let Some(corrected) = self.corrected(record) {
            self.rows_corrected += 1;
            let cells = given::cells(&corrected, self.columns(), self.layout()).map_err(Misfit::Rejected)?;
            lanes.iter_mut().for_each(|lane| lane.builder.append(cells[lane.index]));
            return Ok(());
        }
        if let Some(flaw) = &record.flaw {
            return Err(Misfit::Rejected(flaw.clone().within(self.place(record.line))));
        }
        let is_clean = self.typing.is_clean(&record.bytes);
        for lane in lanes {
            if !(is_clean
                && lane.is_usual
                && self.typing.append_if_plain(record.field(lane.position), &mut lane.builder))
            {
                lane.builder.append(self.cell(record, lane.index)?);
            }
        }
        let is_faulty = |lane: &&Lane| record.spans.get(lane.position).is_some_and(|span| span.form == Form::Faulty);
        passed_over
            .iter()
            .filter(|lane| !is_clean || is_faulty(lane))
            .try_for_each(|lane| self.cell(record, lane.index).map(drop))
    }

    /// Apart from the loop over plain fields, which it would crowd.
    #[inline(never)]
    fn cell<'a>(&mut self, record: &'a Record, index: usize) -> Result<Cell<'a>, Misfit> {
        let cell = self.typing.cell(index, record.field(self.positions[index]));
        cell.map_err(|misfit| misfit.within(self.place_of_field(record.line, index)))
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
