//! The files of a snapshot.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::error::Result;

#[derive(Debug, Default)]
pub struct Snapshot {
    /// The SHA-256 of the manifest.
    pub id: String,
    /// By their paths in the project.
    pub files: BTreeMap<String, SnapshotFile>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SnapshotFile {
    pub sha256: String,
    pub executable: bool,
    #[serde(skip)]
    pub content: Vec<u8>,
}

impl Snapshot {
    /// JSON that gives each path's hash and mode.
    pub fn manifest_of(files: &BTreeMap<String, SnapshotFile>) -> Result<String> {
        Ok(serde_json::to_string(files)?)
    }

    /// None for a file that is missing or is not UTF-8.
    pub fn text(&self, path: &str) -> Option<&str> {
        let content = &self.files.get(path.trim_start_matches("./"))?.content;
        Some(str::from_utf8(content).ok()?.trim_start_matches('\u{feff}'))
    }
}
