//! What names may look like, and the nearest one to a slip of the hand.

use super::error::{Error, Result};

const MAX_LENGTH: usize = 100;

/// Jobs, batches, steps, environments and the like. They appear in paths and URLs.
pub fn check_name(what: &str, name: &str) -> Result<()> {
    let allowed = |c: char| c.is_alphanumeric() || "_-.".contains(c);
    let fits = name.len() <= MAX_LENGTH && name.chars().all(allowed);
    if fits && name.starts_with(|c: char| c.is_alphanumeric() || c == '_') {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "`{name}` cannot be the name of {what}: use up to {MAX_LENGTH} letters, digits, `_`, `-` and `.`"
    )))
}

pub fn name_taken(name: &str) -> Error {
    Error::conflict(format!("the project already has a definition called `{name}`; choose another name"))
}

/// Parameters and secrets, which must be usable as `$name`, `:name` and `{{ name }}`.
pub fn check_variable(what: &str, name: &str) -> Result<()> {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_';
    let fits = name.len() <= MAX_LENGTH && name.chars().all(allowed);
    if fits && name.starts_with(|c: char| c.is_ascii_lowercase()) {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "`{name}` cannot be the name of {what}: use lower-case letters, digits and `_`, starting with a letter"
    )))
}

pub fn nearest<S: AsRef<str>>(name: &str, known: impl IntoIterator<Item = S>) -> Option<String> {
    let name = name.to_lowercase();
    let likeness = |other: &str| {
        let other = other.to_lowercase();
        let shortened = name.len().min(other.len()) >= 3 && (other.starts_with(&name) || name.starts_with(&other));
        strsim::normalized_damerau_levenshtein(&name, &other).max(if shortened { 0.56 } else { 0.0 })
    };
    known
        .into_iter()
        .map(|other| (likeness(other.as_ref()), other))
        .filter(|(likeness, _)| *likeness >= 0.55)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, other)| other.as_ref().to_owned())
}

/// The end of a message about an unknown name: the nearest one, or all of them when they are few.
pub fn hint<S: AsRef<str>>(name: &str, known: impl IntoIterator<Item = S>) -> String {
    let known: Vec<S> = known.into_iter().collect();
    match nearest(name, &known) {
        Some(near) => format!("; did you mean `{near}`?"),
        None if known.is_empty() || known.len() > 20 => String::new(),
        None => format!("; the choices are {}", quoted_list(&known)),
    }
}

pub fn quoted_list<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    let quoted: Vec<String> = names.into_iter().map(|name| format!("`{}`", name.as_ref())).collect();
    quoted.join(", ")
}
