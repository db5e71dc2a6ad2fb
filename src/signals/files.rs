//! Sentinel files.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};

use crate::crypto::digest::sha256;
use crate::files::paths;
use crate::model::error::Result;
use crate::model::moment::Moment;

/// What programs call a file until it is whole.
const TEMPORARY_ENDINGS: [&str; 8] = [".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", ".swp", "~"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SignalFile {
    pub path: PathBuf,
    pub modified: Moment,
    /// When it was last written, moved or copied. A copy can keep `modified`, but not this.
    pub arrived: Moment,
    bytes: u64,
}

/// Oldest first.
pub fn list(pattern: &Path) -> Result<Vec<SignalFile>> {
    let ending = |path: &Path| {
        let name = path.to_string_lossy().to_lowercase();
        TEMPORARY_ENDINGS.into_iter().find(|ending| name.ends_with(ending))
    };
    let lasting = paths::existing(pattern)?
        .into_iter()
        .filter(|path| ending(path).is_none_or(|own| Some(own) == ending(pattern)));
    let mut files: Vec<_> = lasting.filter_map(SignalFile::at).collect();
    files.sort_by_key(|file| file.modified);
    Ok(files)
}

impl SignalFile {
    fn at(path: PathBuf) -> Option<Self> {
        let file = path.metadata().ok()?;
        let (modified, arrived) =
            (DateTime::<Utc>::from(file.modified().ok()?), DateTime::from_timestamp(file.ctime(), 0)?);
        Some(Self { path, modified: modified.into(), arrived: arrived.into(), bytes: file.len() })
    }

    /// A file that is written again is a new signal. Moving the project makes none.
    pub fn identity(&self, project_dir: &Path) -> String {
        sha256(format!(
            "{} {} {}",
            self.modified,
            self.bytes,
            self.path.strip_prefix(project_dir).unwrap_or(&self.path).display()
        ))
    }

    /// In this order, or else a writer could finish between the two looks.
    pub fn is_whole(&self) -> bool {
        !is_open_for_writing(&self.path) && Self::at(self.path.clone()).as_ref() == Some(self)
    }
}

/// Sees the processes that `/proc` shows: on Linux, those of this user, or for root all.
fn is_open_for_writing(path: &Path) -> bool {
    let Ok(path) = path.canonicalize() else { return false };
    let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_process =
        |folder: &PathBuf| folder.file_name().is_some_and(|name| name.as_encoded_bytes()[0].is_ascii_digit());
    let mut descriptors = entries("/proc".into()).filter(is_process).flat_map(|process| entries(process.join("fd")));
    // The mode of the link says how the file was opened.
    descriptors.any(|link| {
        link.read_link().is_ok_and(|target| target == path)
            && link.symlink_metadata().is_ok_and(|link| link.mode() & 0o200 != 0)
    })
}
