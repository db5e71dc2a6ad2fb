//! Decides which files go where, and refuses what cannot be right before anything is written.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::time::Duration;

use chrono::Utc;

use crate::crypto::digest::sha256;
use crate::files::file_path::FilePath;
use crate::files::store::local::FilesBeingWritten;
use crate::files::store::operations::Entry;
use crate::model::conversion::format_ending;
use crate::model::conversion::{Conversion, Wrapping};
use crate::model::definition::signal::SETTLE_ON_A_SERVER;
use crate::model::definition::transfer::{AfterFetch, Transfer};
use crate::model::error::{Error, Result};
use crate::model::file_address::is_unfinished;
use crate::model::moment::Moment;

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
    let all_in_it = from.file("*")?;
    // In S3 a folder is only the start of other names.
    let is_a_prefix = || {
        Ok::<_, Error>(
            !from.is_pattern() && !from.is_on_the_web() && from.entry()?.is_none() && !all_in_it.existing()?.is_empty(),
        )
    };
    Ok(if from.is_a_folder()? || is_a_prefix()? { all_in_it } else { from })
}

/// Empty where nothing matches.
pub fn passages(transfer: &Transfer, from: &FilePath, to: &FilePath) -> Result<Vec<Passage>> {
    let mut files = from.existing()?;
    files.retain(|(path, _)| !is_unfinished(&path.name(), &from.name()));
    if files.is_empty() {
        return Ok(Vec::new());
    }
    let looks_like_a_folder = !to.is_on_the_web()
        && match from.is_pattern() {
            // How many files have come today must not decide it.
            true => {
                Wrapping::of(&to.name()).0.is_bare()
                    && (!to.name().contains('.') || format_ending(&to.name()) != format_ending(&files[0].0.name()))
            }
            false => !to.name().contains('.') && from.name().contains('.'),
        };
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
        if original.is_same_as(&target) {
            return Err(onto_itself(&original));
        }
        Ok(Passage { original, entry, target, conversion })
    };
    files.into_iter().map(plan).collect()
}

pub fn onto_itself(original: &FilePath) -> Error {
    Error::invalid(format!("{original} would be copied onto itself"))
}

/// A copy of half a file would pass every check, and its original might then be deleted.
pub fn refuse_unfinished(passages: &[Passage], transfer: &Transfer) -> Result<()> {
    let (local, remote): (Vec<_>, Vec<_>) = passages
        .iter()
        .filter(|passage| passage.entry.bytes.is_some())
        .partition(|passage| passage.original.is_local());
    let being_written = LazyCell::new(FilesBeingWritten::now);
    if let Some(open) = local.iter().find(|passage| being_written.has(&passage.original.address.path)) {
        return Err(Error::unavailable(format!("{} is still being written", open.original)));
    }
    // A server cannot be asked. If a young file grows meanwhile, its copy is refused.
    let young = Some(Moment::from(Utc::now()).before(Duration::from_secs(60)));
    if transfer.after_fetch != AfterFetch::Keep && remote.iter().any(|passage| passage.entry.modified > young) {
        std::thread::sleep(SETTLE_ON_A_SERVER);
    }
    Ok(())
}
