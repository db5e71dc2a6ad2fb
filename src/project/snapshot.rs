//! A snapshot: a project's definitions, scripts, mappings, copybooks and DDL at one moment, named by their content.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use chrono::Utc;
use walkdir::WalkDir;

use crate::crypto::digest::sha256;
use crate::model::error::{Error, Result};
use crate::model::snapshot::{Snapshot, SnapshotFile};

pub const SETTINGS_FILE: &str = "backroom.toml";
pub const DEFINITION_FOLDERS: [&str; 6] = ["environments", "jobs", "batches", "marts", "policies", "calendars"];
/// What jobs may use. A shell job gets a copy of these.
pub const ASSET_FOLDERS: [&str; 4] = ["scripts", "mappings", "copybooks", "ddl"];

const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_TOTAL_BYTES: u64 = 128 << 20;

pub fn read_folder(folder: &Path) -> Result<Snapshot> {
    let mut files = BTreeMap::new();
    let mut total = 0;
    for found in walk(folder) {
        let (path, metadata) = found?;
        let name = path.strip_prefix(folder).unwrap_or(&path).to_string_lossy().into_owned();
        total += metadata.len();
        if metadata.len() > MAX_FILE_BYTES || total > MAX_TOTAL_BYTES {
            return Err(Error::invalid(format!(
                "{name} is too large for a snapshot, which holds {} MiB in one file and {} MiB in all; keep data in another folder",
                MAX_FILE_BYTES >> 20,
                MAX_TOTAL_BYTES >> 20
            )));
        }
        let content = std::fs::read(&path).map_err(Error::file("read", &path))?;
        let executable = metadata.mode() & 0o100 != 0;
        files.insert(name, SnapshotFile { sha256: sha256(&content), executable, content });
    }
    of_files(files)
}

pub fn of_files(files: BTreeMap<String, SnapshotFile>) -> Result<Snapshot> {
    Ok(Snapshot { id: sha256(Snapshot::manifest_of(&files)?), files })
}

/// Whether a file at this path in the project is part of its snapshot.
pub fn belongs(path: &str) -> bool {
    let top = path.split('/').next().unwrap_or_default();
    let is_kept =
        path == SETTINGS_FILE || (top != path && (DEFINITION_FOLDERS.contains(&top) || ASSET_FOLDERS.contains(&top)));
    is_kept && !Path::new(path).ancestors().any(is_litter)
}

/// Changes when the snapshot would, and costs no reading. None just after a change, when a file system with a coarse
/// clock could hide another.
pub fn fingerprint(folder: &Path) -> Result<Option<u64>> {
    let (mut hasher, mut newest) = (DefaultHasher::new(), 0);
    for found in walk(folder) {
        let (path, file) = found?;
        (path.as_os_str(), file.ino(), file.len(), file.ctime(), file.ctime_nsec()).hash(&mut hasher);
        newest = newest.max(file.ctime());
    }
    Ok((Utc::now().timestamp().abs_diff(newest) > 2).then(|| hasher.finish()))
}

pub fn tops() -> impl Iterator<Item = &'static str> {
    [SETTINGS_FILE].into_iter().chain(DEFINITION_FOLDERS).chain(ASSET_FOLDERS)
}

fn walk(folder: &Path) -> impl Iterator<Item = Result<(PathBuf, Metadata)>> {
    let walks =
        tops().map(|top| folder.join(top)).filter(|top| top.exists()).map(|top| WalkDir::new(top).follow_links(true));
    let entries = walks.flat_map(|walk| walk.into_iter().filter_entry(|entry| !is_litter(entry.path())));
    entries.filter_map(|entry| match entry.and_then(|entry| Ok((entry.metadata()?, entry))) {
        Ok((metadata, entry)) => metadata.is_file().then(|| Ok((entry.into_path(), metadata))),
        // Editors mark an open file with a link to nowhere.
        Err(error) if error.path().is_some_and(is_litter) => None,
        Err(error) => Some(Err(Error::invalid(format!("cannot read the project: {error}")))),
    })
}

/// What editors, file managers and interpreters leave behind.
fn is_litter(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with(['.', '#']) || name.ends_with('~') || name == "__pycache__"
}
