//! A kept extract: a load's source files as they came, in a folder for its batch ID.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

use super::batch_id::BatchId;
use super::definition::settings::STATE_FOLDER;

/// Written last, so an extract that has one is whole.
pub const INDEX: &str = "extract.json";
pub const FORMAT: i64 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub struct Extract {
    pub format: i64,
    /// Its last day. None is forever.
    pub kept_until: Option<NaiveDate>,
    /// By the names under `[load.from]`.
    pub sources: BTreeMap<String, Vec<KeptFile>>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct KeptFile {
    /// Where it came from.
    pub origin: String,
    /// From the extract's folder.
    pub path: String,
    pub sha256: String,
    pub control: Option<ControlFile>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ControlFile {
    pub name: String,
    /// Its bytes as they came.
    pub hex: String,
}

pub fn shelf_of(project_dir: &Path, environment: &str) -> PathBuf {
    project_dir.join(STATE_FOLDER).join("extracts").join(environment)
}

pub fn folder_of(project_dir: &Path, environment: &str, id: BatchId) -> PathBuf {
    shelf_of(project_dir, environment).join(id.to_string())
}
