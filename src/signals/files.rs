//! Sentinel files.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};

use super::source::Sighting;
use crate::crypto::digest::sha256;
use crate::files::paths;
use crate::model::error::Result;
use crate::model::moment::Moment;

/// What programs call a file until it is whole.
const TEMPORARY_ENDINGS: [&str; 8] = [".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", ".swp", "~"];

/// Oldest first. A file that is written again is a new signal.
pub fn list(pattern: &Path) -> Result<Vec<(PathBuf, Moment, u64)>> {
    let ending = |path: &Path| {
        let name = path.to_string_lossy().to_lowercase();
        TEMPORARY_ENDINGS.into_iter().find(|ending| name.ends_with(ending))
    };
    let lasting = paths::existing(pattern)?
        .into_iter()
        .filter(|path| ending(path).is_none_or(|own| Some(own) == ending(pattern)));
    let describe = |path: PathBuf| {
        let metadata = path.metadata().ok()?;
        Some((path, DateTime::<Utc>::from(metadata.modified().ok()?).into(), metadata.len()))
    };
    let mut files: Vec<_> = lasting.filter_map(describe).collect();
    files.sort_by_key(|(_, modified, _)| *modified);
    Ok(files)
}

/// The identity leaves out the project's folder, so that moving the project brings no signal back.
pub fn sighting(path: PathBuf, modified: Moment, bytes: u64, project_dir: &Path) -> Sighting {
    let identity = sha256(format!("{modified} {bytes} {}", path.strip_prefix(project_dir).unwrap_or(&path).display()));
    Sighting { identity, value: path.display().to_string(), file: Some((path, modified)), date: None }
}

/// Sees the processes that `/proc` shows: on Linux, those of this user, or for root all.
pub fn is_open_for_writing(path: &Path) -> bool {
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
