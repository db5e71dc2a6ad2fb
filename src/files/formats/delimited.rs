//! Delimited text: a file's, or the rows of a query.

use std::io::BufReader;

use super::decoding::{Text, unreadable};
use super::splitting::{Broken, MAX_FIELDS, Splitter};
use super::{headed, heading};
use crate::files::record::{Opened, Record, Records, too_long};
use crate::files::store::operations::Stream;
use crate::files::wrapping::BUFFER_BYTES;
use crate::model::definition::source::{Column, LoadSource};
use crate::model::error::{Error, Result};
use crate::model::layout::Layout;

/// A guess, for rows that have not come yet.
const FIELD_BYTES: usize = 16;

struct Delimited {
    name: String,
    splitter: Splitter<BufReader<Stream>>,
}

pub fn open(name: &str, text: Text, source: &LoadSource, layout: &Layout) -> Result<Opened> {
    let (start, row_bytes) = (heading::find_start(&text.opening, source, layout), text.line_bytes());
    let mut rows =
        Delimited { name: name.to_owned(), splitter: Splitter::new(text.whole(), start.delimiter, layout.quote) };
    rows.splitter.skip_lines(start.lines_above).map_err(|broken| rows.explain(broken, 1))?;
    Ok(Opened { row_bytes, ..headed::open(name, rows, (start, "line"), source)? })
}

/// Every line is a row here, also one with nothing but NULLs.
pub fn open_rows(name: &str, stream: Stream, own: Vec<Column>, source: &LoadSource) -> Result<Opened> {
    let splitter = Splitter::new(BufReader::with_capacity(BUFFER_BYTES, stream), b',', Some(b'"'));
    let (row_bytes, rows) = (own.len() * FIELD_BYTES, Delimited { name: name.to_owned(), splitter });
    let (columns, positions) = heading::choose(own, &source.columns).map_err(|error| error.within(name))?;
    Ok(Opened { positions, ..Opened::new(rows, columns, "line", row_bytes) })
}

impl Delimited {
    fn explain(&self, broken: Broken, line: u64) -> Error {
        match broken {
            Broken::UnclosedQuote => Error::invalid("a quote opens here and is never closed; is the file cut short? If it quotes nothing, set `quote = \"\"`"),
            Broken::TooLong => too_long("; is a quote not closed?"),
            Broken::TooWide => Error::invalid(format!("the record is over the limit of {MAX_FIELDS} fields")),
            Broken::Io(error) => return unreadable(&self.name)(error),
        }
        .quoting_nothing()
        .within(format!("{}, line {line}", self.name))
    }
}

impl Records for Delimited {
    fn read(&mut self, record: &mut Record) -> Result<bool> {
        self.splitter.read(record).map_err(|broken| self.explain(broken, record.line))
    }

    fn bytes_ahead(&mut self) -> usize {
        self.splitter.input().buffer().len()
    }
}
