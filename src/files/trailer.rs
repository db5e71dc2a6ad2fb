//! Holds back the last line or record of a stream, so that a reader sees only the rows.

use std::io::{self, Read};
use std::sync::{Arc, OnceLock};

use super::meter::Meter;
use super::store::operations::Stream;
use super::wrapping::BUFFER_BYTES;

const LONGEST_LINE: usize = 64 << 10;

/// Known once the stream has ended.
#[derive(Clone, Default)]
pub struct Trailer {
    last: Arc<OnceLock<Vec<u8>>>,
    /// Of all that stands before it.
    pub body: Meter,
    /// The character of each byte, unless it is UTF-8.
    characters: Option<Vec<char>>,
}

struct Holding {
    stream: Stream,
    held: Vec<u8>,
    /// How much of that is given out already, and how much may be.
    given: usize,
    free: usize,
    record_length: Option<usize>,
    last: Arc<OnceLock<Vec<u8>>>,
}

impl Trailer {
    /// Without a length, it is the last line that is not blank.
    pub fn take_off(stream: Stream, record_length: Option<usize>, characters: Option<Vec<char>>) -> (Stream, Self) {
        let trailer = Self { characters, ..Self::default() };
        let holding =
            Holding { stream, held: Vec::new(), given: 0, free: 0, record_length, last: Arc::clone(&trailer.last) };
        (trailer.body.reading(holding), trailer)
    }

    pub fn text(&self) -> String {
        let bytes = self.last.get().map_or(&[][..], Vec::as_slice);
        let decoded = |characters: &Vec<char>| bytes.iter().map(|byte| characters[usize::from(*byte)]).collect();
        let text: String =
            self.characters.as_ref().map_or_else(|| String::from_utf8_lossy(bytes).into_owned(), decoded);
        text.lines().next().unwrap_or_default().trim_end_matches(['\r', '\x1a']).to_owned()
    }
}

impl Holding {
    fn start_of_last(&self) -> usize {
        let is_filler = |byte: &u8| byte.is_ascii_whitespace() || b",;|\x1a".contains(byte);
        let last_line = || {
            let end = self.held.iter().rposition(|byte| !is_filler(byte)).unwrap_or(0);
            memchr::memrchr2(b'\n', b'\r', &self.held[..end]).map_or(0, |before| before + 1)
        };
        self.record_length.map_or_else(last_line, |length| self.held.len().saturating_sub(length))
    }
}

impl Read for Holding {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.given == self.free && self.last.get().is_none() {
            self.held.drain(..std::mem::take(&mut self.given));
            self.free = match self.stream.by_ref().take(BUFFER_BYTES as u64).read_to_end(&mut self.held)? {
                0 => self.held.len() - self.last.get_or_init(|| self.held[self.start_of_last()..].to_vec()).len(),
                _ => self.held.len().saturating_sub(self.record_length.unwrap_or(LONGEST_LINE)),
            };
        }
        (&self.held[self.given..self.free]).read(buffer).inspect(|length| self.given += length)
    }
}
