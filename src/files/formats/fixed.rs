//! Text whose columns have fixed widths, counted in characters.

use std::io::BufRead;
use std::ops::Range;

use super::decoding::{Text, unreadable};
use super::lines::Lines;
use crate::files::record::{Form, Opened, Record, Records};
use crate::model::column::{ColumnType, heading_key};
use crate::model::definition::source::{LoadSource, spans_of};
use crate::model::error::{Error, Result};

/// No record on a mainframe is longer.
const LONGEST_LIKELY: usize = 32_760;

struct Fixed {
    lines: Lines,
    /// For a file whose records have no line ends.
    length: Option<usize>,
    /// With each column's heading, and whether a line may end in the middle of it.
    spans: Vec<(Range<usize>, String, bool)>,
    /// The length that all rows so far have had, or 0.
    usual: Option<usize>,
    line: Vec<u8>,
    /// Where each character of a line starts, unless all are ASCII.
    starts: Vec<usize>,
}

pub fn open(name: &str, text: Text, source: &LoadSource) -> Result<Opened> {
    let (length, columns) = (source.record_length.map(|length| length as usize), source.columns.clone());
    let row_bytes = length.unwrap_or(text.line_bytes());
    // Digits that are cut off make another number, and nothing in the rest would show it.
    let may_be_cut = |kind: ColumnType, format: &Option<String>| !kind.is_number() || format.is_none();
    let spans = spans_of(&columns).into_iter().zip(&columns);
    let spans = spans
        .map(|(span, column)| (span, heading_key(&column.name), may_be_cut(column.kind, &column.format)))
        .collect();
    let mut fixed = Fixed {
        lines: Lines::new(name, text.whole()),
        length,
        spans,
        usual: None,
        line: Vec::new(),
        starts: Vec::new(),
    };
    while fixed.lines.number < source.skip_lines.into() && fixed.next_line(false)? {}
    if source.has_header() {
        fixed.next_line(true)?;
    }
    let (lines_above, unit) = (fixed.lines.number, if length.is_some() { "record" } else { "line" });
    Ok(Opened { lines_above, is_spaced: true, ..Opened::new(fixed, columns, unit, row_bytes) })
}

fn starts_a_character(byte: u8) -> bool {
    byte & 0xc0 != 0x80
}

impl Fixed {
    fn next_line(&mut self, must_be_filled: bool) -> Result<bool> {
        let Self { lines, line, .. } = self;
        let Some(length) = self.length else {
            return if must_be_filled { lines.read_filled(line) } else { lines.read(line) };
        };
        line.clear();
        lines.number += 1;
        let mut found = 0;
        loop {
            let chunk = lines.input.fill_buf().map_err(unreadable(&lines.name))?;
            // Some writers put a line end after each record all the same.
            let start = chunk.iter().take_while(|byte| line.is_empty() && b"\r\n\x1a".contains(byte)).count();
            let is_ours = |byte: &&u8| {
                found += usize::from(starts_a_character(**byte));
                found <= length
            };
            let (end, is_over) = (start + chunk[start..].iter().take_while(is_ours).count(), chunk.is_empty());
            line.extend_from_slice(&chunk[start..end]);
            lines.input.consume(end);
            if line.len() > 4 * length || (is_over && (1..length).contains(&found)) {
                let words = format!("it has not {length} characters; is the file cut short, or `record_length` wrong?");
                return Err(Error::invalid(words)
                    .quoting_nothing()
                    .within(format!("{}, record {}", lines.name, lines.number)));
            } else if is_over || found > length {
                return Ok(found > 0);
            }
        }
    }

    fn split(&mut self, record: &mut Record) {
        let Self { line, starts, .. } = self;
        record.begin(self.lines.number);
        starts.clear();
        if !line.is_ascii() {
            starts.extend((0..line.len()).filter(|at| starts_a_character(line[*at])));
        }
        let length = if starts.is_empty() { line.len() } else { starts.len() };
        let offset = |character: usize| {
            if character >= length { line.len() } else { *starts.get(character).unwrap_or(&character) }
        };
        for (span, _, may_be_cut) in &self.spans {
            record.push(&line[offset(span.start)..offset(span.end)], Form::Bare);
            if !may_be_cut && (span.start + 1..span.end).contains(&length) {
                record.spoil("the line ends in the middle of a number; is the file cut short?");
            }
        }
        if !starts.is_empty() && str::from_utf8(line).is_err() {
            record.spoil("the line is not UTF-8; set the source's `encoding`, such as \"windows-1252\"");
        } else if self.length.is_none() && line.trim_ascii_end().contains(&b'\t') {
            record.spoil("the line has a tab, so its columns cannot be counted; replace tabs with spaces");
        }
    }

    /// What follows the last column is not read, so nothing else would show that it is more records.
    fn holds_several(&mut self) -> bool {
        let (length, end) = (self.line.len(), self.spans.iter().map(|(span, ..)| span.end).max().unwrap_or(0));
        let is_long = self.line.trim_ascii_end().len() >= 2 * end;
        let holds_several = match self.usual {
            None => !self.lines.was_ended || length > LONGEST_LIKELY,
            Some(usual) => usual >= end && length > usual && length.is_multiple_of(usual),
        };
        self.usual = Some(if self.usual.is_none_or(|usual| usual == length || holds_several) {
            self.usual.unwrap_or(length)
        } else {
            0
        });
        self.length.is_none() && is_long && holds_several
    }

    fn is_a_header(&self, record: &Record) -> bool {
        let is_its_name = |(text, (_, name, _)): (String, &(_, String, _))| heading_key(&text) == *name;
        self.spans.len() > 1 && record.texts().into_iter().zip(&self.spans).all(is_its_name)
    }
}

impl Records for Fixed {
    fn read(&mut self, record: &mut Record) -> Result<bool> {
        let is_near_the_start = self.lines.number < 10;
        while self.next_line(true)? {
            self.split(record);
            if !(self.line.trim_ascii().is_empty() || is_near_the_start && self.is_a_header(record)) {
                if self.holds_several() {
                    record.spoil(
                        "the line seems to hold several records; set `record_length`, or give the rest of it a column",
                    );
                }
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn bytes_ahead(&mut self) -> usize {
        self.lines.input.buffer().len()
    }
}
