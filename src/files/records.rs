//! Splits delimited text into records and fields.
//!
//! A load must tell `""` from an empty field, and must notice a quote that is never closed. The CSV crates do
//! neither, hence this parser. It takes LF, CRLF and CR as line ends.

use std::io::BufRead;

pub const MAX_RECORD_BYTES: usize = 16 << 20;
pub const MAX_FIELDS: usize = 20_000;

#[derive(Debug, Default)]
pub struct Record {
    /// The fields' contents, each followed by one byte that is no part of it.
    bytes: Vec<u8>,
    fields: Vec<FieldEnd>,
    /// The line on which it starts, from 1.
    pub line: u64,
    /// Something other than a delimiter came after a closing quote.
    pub stray_text: bool,
}

#[derive(Clone, Copy, Debug)]
struct FieldEnd {
    end: usize,
    quoted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field<'a> {
    pub bytes: &'a [u8],
    pub quoted: bool,
}

#[derive(Debug)]
pub enum Broken {
    UnclosedQuote,
    TooLong,
    TooWide,
    Io(std::io::Error),
}

pub struct Records<R> {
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

impl Record {
    pub fn len(&self) -> usize {
        self.fields.len()
    }

    pub fn field(&self, index: usize) -> Field<'_> {
        let start = index.checked_sub(1).map_or(0, |before| self.fields[before].end + 1);
        let FieldEnd { end, quoted } = self.fields[index];
        Field { bytes: &self.bytes[start..end], quoted }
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

    fn end_field(&mut self, quoted: bool) {
        self.fields.push(FieldEnd { end: self.bytes.len(), quoted });
        self.bytes.push(b',');
    }
}

impl Field<'_> {
    pub fn is_blank(&self) -> bool {
        !self.quoted && self.bytes.trim_ascii().is_empty()
    }
}

impl<R: BufRead> Records<R> {
    pub fn new(input: R, delimiter: u8, quote: Option<u8>) -> Self {
        Self { input, delimiter, quote, line: 1, after_cr: false }
    }

    /// Passes over whole lines, whatever quotes they hold.
    pub fn bytes_ahead(&mut self) -> std::io::Result<usize> {
        Ok(self.input.fill_buf()?.len())
    }

    pub fn skip_lines(&mut self, count: u64) -> Result<(), Broken> {
        let quote = self.quote.take();
        let (goal, mut record) = (self.line + count, Record::default());
        while self.line < goal && self.read(&mut record)? {}
        self.quote = quote;
        Ok(())
    }

    /// False at the end of the input.
    pub fn read(&mut self, record: &mut Record) -> Result<bool, Broken> {
        record.bytes.clear();
        record.fields.clear();
        (record.line, record.stray_text) = (self.line, false);
        let (mut state, mut field_start, mut started) = (State::Start, 0, false);
        loop {
            let chunk = self.input.fill_buf().map_err(Broken::Io)?;
            if chunk.is_empty() {
                if state == State::Quoted {
                    return Err(Broken::UnclosedQuote);
                }
                record.end_field(matches!(state, State::Quote | State::Closed));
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
                        record.end_field(matches!(state, State::Quote | State::Closed));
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
                        record.stray_text |= byte != b' ';
                        record.bytes.extend((byte != b' ').then_some(byte));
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

#[cfg(test)]
mod tests {
    use std::io::BufReader;

    use rand::rngs::ChaCha8Rng;
    use rand::seq::IndexedRandom;
    use rand::{RngExt, SeedableRng};

    use super::*;

    fn read_all(text: &[u8], buffer: usize) -> Result<Vec<(u64, Vec<String>)>, Broken> {
        let mut records = Records::new(BufReader::with_capacity(buffer, text), b',', Some(b'"'));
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
    fn counts_lines_inside_quotes_and_notices_an_open_one() {
        let lines: Vec<u64> =
            read_all(b"a\r\n\"b\r\nb\"\r\n\r\nc", 3).unwrap().into_iter().map(|(line, _)| line).collect();
        assert_eq!(lines, [1, 2, 4, 5]);
        assert!(matches!(read_all(b"a\n\"b\nc\n", 8), Err(Broken::UnclosedQuote)));
    }
}
