//! Records that a COBOL copybook describes.

use std::io::{BufRead, BufReader, Read};

use encoding_rs::UTF_8;

use super::cobol_fields::Decoder;
use super::decoding::unreadable;
use super::heading;
use super::lines::Lines;
use crate::files::record::{Form, Opened, Record, Records};
use crate::files::store::operations::Stream;
use crate::files::trailer::Trailer;
use crate::files::wrapping::BUFFER_BYTES;
use crate::model::copybook::items::{Copybook, Field};
use crate::model::copybook::picture::Storage;
use crate::model::definition::source::{Column, Floats, Framing, LoadSource};
use crate::model::error::{Error, Result};
use crate::model::layout::Layout;

const DESCRIPTOR_BYTES: usize = 4;
const EBCDIC_LINE_ENDS: [u8; 2] = [0x15, 0x25];

struct Mainframe {
    lines: Lines,
    framing: Framing,
    length: usize,
    copybook: Copybook,
    is_rigid: bool,
    decoder: Decoder,
    /// The copybook's fields that are read.
    wanted: Vec<usize>,
    offsets: Vec<Option<usize>>,
    bytes: Vec<u8>,
    text: String,
}

pub fn open(name: &str, mut stream: Stream, source: &LoadSource, layout: &Layout) -> Result<(Opened, Option<Trailer>)> {
    let wrong = |error: Error| error.quoting_nothing().within(source.copybook.as_deref().unwrap_or("`copybook`"));
    let copybook = Copybook::parse(source.copybook_text.as_deref().unwrap_or_default(), source).map_err(wrong)?;
    let own = copybook.fields.iter().map(|field| Column::new(&field.name, field.picture.kind)).collect();
    let (columns, wanted) = heading::choose(own, &source.columns).map_err(wrong)?;
    let characters = layout.code_page.map(|page| page.characters());
    let (length, is_ebcdic) =
        (source.record_length.map_or(copybook.bytes, |length| length as usize), characters.is_some());

    // A text file that has come off a mainframe has lines, unless it was copied byte for byte.
    let mut opening = Vec::new();
    stream.by_ref().take(length as u64 + 5).read_to_end(&mut opening).map_err(unreadable(name))?;
    let is_text = !is_ebcdic && !copybook.has_binary_fields();
    let has_lines = is_text && (opening.len() < length || opening.iter().any(|byte| b"\r\n".contains(byte)));
    let framing = source.framing.unwrap_or(if has_lines { Framing::Lines } else { Framing::Fixed });
    if source.encoding.is_none()
        && opening.len() > 8
        && opening.iter().all(|byte| matches!(byte, b' '..=b'~' | b'\r' | b'\n'))
        && opening.contains(&b'0')
    {
        return Err(Error::invalid(format!(
            "{name} is plain text, and not EBCDIC; set `encoding = \"ascii\"`, which is `--encoding` for `job create`"
        ))
        .quoting_nothing());
    }
    let descriptor = ((length + DESCRIPTOR_BYTES) as u32) << 16;
    let evident = match opening.get(length) {
        _ if opening.starts_with(&descriptor.to_be_bytes()) => Some(Framing::Variable),
        Some(byte) if is_ebcdic && !copybook.has_binary_fields() && EBCDIC_LINE_ENDS.contains(byte) => {
            Some(Framing::Lines)
        }
        _ => None,
    };
    if let Some(evident) = evident.filter(|_| source.framing.is_none()) {
        return Err(Error::invalid(format!(
            "{name} looks as if it needed `framing = \"{evident}\"`; say which it has"
        ))
        .quoting_nothing());
    }
    opening.drain(..if is_text && opening.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 });
    stream = Box::new(std::io::Cursor::new(opening).chain(stream));
    let mut trailer = None;
    if source.trailer.is_some() {
        if framing == Framing::Variable || (framing == Framing::Lines && is_ebcdic) {
            return Err(Error::invalid(
                "a `trailer` needs records of one length, or lines of ASCII; use `when` and a check with `against`",
            )
            .quoting_nothing());
        }
        let (body, own) = Trailer::take_off(stream, (framing == Framing::Fixed).then_some(length), characters.clone());
        (stream, trailer) = (body, Some(own));
    }

    let mut lines = Lines::new(name, BufReader::with_capacity(BUFFER_BYTES, stream));
    lines.ends = if is_ebcdic { EBCDIC_LINE_ENDS } else { lines.ends };
    let floats = source.floats.unwrap_or(if is_ebcdic { Floats::Ibm } else { Floats::Ieee });
    let decoder = Decoder {
        characters,
        encoding: layout.encoding.unwrap_or(UTF_8),
        floats,
        has_commas: copybook.has_commas,
        keeps_padding: source.trim == Some(false),
    };
    let (is_rigid, (offsets, bytes, text)) = (copybook.is_rigid(), Default::default());
    let mut file = Mainframe { lines, framing, length, copybook, is_rigid, decoder, wanted, offsets, bytes, text };
    while file.lines.number < source.skip_lines.into() && file.next_bytes()? {}
    Ok((Opened { lines_above: source.skip_lines.into(), ..Opened::new(file, columns, "record", length) }, trailer))
}

impl Mainframe {
    fn next_bytes(&mut self) -> Result<bool> {
        let Self { lines, bytes, .. } = self;
        if self.framing == Framing::Lines {
            return lines.read_filled(bytes);
        }
        lines.number += 1;
        let wrong = |words: String| {
            Err(Error::invalid(words).quoting_nothing().within(format!("{}, record {}", lines.name, lines.number)))
        };
        if lines.input.fill_buf().map_err(unreadable(&lines.name))?.is_empty() {
            return Ok(false);
        }
        let mut take = |length: usize, bytes: &mut Vec<u8>| {
            bytes.clear();
            lines.input.by_ref().take(length as u64).read_to_end(bytes).map_err(unreadable(&lines.name))
        };
        let mut length = self.length;
        if self.framing == Framing::Variable {
            take(DESCRIPTOR_BYTES, bytes)?;
            length = match bytes[..] {
                [high, low, 0, 0]
                    if let Some(length) =
                        usize::from(u16::from_be_bytes([high, low])).checked_sub(DESCRIPTOR_BYTES) =>
                {
                    length
                }
                _ => {
                    return wrong(
                        "it has no record descriptor word; was the file fetched with those (`quote site rdw`)?".into(),
                    );
                }
            };
        }
        match take(length, bytes)? {
            found if found == length => Ok(true),
            _ if self.framing == Framing::Fixed && matches!(bytes[..], [b'\n' | 0x1a] | [b'\r', b'\n']) => Ok(false),
            found => wrong(format!(
                "the file ends after {found} of its {length} bytes; is it cut short, or does it need another `record_length` or `framing`?"
            )),
        }
    }

    fn place(&mut self, record: &mut Record) {
        let Self { copybook, decoder, bytes, offsets, .. } = self;
        if self.framing == Framing::Lines {
            if bytes.trim_ascii_end().len() > self.length {
                record.spoil(format!("the line is longer than the record's {} bytes; does the file have another `encoding` or `record_length`?", self.length));
            }
            bytes.resize(self.length, if decoder.characters.is_some() { 0x40 } else { b' ' });
        }
        if self.framing == Framing::Variable && bytes.len() > self.length {
            record.spoil(format!(
                "it has {} bytes, and the copybook {}; set `record_length` if the rest is not wanted, or fetch the file without its block descriptor words",
                bytes.len(), self.length
            ));
        }
        if self.is_rigid && !offsets.is_empty() {
            return;
        }
        let peek = &mut |field: &Field, offset: usize| {
            let mut text = String::new();
            decoder.decode(&field.picture, bytes.get(offset..offset + field.picture.bytes)?, &mut text).then_some(text)
        };
        copybook.place(peek, offsets).err().into_iter().for_each(|why| record.spoil(why));
    }
}

impl Records for Mainframe {
    fn read(&mut self, record: &mut Record) -> Result<bool> {
        if !self.next_bytes()? {
            return Ok(false);
        }
        record.begin(self.lines.number);
        self.place(record);
        for index in &self.wanted {
            let Field { picture, is_doubtful, name, .. } = &self.copybook.fields[*index];
            let is_text = matches!(picture.storage, Storage::Text | Storage::National);
            let mut form = if is_text { Form::Bare } else { Form::Number };
            self.text.clear();
            if let Some(start) = self.offsets.get(*index).copied().flatten().filter(|start| *start < self.bytes.len()) {
                // A record of variable length may end in the middle of its last text.
                let bytes = &self.bytes[start..self.bytes.len().min(start + picture.bytes)];
                let is_valid =
                    (is_text || bytes.len() == picture.bytes) && self.decoder.decode(picture, bytes, &mut self.text);
                if *is_doubtful && (!is_valid || self.text.contains(char::is_control)) {
                    self.text.clear();
                } else if !is_valid {
                    (self.text, form) = (self.decoder.shown(picture, bytes), Form::Faulty);
                    if is_text {
                        record.spoil(format!(
                            "`{name}` is not {}; set the source's `encoding`",
                            self.decoder.encoding.name()
                        ));
                    }
                }
            }
            record.push(self.text.as_bytes(), form);
        }
        Ok(true)
    }

    fn bytes_ahead(&mut self) -> usize {
        self.lines.input.buffer().len()
    }
}
