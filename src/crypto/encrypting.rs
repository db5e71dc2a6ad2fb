//! Writes an age file as a stream.

use std::io::{self, Write};

use age::armor::{ArmoredWriter, Format};

use super::payload::{CHUNK_BYTES, PayloadKey};
use super::recipients::Recipients;
use crate::model::error::{Error, Result};

/// Without [`Self::finish`], the file is one that every reader sees to be cut short.
pub struct Encrypting<W: Write> {
    output: ArmoredWriter<W>,
    key: PayloadKey,
    index: u64,
    /// A full chunk waits here until it is known not to be the last.
    pending: Vec<u8>,
}

impl<W: Write> Encrypting<W> {
    pub fn new(output: W, recipients: &Recipients, armor: bool) -> Result<Self> {
        let (opening, key) = recipients.opening()?;
        let mut output = ArmoredWriter::wrap_output(output, if armor { Format::AsciiArmor } else { Format::Binary })
            .map_err(Error::unavailable)?;
        output.write_all(&opening).map_err(Error::unavailable)?;
        Ok(Self { output, key, index: 0, pending: Vec::with_capacity(CHUNK_BYTES) })
    }

    pub fn finish(mut self) -> io::Result<W> {
        let last = std::mem::take(&mut self.pending);
        self.emit(&last, true)?;
        self.output.finish()
    }

    fn emit(&mut self, clear: &[u8], is_last: bool) -> io::Result<()> {
        let (mut sealed, tag) = self.key.seal(self.index, is_last, clear)?;
        self.index += 1;
        sealed.extend(tag);
        self.output.write_all(&sealed)
    }
}

impl<W: Write> Write for Encrypting<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.pending.len() == CHUNK_BYTES && !bytes.is_empty() {
            let mut full = std::mem::take(&mut self.pending);
            self.emit(&full, false)?;
            full.clear();
            self.pending = full;
        }
        let taken = &bytes[..bytes.len().min(CHUNK_BYTES - self.pending.len())];
        if self.pending.is_empty() && bytes.len() > CHUNK_BYTES {
            self.emit(taken, false)?;
        } else {
            self.pending.extend_from_slice(taken);
        }
        Ok(taken.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}

pub fn encrypt(clear: &[u8], recipients: &Recipients, armor: bool) -> Result<Vec<u8>> {
    let mut file = Encrypting::new(Vec::new(), recipients, armor)?;
    file.write_all(clear).and_then(|()| file.finish()).map_err(Error::internal)
}
