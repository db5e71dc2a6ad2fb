//! Opens the files in which a load has left its rejects. Whoever calls this has checked the right to read them.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use serde::de::DeserializeOwned;

use crate::context::Context;
use crate::files::store::operations::Stream;
use crate::files::wrapping::take_off;
use crate::model::batch_id::BatchId;
use crate::model::conversion::Wrapping;
use crate::model::error::{Error, Result};
use crate::model::intake::SourceRecord;
use crate::model::rejects::RejectFiles;
use crate::secrets::keys;

pub const MOST_LISTED: usize = 100_000;

pub fn open(context: &Context, environment: &str, path: &Path) -> Result<Stream> {
    let wrapping = Wrapping::of(&path.to_string_lossy()).0;
    let keyring = wrapping.is_encrypted.then(|| keys::all(context, environment)).transpose()?.unwrap_or_default();
    // A job could have left a link there.
    let _guise = context.as_job_user(environment)?;
    take_off(wrapping, Box::new(File::open(path).map_err(Error::file("read", path))?), &keyring)
        .map_err(Error::file("read", path))
}

/// The JSON lines of the one of these files that exists, if one does.
pub fn entries<T: DeserializeOwned>(context: &Context, environment: &str, paths: [&Path; 2]) -> Result<Vec<T>> {
    let Some(path) = paths.into_iter().find(|path| path.exists()) else { return Ok(Vec::new()) };
    let lines = BufReader::new(open(context, environment, path)?).lines().take(MOST_LISTED);
    lines
        .map(|line| serde_json::from_str(&line.map_err(Error::file("read", path))?).map_err(Error::file("read", path)))
        .collect()
}

pub fn records(context: &Context, environment: &str, id: BatchId) -> Result<Vec<SourceRecord>> {
    let files = RejectFiles::of(&context.folder, environment, id);
    entries(context, environment, [&files.records, &files.encrypted_records])
}
