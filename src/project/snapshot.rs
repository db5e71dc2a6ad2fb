//! A snapshot: a project's definitions, scripts, mappings and DDL at one moment, named by their content.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use walkdir::WalkDir;

use crate::crypto::digest::sha256;
use crate::model::error::{Error, Result};
use crate::model::snapshot::{Snapshot, SnapshotFile};

pub const SETTINGS_FILE: &str = "backroom.toml";
pub const DEFINITION_FOLDERS: [&str; 6] = ["environments", "jobs", "batches", "marts", "policies", "calendars"];
/// What jobs may use. A shell job gets a copy of these.
pub const ASSET_FOLDERS: [&str; 3] = ["scripts", "mappings", "ddl"];

const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_TOTAL_BYTES: u64 = 128 << 20;

pub fn read_folder(folder: &Path) -> Result<Snapshot> {
    let mut files = BTreeMap::new();
    let mut total = 0;
    let tops = [SETTINGS_FILE].into_iter().chain(DEFINITION_FOLDERS).chain(ASSET_FOLDERS);
    for top in tops.map(|top| folder.join(top)).filter(|top| top.exists()) {
        let walk = WalkDir::new(&top).follow_links(true).into_iter();
        for entry in walk.filter_entry(|entry| !is_litter(entry.path())) {
            let entry = match entry {
                // Editors mark an open file with a link to nowhere.
                Err(error) if error.path().is_some_and(is_litter) => continue,
                entry => entry.map_err(|error| Error::invalid(format!("cannot read the project: {error}")))?,
            };
            let path = entry.path();
            let metadata = entry.metadata().map_err(Error::file("read", path))?;
            if !metadata.is_file() {
                continue;
            }
            let name = path.strip_prefix(folder).unwrap_or(path).to_string_lossy().into_owned();
            total += metadata.len();
            if metadata.len() > MAX_FILE_BYTES || total > MAX_TOTAL_BYTES {
                return Err(Error::invalid(format!(
                    "{name} is too large for a snapshot, which holds {} MiB in one file and {} MiB in all; keep data in another folder",
                    MAX_FILE_BYTES >> 20,
                    MAX_TOTAL_BYTES >> 20
                )));
            }
            let content = std::fs::read(path).map_err(Error::file("read", path))?;
            let executable = metadata.permissions().mode() & 0o100 != 0;
            files.insert(name, SnapshotFile { sha256: sha256(&content), executable, content });
        }
    }
    Ok(Snapshot { id: sha256(Snapshot::manifest_of(&files)?), files })
}

/// What editors, file managers and interpreters leave behind.
fn is_litter(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with(['.', '#']) || name.ends_with('~') || name == "__pycache__"
}
