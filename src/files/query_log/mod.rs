//! Reads PostgreSQL's csvlog and jsonlog, and any warehouse's query history as CSV.

pub mod clock;
mod entry;
mod export;
mod lines;
mod postgres;

use std::io::{BufReader, Cursor, Read};
use std::path::Path;

use clock::Clock;
pub use entry::{Entry, Found, Statement};
use export::Export;
use lines::Lines;
use postgres::Kind;

use super::text;
use super::wrapping::BUFFER_BYTES;
use crate::model::error::{Error, Result};

pub struct QueryLog {
    lines: Lines,
    format: Format,
    clock: Clock,
}

enum Format {
    Csvlog,
    Jsonlog,
    Export(Export),
}

impl QueryLog {
    pub fn open(path: &Path, mut clock: Clock) -> Result<Self> {
        let (mut stream, mut opening) = (text::open(path)?, Vec::new());
        stream.by_ref().take(BUFFER_BYTES as u64).read_to_end(&mut opening).map_err(Error::invalid)?;
        let start = String::from_utf8_lossy(&opening);
        let format = match start.lines().find_map(postgres::kind_of) {
            Some(Kind::Csvlog) => Format::Csvlog,
            Some(Kind::Jsonlog) => Format::Jsonlog,
            None => Format::Export(Export::of(&start, &mut clock)?),
        };
        let line_end = if opening.contains(&b'\n') { b'\n' } else { b'\r' };
        Ok(Self {
            lines: Lines::new(
                Box::new(BufReader::with_capacity(BUFFER_BYTES, Cursor::new(opening).chain(stream))),
                line_end,
            ),
            format,
            clock,
        })
    }

    /// With the number of its first line. None at the end.
    pub fn next(&mut self) -> Result<Option<(u64, Found)>> {
        let Self { lines, format, clock } = self;
        match format {
            Format::Csvlog => lines.record(b',', |record| postgres::of_record(record, clock)),
            Format::Jsonlog => lines.line(|line| postgres::of_json(line, clock)),
            Format::Export(export) => lines.record(export.delimiter, |record| export.entry(record, clock)),
        }
    }
}
