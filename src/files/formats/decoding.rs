//! Turns a text file's bytes into UTF-8, and says so if they are something else than text.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::files::store::operations::Stream;
use crate::files::trailer::Trailer;
use crate::files::wrapping::{BUFFER_BYTES, cause_of};
use crate::model::definition::source::{Format, LoadSource};
use crate::model::error::{Error, Result};
use crate::model::layout::{Layout, encoding_named};

const MARK_BYTES: u64 = 200;

/// How other kinds of file start, and what to say of them.
const MAGIC: [(&[u8], &str); 6] = [
    (b"\x1f\x8b", "is compressed, so its name needs the ending .gz"),
    (b"\x28\xb5\x2f\xfd", "is compressed, so its name needs the ending .zst"),
    (b"PK\x03\x04", "is not plain text, but a spreadsheet or an archive; its name needs the ending .xlsx or .zip"),
    (b"PAR1\x15", "is not plain text, but Parquet; set `format = \"parquet\"`"),
    (b"\xd0\xcf\x11\xe0", "is not plain text, but a spreadsheet in the old format; save it as .xlsx or .csv"),
    (b"BZh91AY&SY", "is compressed with bzip2; read it with a `command` source such as `bzip2 -dc`"),
];

pub struct Text {
    /// Its start, for a reader to look at.
    pub opening: Vec<u8>,
    rest: Stream,
}

struct FromEbcdic {
    bytes: BufReader<Stream>,
    characters: Vec<char>,
    text: Cursor<Vec<u8>>,
}

impl Text {
    pub fn open(
        name: &str,
        mut stream: Stream,
        source: &LoadSource,
        layout: &mut Layout,
    ) -> Result<(Self, Option<Trailer>)> {
        let start_of = |stream: &mut Stream, bytes: u64| {
            let mut start = Vec::new();
            stream.take(bytes).read_to_end(&mut start).map(|_| start).map_err(unreadable(name))
        };
        let refusal = |words: &str| Err(Error::invalid(format!("{name} {words}")).quoting_nothing());
        let mark = start_of(&mut stream, MARK_BYTES)?;
        if let Some((_, words)) = MAGIC.iter().find(|(magic, _)| mark.starts_with(magic)) {
            return refusal(words);
        }
        let is_xml = source.format_of(&source.file) == Format::Xml;
        let declared = declared_encoding(&mark).filter(|_| is_xml && source.encoding.is_none());
        let encoding = Encoding::for_bom(&mark).map(|(encoding, _)| encoding).or(layout.encoding).or(declared);
        layout.encoding = encoding.filter(|encoding| *encoding != UTF_8);
        let mut stream: Stream = Box::new(Cursor::new(mark).chain(stream));

        let (characters, mut trailer) = (layout.code_page.map(|page| page.characters()), None);
        let mut take_off = |stream, length, characters| {
            let (body, own) = Trailer::take_off(stream, length, characters);
            trailer = Some(own);
            body
        };
        if let Some(length) = source.record_length.filter(|_| source.trailer.is_some()) {
            stream = take_off(stream, Some(length as usize), characters.clone());
        }
        stream = match characters {
            Some(characters) => {
                let characters = characters.into_iter().map(|c| if c == '\u{85}' { '\n' } else { c }).collect();
                Box::new(FromEbcdic {
                    bytes: BufReader::with_capacity(BUFFER_BYTES, stream),
                    characters,
                    text: Cursor::default(),
                })
            }
            // UTF-8 passes untouched, so that a wrong byte is reported and not replaced.
            None => Box::new(
                DecodeReaderBytesBuilder::new()
                    .encoding(layout.encoding)
                    .bom_override(true)
                    .utf8_passthru(true)
                    .strip_bom(true)
                    .build(stream),
            ),
        };
        if source.trailer.is_some() && source.record_length.is_none() {
            stream = take_off(stream, None, None);
        }
        let opening = start_of(&mut stream, BUFFER_BYTES as u64)?;
        if opening.iter().take(512).filter(|byte| **byte == 0).count() > opening.len().min(512) / 8 {
            return refusal(
                "is not plain text: it may need a `format`, or be UTF-16, for which set `encoding = \"utf-16le\"`",
            );
        }
        Ok((Self { opening, rest: stream }, trailer))
    }

    /// The average length of its first lines.
    pub fn line_bytes(&self) -> usize {
        self.opening.len() / (1 + memchr::memchr_iter(b'\n', &self.opening).count())
    }

    pub fn whole(self) -> BufReader<Stream> {
        BufReader::with_capacity(BUFFER_BYTES, Box::new(Cursor::new(self.opening).chain(self.rest)))
    }
}

pub fn unreadable(name: &str) -> impl Fn(io::Error) -> Error {
    move |error| cause_of(error).quoting_nothing().within(format!("cannot read {name}"))
}

/// One that can be read here is like ASCII, whatever it says.
fn declared_encoding(start: &[u8]) -> Option<&'static Encoding> {
    let start = String::from_utf8_lossy(start);
    let declaration = start.strip_prefix("<?xml")?.split_once("?>")?.0;
    encoding_named(declaration.split_once("encoding")?.1.split(['"', '\'']).nth(1)?)
        .filter(|encoding| encoding.is_ascii_compatible())
}

impl Read for FromEbcdic {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.text.fill_buf()?.is_empty() {
            let bytes = self.bytes.fill_buf()?;
            let (length, text) =
                (bytes.len(), String::from_iter(bytes.iter().map(|byte| self.characters[usize::from(*byte)])));
            self.bytes.consume(length);
            self.text = Cursor::new(text.into());
        }
        self.text.read(buffer)
    }
}
