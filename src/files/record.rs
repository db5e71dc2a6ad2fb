//! One record of a file in any format, as fields of text that have no types yet.

use arrow::array::ArrayRef;

use crate::model::definition::source::Column;
use crate::model::error::{Error, Result};
use crate::model::layout::MAX_RECORD_BYTES;

/// What stands for a formula that has no result.
pub const UNSAVED: &str = "=…";

#[derive(Debug, Default)]
pub struct Record {
    /// An ASCII character stands between any two fields.
    pub bytes: Vec<u8>,
    pub spans: Vec<Span>,
    /// The line on which it starts, or where a format has no lines its number. From 1.
    pub line: u64,
    /// Why its fields do not line up with the columns.
    pub flaw: Option<Error>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    pub end: u32,
    pub form: Form,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Form {
    /// NULL if it is empty.
    #[default]
    Bare,
    /// Never NULL.
    Quoted,
    /// Stored as a number, so the source's marks do not apply.
    Number,
    /// Stored as a date or a time, so the column's `format` does not apply.
    Time,
    /// It shows what the file has in place of a value, so it is not even text.
    Faulty,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field<'a> {
    pub bytes: &'a [u8],
    pub form: Form,
}

/// Takes a file apart.
pub trait Records: Send {
    /// False at the end. Passes over what is no row, such as a blank line.
    fn read(&mut self, record: &mut Record) -> Result<bool>;

    /// The next rows and the number of the first, where a file has them in the columns' own types.
    fn typed_rows(&mut self) -> Result<Option<(u64, Vec<ArrayRef>)>> {
        Ok(None)
    }

    /// How much of its stream has been read and not taken apart yet.
    fn bytes_ahead(&mut self) -> usize {
        0
    }

    /// At the end: what a person should look at.
    fn warning(&self) -> Option<String> {
        None
    }
}

/// A file that has been read as far as its first row.
pub struct Opened {
    pub records: Box<dyn Records>,
    pub columns: Vec<Column>,
    /// Each column's place in a record.
    pub positions: Vec<usize>,
    /// What a record's `line` counts.
    pub unit: &'static str,
    /// An estimate.
    pub row_bytes: usize,
    /// Where the file says so.
    pub rows_in_all: Option<u64>,
    /// With the header.
    pub lines_above: u64,
    /// Of those, the ones that were taken for titles.
    pub titles: u64,
    /// Whether its fields have spaces around them, unless the source says otherwise.
    pub is_spaced: bool,
}

impl Opened {
    /// For records that have the columns in their order.
    pub fn new(records: impl Records + 'static, columns: Vec<Column>, unit: &'static str, row_bytes: usize) -> Self {
        let (records, positions) = (Box::new(records), (0..columns.len()).collect());
        Self {
            records,
            columns,
            positions,
            unit,
            row_bytes,
            rows_in_all: None,
            lines_above: 0,
            titles: 0,
            is_spaced: false,
        }
    }
}

impl Record {
    pub fn begin(&mut self, line: u64) {
        self.bytes.clear();
        self.spans.clear();
        (self.line, self.flaw) = (line, None);
    }

    pub fn len(&self) -> usize {
        self.spans.len()
    }

    /// NULL past its end.
    pub fn field(&self, index: usize) -> Field<'_> {
        let Span { start, end, form } = self.spans.get(index).copied().unwrap_or_default();
        Field { bytes: &self.bytes[start as usize..end as usize], form }
    }

    pub fn fields(&self) -> impl Iterator<Item = Field<'_>> {
        (0..self.len()).map(|index| self.field(index))
    }

    pub fn texts(&self) -> Vec<String> {
        self.fields().map(|field| String::from_utf8_lossy(field.bytes).into_owned()).collect()
    }

    /// An empty line, a line of delimiters as spreadsheets write for an empty row, or DOS's end-of-file mark.
    pub fn is_blank(&self) -> bool {
        self.fields().all(|field| field.is_blank() || field.bytes == b"\x1a")
    }

    pub fn push(&mut self, text: &[u8], form: Form) {
        self.set(self.len(), text, form);
    }

    pub fn set(&mut self, index: usize, text: &[u8], form: Form) {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(text);
        self.close(index, start, form);
    }

    /// Makes a field of the bytes from `start` on.
    pub fn close(&mut self, index: usize, start: usize, form: Form) {
        self.spans.resize(self.len().max(index + 1), Span::default());
        self.spans[index] = Span { start: start as u32, end: self.bytes.len() as u32, form };
        self.bytes.push(b',');
    }

    /// The first flaw stands.
    pub fn spoil(&mut self, words: impl std::fmt::Display) {
        self.flaw.get_or_insert_with(|| Error::invalid(words).quoting_nothing());
    }
}

impl Form {
    /// For a format that tells empty text from no value.
    pub fn of_text(text: &[u8]) -> Self {
        if text.is_empty() { Self::Quoted } else { Self::Bare }
    }
}

impl Field<'_> {
    pub fn is_blank(&self) -> bool {
        self.form != Form::Quoted && self.bytes.trim_ascii().is_empty()
    }
}

pub fn too_long(advice: &str) -> Error {
    Error::invalid(format!("the record is over the limit of {} MiB{advice}", MAX_RECORD_BYTES >> 20)).quoting_nothing()
}
