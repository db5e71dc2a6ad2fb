//! One file of a source, decrypted and decompressed on its way into the parser.

use std::io::{Cursor, Read};

use super::source_file::{Opener, SourceFile, Stored};
use crate::crypto::digest::sha256;
use crate::files::formats::Body;
use crate::files::meter::Meter;
use crate::files::store::operations::Stream;
use crate::files::table_file::TableFile;
use crate::model::conversion::Wrapping;
use crate::model::definition::source::LoadSource;
use crate::model::error::Result;

const OPENING_BYTES: u64 = 64 << 10;

pub struct Input {
    pub file: TableFile,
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
    pub fn open(file: &SourceFile, opener: &Opener) -> Result<Self> {
        let (stored, content) = (Meter::default(), (!Wrapping::of(&file.name()).0.is_bare()).then(Meter::default));
        let clear = file.content(opener, &stored)?;
        let (mut clear, mut start) = (content.iter().fold(clear, |clear, content| content.reading(clear)), Vec::new());
        clear.by_ref().take(OPENING_BYTES).read_to_end(&mut start).map_err(file.failure())?;
        Ok(Self { opening: sha256(&start), stream: Box::new(Cursor::new(start).chain(clear)), stored, content })
    }

    /// Reads it to its end.
    pub fn sha256(mut self, file: &SourceFile) -> Result<String> {
        std::io::copy(&mut self.stream, &mut std::io::sink()).map_err(file.failure())?;
        Ok(self.content.unwrap_or(self.stored).sha256())
    }
}

impl Input {
    pub fn open(file: &SourceFile, opener: &Opener) -> Result<Self> {
        let Content { stream, opening, stored, content } = Content::open(file, opener)?;
        let settings = LoadSource { file: file.name(), ..opener.settings.clone() };
        let body = match &file.stored {
            Stored::Rows(_, columns) => Body::Rows(stream, columns.clone()),
            _ if settings.format_of(&settings.file).needs_to_seek() => {
                Body::Seekable(file.spool(stream, &opener.scratch)?)
            }
            _ => Body::Stream(stream),
        };
        Ok(Self { file: TableFile::open(&file.origin, body, &settings)?, opening, stored, content })
    }

    pub fn content(&self) -> &Meter {
        self.content.as_ref().unwrap_or(&self.stored)
    }

    /// Of the stored file, without what has been read ahead of the last batch.
    pub fn bytes_taken(&mut self) -> i64 {
        let (ahead, content) = (self.file.bytes_ahead(), self.content().bytes());
        let taken = match self.file.rows_in_all {
            Some(rows) => content as f64 * self.file.rows_read as f64 / rows.max(1) as f64,
            None => (content - ahead) as f64,
        };
        (taken * self.stored.bytes() as f64 / content.max(1) as f64).round() as i64
    }
}
