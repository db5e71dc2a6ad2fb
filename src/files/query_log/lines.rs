//! A log's lines and records. A record that is damaged costs only its first line: the rest are read again.

use std::collections::VecDeque;
use std::io::{BufRead, Read};

use super::entry::Found;
use crate::files::formats::splitting::{Broken, Splitter};
use crate::files::record::Record;
use crate::model::error::{Error, Result};

const MAX_ENTRY_BYTES: usize = 8 << 20;

pub struct Lines {
    input: Box<dyn BufRead>,
    line_end: u8,
    again: VecDeque<Vec<u8>>,
    /// Of the last line that was given out.
    number: u64,
    record: Record,
}

impl Lines {
    pub fn new(input: Box<dyn BufRead>, line_end: u8) -> Self {
        Self { input, line_end, again: VecDeque::new(), number: 0, record: Record::default() }
    }

    pub fn line(&mut self, read: impl FnOnce(&str) -> Found) -> Result<Option<(u64, Found)>> {
        Ok(self.next()?.map(|line| {
            (self.number, if line.len() > MAX_ENTRY_BYTES { too_long() } else { read(&String::from_utf8_lossy(&line)) })
        }))
    }

    pub fn record(&mut self, delimiter: u8, read: impl FnOnce(&Record) -> Found) -> Result<Option<(u64, Found)>> {
        let Some(first) = self.next()? else { return Ok(None) };
        let (number, mut bytes, mut later) = (self.number, first.len(), Vec::new());
        let mut is_open = self.split(&first, delimiter);
        while is_open
            && self.record.flaw.is_none()
            && bytes <= MAX_ENTRY_BYTES
            && let Some(line) = self.next()?
        {
            (is_open, bytes) = (self.split(&[b"\"", &line[..]].concat(), delimiter), bytes + line.len());
            later.push(line);
        }
        if !later.is_empty() && !is_open {
            self.split(&[first, later.concat()].concat(), delimiter);
        }
        let found = if bytes > MAX_ENTRY_BYTES && later.is_empty() {
            too_long()
        } else if is_open || self.record.flaw.is_some() {
            Err("it is cut off, or a quote in it is not closed or not doubled".to_owned())
        } else if self.record.is_blank() {
            Ok(None)
        } else {
            self.record.line = number;
            read(&self.record)
        };
        if found.is_err() {
            later.into_iter().rev().for_each(|line| self.again.push_front(line));
            self.number = number;
        }
        Ok(Some((number, found)))
    }

    /// Says whether the text ends within quotes.
    fn split(&mut self, text: &[u8], delimiter: u8) -> bool {
        matches!(Splitter::new(text, delimiter, Some(b'"')).read(&mut self.record), Err(Broken::UnclosedQuote))
    }

    /// Of one that is too long, only the start.
    fn next(&mut self) -> Result<Option<Vec<u8>>> {
        self.number += 1;
        if let Some(line) = self.again.pop_front() {
            return Ok(Some(line));
        }
        let (mut line, unreadable) =
            (Vec::new(), |error| Error::invalid(error).within(format!("line {}", self.number)));
        self.input
            .by_ref()
            .take(MAX_ENTRY_BYTES as u64 + 1)
            .read_until(self.line_end, &mut line)
            .map_err(unreadable)?;
        if line.len() > MAX_ENTRY_BYTES && line.last() != Some(&self.line_end) {
            self.input.skip_until(self.line_end).map_err(unreadable)?;
        }
        Ok(Some(line).filter(|line| !line.is_empty()))
    }
}

fn too_long() -> Found {
    Err(format!("it is over the limit of {} MiB", MAX_ENTRY_BYTES >> 20))
}
