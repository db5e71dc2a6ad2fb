//! This machine's disks.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, ErrorKind, Seek, SeekFrom};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use chrono::{DateTime, Utc};

use super::operations::{Entry, Sink, Store, Stream};
use crate::model::error::{Error, Result};

pub struct Local;

impl Store for Local {
    fn list(&mut self, folder: &str, _: &str) -> Result<Vec<(String, Entry)>> {
        let files = unless_missing(fs::read_dir(folder))?.into_iter().flatten().flatten();
        Ok(files
            .filter_map(|file| Some((file.file_name().into_string().ok()?, entry_of(&file.path().metadata().ok()?))))
            .collect())
    }

    fn entry(&mut self, path: &str) -> Result<Option<Entry>> {
        Ok(unless_missing(fs::metadata(path))?.as_ref().map(entry_of))
    }

    fn open(&mut self, path: &str, offset: u64) -> Result<Stream> {
        let mut file = File::open(path).map_err(Error::unavailable)?;
        // A named pipe cannot seek.
        if offset > 0 {
            file.seek(SeekFrom::Start(offset)).map_err(Error::unavailable)?;
        }
        Ok(Box::new(file))
    }

    fn create(&mut self, path: &str, offset: u64) -> Result<Box<dyn Sink>> {
        // Whoever else may write to the folder must not be able to lead the bytes out of it.
        let opened =
            OpenOptions::new().write(true).create(true).truncate(false).custom_flags(nix::libc::O_NOFOLLOW).open(path);
        let mut file = opened.map_err(Error::unavailable)?;
        if matches!(file.try_lock(), Err(fs::TryLockError::WouldBlock)) {
            return Err(Error::conflict("another run is writing it"));
        }
        file.set_len(offset).and_then(|()| file.seek(SeekFrom::Start(offset))).map_err(Error::unavailable)?;
        Ok(Box::new(file))
    }

    fn rename(&mut self, from: &str, to: &str) -> Result<()> {
        let folder = Path::new(to).parent().unwrap_or(Path::new("/"));
        fs::rename(from, to).and_then(|()| File::open(folder)?.sync_all()).map_err(Error::unavailable)
    }

    fn remove(&mut self, path: &str) -> Result<()> {
        unless_missing(fs::remove_file(path)).map(drop)
    }

    fn make_folder(&mut self, path: &str) -> Result<()> {
        fs::create_dir_all(path).map_err(Error::unavailable)
    }
}

impl Sink for File {
    fn finish(self: Box<Self>) -> io::Result<()> {
        self.sync_data()
    }
}

fn entry_of(file: &Metadata) -> Entry {
    Entry {
        is_folder: file.is_dir(),
        bytes: file.is_file().then_some(file.len()),
        modified: file.modified().ok().map(|time| DateTime::<Utc>::from(time).into()),
        tag: Some(file.ino().to_string()),
    }
}

fn unless_missing<T>(outcome: io::Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        other => other.map(Some).map_err(Error::unavailable),
    }
}
