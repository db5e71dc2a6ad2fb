//! One file of a source, decrypted and decompressed on its way into the parser.

use super::extract::SourceFile;
use crate::crypto::keyring::Keyring;
use crate::files::delimited::DelimitedFile;
use crate::files::meter::Meter;
use crate::files::wrapping::{refuse_if_encrypted, take_off};
use crate::model::conversion::Wrapping;
use crate::model::definition::load::FileSource;
use crate::model::error::Result;

pub struct Input {
    pub file: DelimitedFile,
    pub stored: Meter,
    /// None where the file is its content.
    pub content: Option<Meter>,
}

impl Input {
    pub fn open(
        SourceFile { path, entry, origin }: &SourceFile,
        settings: &FileSource,
        keyring: &Keyring,
    ) -> Result<Self> {
        let (wrapping, stored) = (Wrapping::of(&path.name()).0, Meter::default());
        let content = (!wrapping.is_bare()).then(Meter::default);
        let clear = take_off(wrapping, stored.reading(path.open(0, entry.bytes)?), keyring)
            .and_then(refuse_if_encrypted)
            .map_err(path.failure("read"))?;
        let clear = content.iter().fold(clear, |clear, content| content.reading(clear));
        Ok(Self { file: DelimitedFile::open(origin.as_ref(), clear, settings)?, stored, content })
    }

    /// Of the stored file, without what has been read ahead of the last batch.
    pub fn bytes_taken(&mut self) -> Result<i64> {
        let ahead = self.file.bytes_ahead()?;
        let content = self.content.as_ref().unwrap_or(&self.stored).bytes();
        Ok(((content - ahead) as f64 * self.stored.bytes() as f64 / content.max(1) as f64).round() as i64)
    }
}
