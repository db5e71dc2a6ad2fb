//! Reads lines that end in LF, CRLF or CR.

use std::io::{BufRead, BufReader};

use super::decoding::unreadable;
use crate::files::record::too_long;
use crate::files::store::operations::Stream;
use crate::model::error::Result;
use crate::model::layout::MAX_RECORD_BYTES;

pub struct Lines {
    pub name: String,
    pub input: BufReader<Stream>,
    /// Of the last one, from 1.
    pub number: u64,
    pub ends: [u8; 2],
    /// Whether the last one had an end.
    pub was_ended: bool,
    after_cr: bool,
}

impl Lines {
    pub fn new(name: &str, input: BufReader<Stream>) -> Self {
        Self { name: name.to_owned(), input, number: 0, ends: *b"\n\r", was_ended: true, after_cr: false }
    }

    /// Without its end. False after the last.
    pub fn read(&mut self, line: &mut Vec<u8>) -> Result<bool> {
        line.clear();
        self.number += 1;
        loop {
            let chunk = self.input.fill_buf().map_err(unreadable(&self.name))?;
            let start = usize::from(std::mem::take(&mut self.after_cr) && chunk.first() == Some(&self.ends[0]));
            let found = memchr::memchr2(self.ends[0], self.ends[1], &chunk[start..]).map(|length| start + length);
            let (end, is_over) = (found.unwrap_or(chunk.len()), chunk.is_empty());
            line.extend_from_slice(&chunk[start..end]);
            self.after_cr = found.is_some_and(|end| chunk[end] == b'\r');
            self.input.consume(end + usize::from(found.is_some()));
            if line.len() > MAX_RECORD_BYTES {
                return Err(too_long("").within(format!("{}, line {}", self.name, self.number)));
            } else if found.is_some() || is_over {
                self.was_ended = found.is_some();
                return Ok(found.is_some() || !line.is_empty());
            }
        }
    }

    /// Without a byte-order mark, which files have that were joined end to end.
    pub fn read_filled(&mut self, line: &mut Vec<u8>) -> Result<bool> {
        while self.read(line)? {
            line.drain(..if line.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 });
            if !matches!(line.trim_ascii(), b"" | b"\x1a") {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn skip(&mut self, count: u64) -> Result<()> {
        while self.number < count && self.read(&mut Vec::new())? {}
        Ok(())
    }
}
