//! The files to which the engine spills confidential rows. They have no name, and a key that only this process knows.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::pin::Pin;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SpillFile, SpillWriter, TempFileFactory};
use futures::Stream;

use crate::crypto::scrambler::{Scrambler, ScratchKey};
use crate::model::error::Error;
use crate::runner::attempt::locked;

const BLOCK_BYTES: usize = 128 << 10;

/// In this folder.
pub struct ScrambledSpills(pub PathBuf);

#[derive(Clone)]
struct Spill(Arc<Shared>);

struct Shared {
    file: File,
    key: ScratchKey,
    /// At the file's end.
    writer: Mutex<Scrambler>,
}

impl TempFileFactory for ScrambledSpills {
    fn create_temp_file(&self, _: &str) -> Result<Arc<dyn SpillFile>> {
        let key = ScratchKey::random();
        let writer = Mutex::new(key.scrambler().map_err(external)?);
        let file = tempfile::tempfile_in(&self.0).map_err(Error::file("spill to", &self.0)).map_err(external)?;
        Ok(Arc::new(Spill(Arc::new(Shared { file, key, writer }))))
    }
}

impl SpillFile for Spill {
    fn size(&self) -> Option<u64> {
        self.0.file.metadata().ok().map(|file| file.len())
    }

    fn read_stream(&self) -> Result<Pin<Box<dyn Stream<Item = Result<Bytes>> + Send>>> {
        let (spill, mut reader, mut offset) = (Arc::clone(&self.0), self.0.key.scrambler().map_err(external)?, 0);
        let mut next = move || {
            let mut block = vec![0; BLOCK_BYTES];
            let length = spill.file.read_at(&mut block, offset)?;
            offset += length as u64;
            Ok((length > 0).then_some(Bytes::from(reader.apply(&block[..length])?)))
        };
        Ok(Box::pin(futures::stream::iter(std::iter::from_fn(move || next().transpose()))))
    }

    fn open_writer(&self) -> Result<Box<dyn SpillWriter>> {
        Ok(Box::new(self.clone()))
    }
}

impl Write for Spill {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut writer = locked(&self.0.writer);
        let written = (&self.0.file).write_all(&writer.apply(bytes)?);
        written
            .map(|()| bytes.len())
            .map_err(|error| io::Error::other(Error::unavailable(format!("cannot spill to disk: {error}"))))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl SpillWriter for Spill {
    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}

fn external(error: Error) -> DataFusionError {
    DataFusionError::External(error.into())
}
