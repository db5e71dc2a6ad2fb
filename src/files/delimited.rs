//! Reads one delimited file as Arrow batches.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Field, Schema, SchemaRef};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::cells::{self, Builder, Cell};
use super::given;
use super::heading::{self, DELIMITERS};
use super::records::{Broken, MAX_FIELDS, MAX_RECORD_BYTES, Record, Records};
use super::store::operations::Stream;
use crate::crypto::digest::Hasher;
use crate::model::column::column_name;
use crate::model::definition::load::{Column, FileSource};
use crate::model::error::{Error, Result};
use crate::model::intake::{Fields, SourceRecord};
use crate::model::layout::Layout;
use crate::model::wording::{count, excerpt};

const BATCH_ROWS: usize = 8192;
const BATCH_BYTES: usize = 256 << 10;
const OPENING_BYTES: u64 = 256 << 10;
const MAX_COLUMNS: usize = 1600;

/// A record that could not become a row.
pub struct BadRecord {
    pub line: u64,
    /// Starts with the file and the line.
    pub reason: Error,
    pub fields: Vec<String>,
}

pub struct DelimitedFile {
    path: PathBuf,
    records: Records<Box<dyn BufRead + Send>>,
    layout: Layout,
    nulls: Vec<String>,
    trim: bool,
    /// The encoding, if it is not UTF-8. Its decoder puts U+FFFD for what it cannot read.
    decoded_from: Option<&'static Encoding>,
    /// Empty for a file without a header.
    header: Vec<String>,
    columns: Vec<Column>,
    is_declared: bool,
    /// Each column's place in a record.
    positions: Vec<usize>,
    pub schema: SchemaRef,
    /// The average length of the first lines.
    pub row_bytes: usize,
    /// Lines above the header that were taken for titles.
    pub titles: u64,
    pub header_line: u64,
    /// Where each row of the last batch starts.
    pub lines: Vec<u64>,
    pub rows_read: i64,
    pub rows_rejected: i64,
    /// By the fingerprints of the records that they mend.
    pub corrections: BTreeMap<String, Fields>,
    pub rows_corrected: i64,
}

impl DelimitedFile {
    /// Reads as far as the header. `path` is what messages call it.
    pub fn open(path: &Path, mut stream: Stream, source: &FileSource) -> Result<Self> {
        let layout = Layout::of(source).map_err(|mut mistakes| Error::invalid(mistakes.remove(0).1))?;
        let mut mark = Vec::new();
        stream.by_ref().take(3).read_to_end(&mut mark).map_err(Error::file("read", path))?;
        let marked = Encoding::for_bom(&mark);
        let decoded_from =
            marked.map(|(encoding, _)| encoding).or(layout.encoding).filter(|encoding| *encoding != UTF_8);
        // UTF-8 passes untouched, so that a wrong byte is reported and not replaced.
        let mut text = DecodeReaderBytesBuilder::new()
            .encoding(layout.encoding)
            .bom_override(true)
            .utf8_passthru(true)
            .strip_bom(true)
            .build(Cursor::new(mark).chain(stream));
        let mut opening = Vec::new();
        text.by_ref().take(OPENING_BYTES).read_to_end(&mut opening).map_err(Error::file("read", path))?;
        if let Some(ending) = [(&b"\x1f\x8b"[..], "gz"), (b"\x28\xb5\x2f\xfd", "zst")]
            .iter()
            .find_map(|(magic, ending)| opening.starts_with(magic).then_some(ending))
        {
            return Err(Error::invalid(format!(
                "{} is compressed, so its name needs the ending .{ending}",
                path.display()
            ))
            .quoting_nothing());
        }
        if opening.iter().take(512).filter(|byte| **byte == 0).count() > opening.len().min(512) / 8 {
            let advice = "it may be a spreadsheet or an archive, or UTF-16, for which set `encoding = \"utf-16le\"`";
            return Err(Error::invalid(format!("{} is not plain text: {advice}", path.display())).quoting_nothing());
        }

        let start = heading::find_start(&opening, source, &layout);
        if let Some(line) = start.row_above {
            return Err(Error::invalid(format!(
                "{}, line {line}: this looks like a row, but the header is on line {}; set `skip_lines = {}` if the lines above it are titles",
                path.display(),
                start.lines_above + 1, start.lines_above)).quoting_nothing());
        }
        let row_bytes = opening.len() / (1 + memchr::memchr_iter(b'\n', &opening).count());
        let input = BufReader::with_capacity(256 << 10, Cursor::new(opening).chain(text));
        let mut file = Self {
            path: path.to_owned(),
            records: Records::new(Box::new(input), start.delimiter, layout.quote),
            layout,
            nulls: source.nulls.clone(),
            trim: source.trim.unwrap_or(false),
            decoded_from,
            header: Vec::new(),
            columns: source.columns.clone(),
            is_declared: !source.columns.is_empty(),
            positions: (0..source.columns.len()).collect(),
            schema: Arc::new(Schema::empty()),
            row_bytes,
            titles: start.titles,
            header_line: start.lines_above + 1,
            lines: Vec::new(),
            rows_read: 0,
            rows_rejected: 0,
            corrections: BTreeMap::new(),
            rows_corrected: 0,
        };
        file.records.skip_lines(start.lines_above).map_err(|broken| file.broken(broken, 1))?;
        if source.has_header() {
            file.read_header(source)?;
        }
        file.schema = schema_of(&file.columns);
        Ok(file)
    }

    /// How much of its stream has been read ahead of the last batch.
    pub fn bytes_ahead(&mut self) -> Result<i64> {
        let ahead = self.records.bytes_ahead().map_err(Error::file("read", &self.path))? as i64;
        let is_wide = self.decoded_from.is_some_and(|encoding| !encoding.is_ascii_compatible());
        Ok(ahead * if is_wide { 2 } else { 1 })
    }

    /// None at the end of the file.
    pub fn next_batch(&mut self, reject: &mut dyn FnMut(BadRecord) -> Result<()>) -> Result<Option<RecordBatch>> {
        let mut builders: Vec<Builder> = self.columns.iter().map(|column| Builder::new(column.kind)).collect();
        let (mut record, mut rows, mut bytes) = (Record::default(), 0, 0);
        self.lines.clear();
        while rows < BATCH_ROWS && bytes < BATCH_BYTES && self.next_record(&mut record)? {
            if self.repeats_header(&record) {
                continue;
            }
            self.rows_read += 1;
            let corrected = self.corrected(&record);
            self.rows_corrected += i64::from(corrected.is_some());
            match corrected
                .as_ref()
                .map_or_else(|| self.cells(&record), |corrected| given::cells(corrected, &self.columns, &self.layout))
            {
                Ok(cells) => {
                    builders.iter_mut().zip(cells).for_each(|(builder, cell)| builder.append(cell));
                    rows += 1;
                    self.lines.push(record.line);
                    bytes += record.fields().map(|field| field.bytes.len() + 8).sum::<usize>();
                }
                Err(reason) => {
                    self.rows_rejected += 1;
                    reject(BadRecord { line: record.line, reason, fields: record.texts() })?;
                }
            }
        }
        let arrays = builders.iter_mut().map(Builder::finish).collect();
        Ok((rows > 0).then(|| RecordBatch::try_new(self.schema.clone(), arrays)).transpose()?)
    }

    /// Reads on to the record that starts on this line.
    pub fn record_at(&mut self, line: u64) -> Result<Option<SourceRecord>> {
        let mut record = Record::default();
        while record.line < line && self.next_record(&mut record)? {}
        Ok((record.line == line).then(|| self.untyped(&record)))
    }

    fn corrected(&self, record: &Record) -> Option<SourceRecord> {
        let fields = Some(&self.corrections).filter(|all| !all.is_empty())?.get(&self.fingerprint(record))?;
        let mut corrected = self.untyped(record);
        corrected.correct(fields);
        Some(corrected)
    }

    /// Of its columns' fields, wherever they are in the file. Of all its fields, where those do not line up.
    fn fingerprint(&self, record: &Record) -> String {
        let (mut hasher, mut places) = (
            Hasher::default(),
            Vec::from_iter(self.schema.fields().iter().map(|field| field.name()).zip(self.positions.iter().copied())),
        );
        places.sort();
        let places: Vec<usize> = if self.check_shape(record).is_ok() {
            places.into_iter().map(|(_, place)| place).collect()
        } else {
            (0..record.len()).collect()
        };
        for field in places.into_iter().map(|place| record.field(place)) {
            hasher.update(&field.bytes.len().to_le_bytes());
            hasher.update(field.bytes);
        }
        hasher.finish()
    }

    fn untyped(&self, record: &Record) -> SourceRecord {
        let value = |position: usize| {
            let field = (position < record.len()).then(|| record.field(position))?;
            self.unless_null(&String::from_utf8_lossy(field.bytes), field.quoted).map(str::to_owned)
        };
        SourceRecord {
            file: self.path.display().to_string(),
            line: record.line,
            fingerprint: self.fingerprint(record),
            values: self
                .columns
                .iter()
                .zip(&self.positions)
                .map(|(column, position)| (column_name(&column.name), value(*position)))
                .collect(),
            stands_alone: false,
            is_misshapen: self.check_shape(record).is_err(),
        }
    }

    fn unless_null<'a>(&self, text: &'a str, is_quoted: bool) -> Option<&'a str> {
        let text = if self.trim && !is_quoted { text.trim() } else { text };
        (is_quoted || !(text.is_empty() || self.nulls.iter().any(|null| null == text.trim()))).then_some(text)
    }

    fn read_header(&mut self, source: &FileSource) -> Result<()> {
        let mut record = Record::default();
        if !self.next_record(&mut record)? {
            return Err(
                Error::invalid(format!("{} is empty: it has not even a header", self.path.display())).quoting_nothing()
            );
        }
        let place = self.place(record.line);
        if record.len() > MAX_COLUMNS && self.columns.is_empty() {
            return Err(Error::invalid(format!(
                "{place}: a table holds at most {MAX_COLUMNS} columns; list the `columns` to read"
            )));
        }
        self.header = record.texts();
        if self.columns.is_empty() {
            record
                .fields()
                .try_for_each(|field| text_of(field.bytes).map(drop))
                .map_err(|reason| Error::invalid(format!("{place}: the header {reason}")))?;
            self.columns = heading::columns_under(&self.header).map_err(|error| error.within(&place))?;
        }
        self.positions = heading::positions(&self.header, &self.columns).map_err(|error| error.within(&place))?;
        // Whoever typed a space after each of the header's delimiters did so in the rows too.
        let spaced = self.header.len() > 1
            && record.fields().skip(1).all(|field| !field.quoted && field.bytes.starts_with(b" "));
        self.trim = source.trim.unwrap_or(spaced);
        Ok(())
    }

    fn next_record(&mut self, record: &mut Record) -> Result<bool> {
        while self.records.read(record).map_err(|broken| self.broken(broken, record.line))? {
            if !record.is_blank() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// As in files that were joined end to end.
    fn repeats_header(&self, record: &Record) -> bool {
        let same = |(field, heading): (super::records::Field<'_>, &String)| {
            field.bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(field.bytes) == heading.as_bytes()
        };
        self.header.len() > 1 && record.len() == self.header.len() && record.fields().zip(&self.header).all(same)
    }

    fn cells<'a>(&self, record: &'a Record) -> Result<Vec<Cell<'a>>> {
        let flaw = |words: String| Error::invalid(words).quoting_nothing();
        self.check_shape(record).map_err(|words| flaw(format!("{}{words}", self.place(record.line))))?;
        let cell = |(column, position): (&Column, &usize)| {
            let field = record.field(*position);
            // A heading that nobody has declared may be the first row of a file that has no header.
            let name = || if self.is_declared { format!(" (`{}`)", column_name(&column.name)) } else { String::new() };
            let place = || format!("{}, column {}{}", self.place(record.line), position + 1, name());
            let text = text_of(field.bytes).map_err(|reason| flaw(format!("{}: the value {reason}", place())))?;
            if let Some(encoding) = self.decoded_from.filter(|_| text.contains(char::REPLACEMENT_CHARACTER)) {
                return Err(flaw(format!(
                    "{}: the value is not valid {}; is that the file's `encoding`?",
                    place(),
                    encoding.name()
                )));
            }
            let Some(text) = self.unless_null(text, field.quoted) else { return Ok(Cell::Null) };
            cells::parse(text, column, &self.layout).map_err(|reason| {
                let means_null = ["null", "n/a", "na", "#n/a", "none", "nan", "\\n", "-"]
                    .contains(&text.trim().to_lowercase().as_str());
                let advice = if means_null { "; if it stands for no value, list it in `nulls`" } else { "" };
                Error::invalid(format!("`{}` {reason}{advice}", excerpt(text)))
                    .or_discreetly(format!("the value {reason}"))
                    .within(place())
            })
        };
        self.columns.iter().zip(&self.positions).map(cell).collect()
    }

    fn check_shape(&self, record: &Record) -> Result<(), String> {
        if record.stray_text {
            return Err(": text follows a closing quote; double the quotes inside a field, or set `quote = \"\"` if this file quotes nothing".into());
        }
        let found = || count(record.len() as i64, "field");
        if self.header.is_empty() && record.len() < self.columns.len() {
            let other = DELIMITERS.into_iter().find(|delimiter| record.field(0).bytes.contains(delimiter));
            let advice = other
                .map(|other| format!("; should it be `delimiter = {:?}`?", char::from(other).to_string()))
                .unwrap_or_default();
            return Err(format!(": the row has {}, but there are {} columns{advice}", found(), self.columns.len()));
        }
        let named = self.header.iter().rposition(|heading| !heading.trim().is_empty()).map_or(0, |last| last + 1);
        if named > 0 && (record.len() < named || record.fields().skip(self.header.len()).any(|field| !field.is_blank()))
        {
            let advice = match record.len() > named {
                true if self.rows_read == 1 => {
                    "; quote a value that holds the delimiter, or set `skip_lines` if a title stands above the header"
                }
                true => "; a value that holds the delimiter needs quotes",
                false => "",
            };
            return Err(format!(": the row has {}, but the header has {named}{advice}", found()));
        }
        Ok(())
    }

    fn place(&self, line: u64) -> String {
        format!("{}, line {line}", self.path.display())
    }

    fn broken(&self, broken: Broken, line: u64) -> Error {
        match broken {
            Broken::UnclosedQuote => Error::invalid("a quote opens here and is never closed; is the file cut short? If it quotes nothing, set `quote = \"\"`"),
            Broken::TooLong => Error::invalid(format!("the record is over the limit of {} MiB; is a quote not closed?", MAX_RECORD_BYTES >> 20)),
            Broken::TooWide => Error::invalid(format!("the record is over the limit of {MAX_FIELDS} fields")),
            Broken::Io(error) => Error::unavailable(error),
        }
        .quoting_nothing().within(self.place(line))
    }
}

pub fn schema_of(columns: &[Column]) -> SchemaRef {
    Arc::new(Schema::new(
        columns
            .iter()
            .map(|column| Field::new(column_name(&column.name), column.kind.arrow(), true))
            .collect::<Vec<_>>(),
    ))
}

fn text_of(bytes: &[u8]) -> Result<&str, &'static str> {
    match str::from_utf8(bytes) {
        Ok(text) if !bytes.contains(&0) => Ok(text),
        Ok(_) => Err("holds a NUL character, which text in a warehouse cannot"),
        Err(_) => Err("is not UTF-8; set the source's `encoding`, such as \"windows-1252\""),
    }
}
