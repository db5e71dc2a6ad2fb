//! One file of a source, decrypted and decompressed on its way into the parser.

use std::io::{Cursor, Read};

use super::extract::SourceFile;
use crate::crypto::digest::sha256;
use crate::crypto::keyring::Keyring;
use crate::files::delimited::DelimitedFile;
use crate::files::meter::Meter;
use crate::files::store::operations::Stream;
use crate::files::wrapping::{refuse_if_encrypted, take_off};
use crate::model::conversion::Wrapping;
use crate::model::definition::load::FileSource;
use crate::model::error::Result;

const OPENING_BYTES: u64 = 64 << 10;

pub struct Input {
    pub file: DelimitedFile,
    pub opening: String,
    pub stored: Meter,
    /// None where the file is its content.
    pub content: Option<Meter>,
}

/// A file's content, of which the start has been hashed.
pub struct Content {
    stream: Stream,
    pub opening: String,
    stored: Meter,
    content: Option<Meter>,
}

impl Content {
    pub fn open(SourceFile { path, entry, .. }: &SourceFile, keyring: &Keyring) -> Result<Self> {
        let (wrapping, stored) = (Wrapping::of(&path.name()).0, Meter::default());
        let content = (!wrapping.is_bare()).then(Meter::default);
        let clear = take_off(wrapping, stored.reading(path.open(0, entry.bytes)?), keyring)
            .and_then(refuse_if_encrypted)
            .map_err(path.failure("read"))?;
        let (mut clear, mut start) = (content.iter().fold(clear, |clear, content| content.reading(clear)), Vec::new());
        clear.by_ref().take(OPENING_BYTES).read_to_end(&mut start).map_err(path.failure("read"))?;
        Ok(Self { opening: sha256(&start), stream: Box::new(Cursor::new(start).chain(clear)), stored, content })
    }

    /// Reads it to its end.
    pub fn sha256(mut self, file: &SourceFile) -> Result<String> {
        std::io::copy(&mut self.stream, &mut std::io::sink()).map_err(file.path.failure("read"))?;
        Ok(self.content.unwrap_or(self.stored).sha256())
    }
}

impl Input {
    pub fn open(file: &SourceFile, settings: &FileSource, keyring: &Keyring) -> Result<Self> {
        let Content { stream, opening, stored, content } = Content::open(file, keyring)?;
        Ok(Self { file: DelimitedFile::open(file.origin.as_ref(), stream, settings)?, opening, stored, content })
    }

    /// Of the stored file, without what has been read ahead of the last batch.
    pub fn bytes_taken(&mut self) -> Result<i64> {
        let ahead = self.file.bytes_ahead()?;
        let content = self.content.as_ref().unwrap_or(&self.stored).bytes();
        Ok(((content - ahead) as f64 * self.stored.bytes() as f64 / content.max(1) as f64).round() as i64)
    }
}
