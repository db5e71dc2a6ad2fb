//! Patterns of paths, and the local files that match them.

use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};

use crate::model::error::{Error, Result};

/// A name that starts with a dot is usually a copy that is still being written.
const MATCHING: MatchOptions =
    MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: true };

/// Only `*` and `?` are wildcards, and a file that really has that name wins. Matches come in name order.
pub fn existing(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.to_string_lossy().contains(['*', '?']) || path.exists() {
        return Ok(Vec::from_iter((path.exists() && !path.is_dir()).then(|| path.to_owned())));
    }
    // The walk's own option for leading dots panics at a name that is not UTF-8.
    let matches = glob::glob(&escaped(path)).map_err(Error::file("search", path))?;
    let mut files = matches.collect::<Result<Vec<_>, _>>().map_err(Error::file("search", path))?;
    let pattern = Pattern::new(&escaped(path)).map_err(Error::file("search", path))?;
    files.retain(|file| pattern.matches_path_with(file, MATCHING));
    files.retain(|file| !file.is_dir() && !is_lock_file(file));
    Ok(files)
}

/// Excel keeps one beside each file that it has open.
pub fn is_lock_file(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"~$"))
}

pub fn is_match(pattern: &Path, path: &Path) -> bool {
    Pattern::new(&escaped(pattern)).is_ok_and(|pattern| pattern.matches_path_with(path, MATCHING))
}

fn escaped(path: &Path) -> String {
    let pattern = Pattern::escape(&path.to_string_lossy()).replace("[*]", "*").replace("[?]", "?");
    // Two stars would mean any depth, or be refused.
    let mut letters: Vec<char> = pattern.chars().collect();
    letters.dedup_by(|a, b| *a == '*' && *b == '*');
    letters.into_iter().collect()
}
