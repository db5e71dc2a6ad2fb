//! Patterns of paths, in which only `*` and `?` are wildcards.

use std::path::Path;

use glob::{MatchOptions, Pattern};

/// A name that starts with a dot is usually a copy that is still being written.
const MATCHING: MatchOptions =
    MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: true };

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
