//! Decides which files go where, and refuses what cannot be right before anything is written.

use std::collections::HashMap;
use std::path::Path;

use crate::crypto::digest::sha256;
use crate::files::file_path::FilePath;
use crate::files::store::operations::Entry;
use crate::model::conversion::Conversion;
use crate::model::definition::transfer::Transfer;
use crate::model::error::{Error, Result};
use crate::model::file_address::is_unfinished;

pub struct Passage {
    pub original: FilePath,
    pub entry: Entry,
    pub target: FilePath,
    pub conversion: Conversion,
}

impl Passage {
    /// The same for as long as this original is unchanged, and goes to this target.
    pub fn fingerprint(&self) -> Option<String> {
        Some(sha256(format!(
            "{}\n{}\n{}",
            self.original.address.text(),
            self.entry.version()?,
            self.target.address.text()
        )))
    }

    /// Whether the original is still as it was found.
    pub fn is_unchanged(&self) -> Result<bool> {
        let is_same = |now: Entry| {
            now.bytes == self.entry.bytes
                && now.tag == self.entry.tag
                && (now.modified == self.entry.modified || (now.tag.is_some() && !self.original.is_local()))
        };
        Ok(self.original.entry()?.is_some_and(is_same))
    }
}

/// `from` as a file or a pattern.
pub fn originals(from: FilePath) -> Result<FilePath> {
    if from.is_a_folder()? { from.file("*") } else { Ok(from) }
}

/// Empty where nothing matches.
pub fn passages(transfer: &Transfer, from: &FilePath, to: &FilePath) -> Result<Vec<Passage>> {
    let mut files = from.existing()?;
    files.retain(|(path, _)| !is_unfinished(&path.name(), &from.name()));
    if files.is_empty() {
        return Ok(Vec::new());
    }
    let looks_like_a_folder =
        !to.name().contains('.') && !to.is_on_the_web() && (from.is_pattern() || from.name().contains('.'));
    let is_folder = looks_like_a_folder || to.is_a_folder()?;
    if !is_folder && files.len() > 1 {
        return Err(Error::invalid(format!(
            "{from} matches {} files, but `to` names one; end it with / if it is a folder",
            files.len()
        )));
    }
    let mut taken = HashMap::new();
    let plan = |(original, entry): (FilePath, Entry)| {
        let conversion = Conversion::plan(transfer, &original.name(), (!is_folder).then(|| to.name()).as_deref())?;
        let target = if is_folder { to.file(&conversion.name)? } else { to.clone() };
        if let Some(other) = taken.insert(target.to_string(), original.to_string()) {
            return Err(Error::invalid(format!("both {other} and {original} would become {target}")));
        }
        if identity(&original) == identity(&target) {
            return Err(Error::invalid(format!("{original} would be copied onto itself")));
        }
        Ok(Passage { original, entry, target, conversion })
    };
    files.into_iter().map(plan).collect()
}

fn identity(path: &FilePath) -> String {
    let real = path.is_local().then(|| Path::new(&path.folder().address.path).canonicalize().ok()).flatten();
    real.map_or_else(|| path.to_string(), |folder| folder.join(path.name()).display().to_string())
}
