//! This machine's disks.

use std::collections::BTreeMap;
use std::collections::HashSet;
use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, ErrorKind, Seek, SeekFrom};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};

use super::operations::{Entry, Sink, Store, Stream};
use crate::files::paths::is_match;
use crate::model::error::{Error, Result};

pub struct Local;

impl Store for Local {
    fn list(&mut self, folder: &str, pattern: &str) -> Result<Vec<(String, Entry)>> {
        let files = unless_missing(fs::read_dir(folder))?
            .into_iter()
            .flatten()
            .flatten()
            .filter(|file| is_match(pattern.as_ref(), file.file_name().as_ref()));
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
        let mut file = open_for_writing(path).map_err(Error::unavailable)?;

        file.set_len(offset).and_then(|()| file.seek(SeekFrom::Start(offset))).map_err(Error::unavailable)?;
        Ok(Box::new(file))
    }

    fn rename(&mut self, from: &str, to: &str) -> Result<()> {
        let folder = Path::new(to).parent().unwrap_or(Path::new("/"));
        let by_copying = || {
            let copy = tempfile::NamedTempFile::new_in(folder)?;
            fs::copy(from, copy.path()).and_then(|_| copy.as_file().sync_all())?;
            copy.persist(to)?;
            File::open(folder)?.sync_all().and_then(|()| fs::remove_file(from))
        };
        match fs::rename(from, to) {
            Err(error) if error.kind() == ErrorKind::CrossesDevices => by_copying(),
            renamed => renamed.and_then(|()| File::open(folder)?.sync_all()),
        }
        .map_err(Error::unavailable)
    }

    fn remove(&mut self, path: &str) -> Result<()> {
        unless_missing(fs::remove_file(path)).map(drop)
    }

    fn make_folder(&mut self, path: &str) -> Result<()> {
        fs::create_dir_all(path).map_err(Error::unavailable)
    }
}

/// A folder that is missing has none.
pub fn contents(folder: &str) -> io::Result<BTreeMap<String, Entry>> {
    let found = walkdir::WalkDir::new(folder).min_depth(1).into_iter().filter(|_| Path::new(folder).is_dir());
    found
        .map(|file| {
            let file = file?;
            Ok((
                file.path().strip_prefix(folder).unwrap_or(file.path()).to_string_lossy().into_owned(),
                entry_of(&file.metadata()?),
            ))
        })
        .collect()
}

pub fn forget_cached(path: &str) {
    #[cfg(target_os = "linux")]
    let _ = File::open(path)
        .map(|file| nix::fcntl::posix_fadvise(file, 0, 0, nix::fcntl::PosixFadviseAdvice::POSIX_FADV_DONTNEED));
}

/// A relative path starts at the project's folder, and `~/` at the user's.
pub fn path_of(written: &str, project_dir: &Path) -> PathBuf {
    written
        .strip_prefix("~/")
        .zip(std::env::home_dir())
        .map_or_else(|| project_dir.join(written), |(rest, home)| home.join(rest))
}

/// Whoever else may write to the folder must not be able to lead the bytes out of it with a link.
pub fn open_for_writing(path: &str) -> io::Result<File> {
    OpenOptions::new().write(true).create(true).truncate(false).custom_flags(nix::libc::O_NOFOLLOW).open(path)
}

/// Of the processes that `/proc` shows: on Linux, those of this user, or for root all.
pub struct FilesBeingWritten(HashSet<PathBuf>);

impl FilesBeingWritten {
    pub fn now() -> Self {
        let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let is_process =
            |folder: &PathBuf| folder.file_name().is_some_and(|name| name.as_encoded_bytes()[0].is_ascii_digit());
        let descriptors = entries("/proc".into()).filter(is_process).flat_map(|process| entries(process.join("fd")));
        // The mode of the link says how the file was opened.
        Self(
            descriptors
                .filter(|link| link.symlink_metadata().is_ok_and(|link| link.mode() & 0o200 != 0))
                .flat_map(|link| link.read_link())
                .collect(),
        )
    }

    pub fn has(&self, path: &str) -> bool {
        fs::canonicalize(path).is_ok_and(|path| self.0.contains(&path))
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
