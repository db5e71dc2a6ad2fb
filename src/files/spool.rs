//! Bytes that can be read again, and from anywhere: a local file, or a scratch copy of what comes only once.
//!
//! A scratch copy has no name, and a key that only this process knows. It can be read while it grows.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use super::wrapping::{BUFFER_BYTES, cause_of};
use crate::crypto::scrambler::{Scrambler, ScratchKey};
use crate::model::error::{Error, Result};

/// Each clone has a position of its own.
#[derive(Clone)]
pub struct Spool {
    shared: Arc<Shared>,
    position: u64,
}

/// If it is dropped before its end, readers get an error.
pub struct Filler {
    shared: Arc<Shared>,
    scrambler: Scrambler,
}

struct Shared {
    file: File,
    key: Option<ScratchKey>,
    /// Its length so far, and how it has ended.
    state: Mutex<(u64, Option<Result<()>>)>,
    changed: Condvar,
}

impl Spool {
    pub fn of_file(path: &Path) -> Result<Self> {
        let opened = File::open(path).and_then(|file| Ok((file.metadata()?.len(), file)));
        let (length, file) = opened.map_err(Error::file("read", path))?;
        Ok(Self::new(file, None, (length, Some(Ok(())))))
    }

    pub fn scratch(folder: &Path) -> Result<(Self, Filler)> {
        let (file, key) =
            (tempfile::tempfile_in(folder).map_err(Error::file("write to", folder))?, ScratchKey::random());
        let (scrambler, spool) = (key.scrambler()?, Self::new(file, Some(key), (0, None)));
        let filler = Filler { shared: Arc::clone(&spool.shared), scrambler };
        Ok((spool, filler))
    }

    pub fn copy_of(stream: impl Read, folder: &Path) -> Result<Self> {
        let (spool, mut filler) = Self::scratch(folder)?;
        filler.pour(stream).map(|()| filler.end(Ok(()))).map(|()| spool)
    }

    /// So far.
    pub fn length(&self) -> u64 {
        self.shared.state.lock().unwrap_or_else(PoisonError::into_inner).0
    }

    pub fn at(&self, position: u64) -> Self {
        Self { position, ..self.clone() }
    }

    fn new(file: File, key: Option<ScratchKey>, state: (u64, Option<Result<()>>)) -> Self {
        Self { shared: Arc::new(Shared { file, key, state: Mutex::new(state), changed: Condvar::new() }), position: 0 }
    }
}

impl Read for Spool {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Shared { file, key, state, changed } = &*self.shared;
        let state = state.lock().unwrap_or_else(PoisonError::into_inner);
        let state = changed.wait_while(state, |(length, end)| *length <= self.position && end.is_none());
        let (length, end) = { state }.unwrap_or_else(PoisonError::into_inner).clone();
        end.transpose().map_err(io::Error::other)?;
        let wanted = length.saturating_sub(self.position).min(buffer.len() as u64) as usize;
        let read = file.read_at(&mut buffer[..wanted], self.position)?;
        if let Some(key) = key {
            let clear = key.scrambler_at(self.position).map_err(io::Error::other)?.apply(&buffer[..read])?;
            buffer[..read].copy_from_slice(&clear);
        }
        self.position += read as u64;
        Ok(read)
    }
}

impl Seek for Spool {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.length().checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

impl Filler {
    pub fn pour(&mut self, stream: impl Read) -> Result<()> {
        io::copy(&mut io::BufReader::with_capacity(BUFFER_BYTES, stream), self).map(drop).map_err(cause_of)
    }

    /// The first end stands.
    pub fn end(&mut self, how: Result<()>) {
        self.shared.state.lock().unwrap_or_else(PoisonError::into_inner).1.get_or_insert(how);
        self.shared.changed.notify_all();
    }
}

impl Write for Filler {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if Arc::strong_count(&self.shared) == 1 {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        let full =
            |error| io::Error::other(Error::unavailable(format!("cannot write to the temporary folder: {error}")));
        (&self.shared.file).write_all(&self.scrambler.apply(bytes)?).map_err(full)?;
        self.shared.state.lock().unwrap_or_else(PoisonError::into_inner).0 += bytes.len() as u64;
        self.shared.changed.notify_all();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Filler {
    fn drop(&mut self) {
        self.end(Err(Error::internal("a source has stopped half way")));
    }
}
