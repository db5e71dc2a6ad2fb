//! Splits delimited text into records and fields.
//!
//! A load must tell `""` from an empty field, and must notice a quote that is never closed. The CSV crates do
//! neither, hence this parser. It takes LF, CRLF and CR as line ends.

use std::io::BufRead;

use wide::u8x16;

use crate::files::record::{Form, Record, Span};
use crate::model::layout::MAX_RECORD_BYTES;

pub const MAX_FIELDS: usize = 20_000;
const STRAY_TEXT: &str =
    "text follows a closing quote; double the quotes inside a field, or set `quote = \"\"` if this file quotes nothing";

#[derive(Debug)]
pub enum Broken {
    UnclosedQuote,
    TooLong,
    TooWide,
    Io(std::io::Error),
}

pub struct Splitter<R> {
    input: R,
    delimiter: u8,
    quote: Option<u8>,
    line: u64,
    after_cr: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// Nothing but spaces so far, so a quote would open the field.
    Start,
    Plain,
    Quoted,
    /// A quote in a quoted field: its end, or the first of two.
    Quote,
    Closed,
}

impl<R: BufRead> Splitter<R> {
    pub fn new(input: R, delimiter: u8, quote: Option<u8>) -> Self {
        Self { input, delimiter, quote, line: 1, after_cr: false }
    }

    pub fn input(&self) -> &R {
        &self.input
    }

    /// Passes over whole lines, whatever quotes they hold.
    pub fn skip_lines(&mut self, count: u64) -> Result<(), Broken> {
        let quote = self.quote.take();
        let (goal, mut record) = (self.line + count, Record::default());
        while self.line < goal && self.read(&mut record)? {}
        self.quote = quote;
        Ok(())
    }

    /// False at the end of the input.
    pub fn read(&mut self, record: &mut Record) -> Result<bool, Broken> {
        record.begin(self.line);
        let chunk = self.input.fill_buf().map_err(Broken::Io)?;
        let start = usize::from(self.after_cr && chunk.first() == Some(&b'\n'));
        if let Some(length) = split_usual(&chunk[start..], self.delimiter, self.quote, &mut record.spans) {
            record.bytes.extend_from_slice(&chunk[start..start + length]);
            (self.line, self.after_cr) = (self.line + 1, chunk[start + length] == b'\r');
            self.input.consume(start + length + 1);
            return Ok(true);
        }
        record.spans.clear();
        self.read_byte_by_byte(record)
    }

    fn read_byte_by_byte(&mut self, record: &mut Record) -> Result<bool, Broken> {
        let (mut state, mut field_start, mut started) = (State::Start, 0, false);
        let form = |state| if matches!(state, State::Quote | State::Closed) { Form::Quoted } else { Form::Bare };
        loop {
            let chunk = self.input.fill_buf().map_err(Broken::Io)?;
            if chunk.is_empty() {
                if state == State::Quoted {
                    return Err(Broken::UnclosedQuote);
                }
                record.close(record.len(), field_start, form(state));
                return Ok(started);
            }
            let mut at = 0;
            while let Some(&byte) = chunk.get(at) {
                at += 1;
                let ends_crlf = std::mem::replace(&mut self.after_cr, byte == b'\r') && byte == b'\n';
                let ends_line = byte == b'\n' || byte == b'\r';
                self.line += u64::from(ends_line && !ends_crlf);
                if ends_crlf && state != State::Quoted {
                    continue;
                }
                started = true;
                let is_quote = Some(byte) == self.quote;
                match state {
                    State::Quoted if is_quote => state = State::Quote,
                    State::Quoted => record.bytes.push(byte),
                    State::Quote if is_quote => {
                        record.bytes.push(byte);
                        state = State::Quoted;
                    }
                    _ if byte == self.delimiter || ends_line => {
                        record.close(record.len(), field_start, form(state));
                        if ends_line {
                            self.input.consume(at);
                            return Ok(true);
                        }
                        if record.len() == MAX_FIELDS {
                            return Err(Broken::TooWide);
                        }
                        (state, field_start) = (State::Start, record.bytes.len());
                    }
                    State::Quote | State::Closed => {
                        if byte != b' ' {
                            record.spoil(STRAY_TEXT);
                            record.bytes.push(byte);
                        }
                        state = State::Closed;
                    }
                    State::Start if is_quote => {
                        record.bytes.truncate(field_start);
                        state = State::Quoted;
                    }
                    State::Start if byte == b' ' => record.bytes.push(byte),
                    State::Start | State::Plain => {
                        let end = memchr::memchr3(self.delimiter, b'\n', b'\r', &chunk[at..])
                            .map_or(chunk.len(), |length| at + length);
                        record.bytes.extend_from_slice(&chunk[at - 1..end]);
                        (state, at) = (State::Plain, end);
                    }
                }
            }
            self.input.consume(at);
            if record.bytes.len() > MAX_RECORD_BYTES {
                return Err(Broken::TooLong);
            }
        }
    }
}

/// For a record that is one line, all of it here, with quotes only around whole fields. Gives its length.
/// It compares 64 bytes at a time, and looks only at those that mean something.
#[inline(always)]
fn split_usual(bytes: &[u8], delimiter: u8, quote: Option<u8>, spans: &mut Vec<Span>) -> Option<usize> {
    let [delimiters, quotes, feeds, returns] = [delimiter, quote.unwrap_or(b'\n'), b'\n', b'\r'].map(u8x16::splat);
    let (mut start, mut is_inside, mut closed_at) = (0, false, None);
    for (number, block) in bytes.as_chunks::<64>().0.iter().enumerate() {
        let mut marks = 0;
        for (index, part) in block.as_chunks::<16>().0.iter().enumerate() {
            let part = u8x16::from_array(*part);
            let found = part.simd_eq(delimiters) | part.simd_eq(quotes) | part.simd_eq(feeds) | part.simd_eq(returns);
            marks |= u64::from(found.to_bitmask()) << (16 * index);
        }
        while marks != 0 {
            let offset = marks.trailing_zeros() as usize;
            let (at, byte) = ((number * 64 + offset) as u32, block[offset % 64]);
            marks &= marks - 1;
            match (byte == delimiter, matches!(byte, b'\n' | b'\r')) {
                (true, _) if is_inside => {}
                (_, true) if is_inside => return None,
                (false, false) if is_inside => (is_inside, closed_at) = (false, Some(at)),
                (false, false) if at == start => is_inside = true,
                (false, false) => return None,
                (_, ends_line) => {
                    spans.push(match closed_at.take() {
                        None => Span { start, end: at, form: Form::Bare },
                        Some(end) if end + 1 == at => Span { start: start + 1, end, form: Form::Quoted },
                        Some(_) => return None,
                    });
                    if ends_line {
                        return (spans.len() <= MAX_FIELDS).then_some(at as usize);
                    }
                    start = at + 1;
                }
            }
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use std::io::BufReader;

    use rand::rngs::ChaCha8Rng;
    use rand::seq::IndexedRandom;
    use rand::{RngExt, SeedableRng};

    use super::*;

    fn read_all(text: &[u8], buffer: usize) -> Result<Vec<(u64, Vec<String>)>, Broken> {
        let mut records = Splitter::new(BufReader::with_capacity(buffer, text), b',', Some(b'"'));
        let (mut record, mut all) = (Record::default(), Vec::new());
        while records.read(&mut record)? {
            all.push((record.line, record.texts()));
        }
        Ok(all)
    }

    #[test]
    fn reads_back_what_the_csv_crate_writes_at_any_buffer_size() {
        let mut random = ChaCha8Rng::seed_from_u64(3);
        for _ in 0..1000 {
            let mut text = || {
                (0..random.random_range(0..5))
                    .map(|_| *["a", "é", ",", "\"", "\n", "\r\n", " "].choose(&mut random).unwrap())
                    .collect::<String>()
            };
            let rows: Vec<Vec<String>> = (0..4).map(|_| vec![text(), text(), text()]).collect();
            let ending = *[csv::Terminator::CRLF, csv::Terminator::Any(b'\n')].choose(&mut random).unwrap();
            let mut writer = csv::WriterBuilder::new().terminator(ending).from_writer(Vec::new());
            rows.iter().for_each(|row| writer.write_record(row).unwrap());
            let read = read_all(&writer.into_inner().unwrap(), random.random_range(1..20)).unwrap();
            assert_eq!(read.into_iter().map(|(_, fields)| fields).collect::<Vec<_>>(), rows);
        }
    }

    #[test]
    fn splits_any_bytes_alike_by_blocks_and_one_by_one() {
        let mut random = ChaCha8Rng::seed_from_u64(5);
        for _ in 0..2000 {
            let pieces = ["abc", "abcdefghijk", ",", ",", ",\"x,y\",", ",\"\"\n", "\"", "\n", "\r\n", "\r", " "];
            let text: String = (0..80).map(|_| *pieces.choose(&mut random).unwrap()).collect();
            let [by_blocks, one_by_one] = [4096, 7].map(|buffer| {
                let mut splitter = Splitter::new(BufReader::with_capacity(buffer, text.as_bytes()), b',', Some(b'"'));
                let (mut record, mut all) = (Record::default(), String::new());
                while let Ok(true) = splitter.read(&mut record) {
                    all += &format!("{} {:?} {:?}\n", record.line, record.flaw, Vec::from_iter(record.fields()));
                }
                all
            });
            assert_eq!(by_blocks, one_by_one, "{text:?}");
        }
    }

    #[test]
    fn counts_lines_inside_quotes_and_notices_an_open_one() {
        let lines: Vec<u64> =
            read_all(b"a\r\n\"b\r\nb\"\r\n\r\nc", 3).unwrap().into_iter().map(|(line, _)| line).collect();
        assert_eq!(lines, [1, 2, 4, 5]);
        assert!(matches!(read_all(b"a\n\"b\nc\n", 8), Err(Broken::UnclosedQuote)));
    }
}
