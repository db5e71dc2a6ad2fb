//! A snapshot's files, which are a scorecard's evidence.

use schemars::JsonSchema;
use serde::Serialize;

use super::hard_coded::hide_passwords;
use crate::context::Context;
use crate::model::error::{Error, Result};
use crate::model::listing::{Page, Paging, Tabular};
use crate::project::snapshot::SETTINGS_FILE;

#[derive(Debug, Serialize, JsonSchema)]
pub struct File {
    pub path: String,
    pub sha256: String,
}

/// Without the settings and the environments, which can name hosts and users that no other page shows.
pub fn list(context: &Context, snapshot: &str, paging: &Paging) -> Result<Page<File>> {
    let project = context.stored(snapshot)?;
    let shown = project.snapshot.files.iter().filter(|(path, _)| is_shown(path));
    paging.slice(shown.map(|(path, file)| File { path: path.clone(), sha256: file.sha256.clone() }))
}

pub fn text(context: &Context, snapshot: &str, path: &str) -> Result<String> {
    let text = context
        .stored(snapshot)?
        .snapshot
        .text(path)
        .filter(|_| is_shown(path.trim_start_matches("./")))
        .map(hide_passwords);
    text.ok_or_else(|| Error::not_found("the snapshot has no such text file to show"))
}

fn is_shown(path: &str) -> bool {
    path != SETTINGS_FILE && !path.starts_with("environments/")
}

impl Tabular for File {
    const HEADINGS: &[&str] = &["path", "sha256"];

    fn cells(&self) -> Vec<String> {
        vec![self.path.clone(), self.sha256.clone()]
    }
}
