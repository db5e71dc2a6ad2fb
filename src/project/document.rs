//! Reads one TOML file into its type, finding every mistake in it and not just the first.
//!
//! Serde stops at a mistake. So each one is noted, its key is mended or left out, and the reading starts again.

use std::ops::Range;

use serde::de::{DeserializeOwned, IntoDeserializer};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::problem::Problem;
use crate::model::name::{hint, nearest};

const MAX_PROBLEMS_IN_A_FILE: usize = 100;
/// Keys that no later check depends on, so that a wrong value in one hides no other problem.
const INCONSEQUENTIAL: [&str; 19] = [
    "always",
    "catch_up",
    "description",
    "holidays",
    "idempotent",
    "max_catch_up",
    "max_rejects",
    "memory_mb",
    "missing",
    "on_failure",
    "owner",
    "promised_by",
    "recovery",
    "retries",
    "retry_delay",
    "scheduled",
    "timeout",
    "timezone",
    "trim",
];

pub fn read<T: DeserializeOwned>(file: &str, content: &[u8], problems: &mut Vec<Problem>) -> Option<T> {
    let mut report =
        |offset: usize, message: String| problems.push(Problem::error(file, line_at(content, offset), message));
    let text = match str::from_utf8(content) {
        Ok(text) => text,
        Err(error) => {
            report(error.valid_up_to(), "this file is not UTF-8 text; save it as UTF-8".into());
            return None;
        }
    };
    let mut root = match DeTable::parse(text) {
        Ok(table) => Spanned::new(table.span(), DeValue::Table(table.into_inner())),
        Err(error) => {
            let offset = error.span().map_or(0, |span| span.start);
            report(offset, format!("this is not valid TOML: {}{}", error.message(), syntax_hint(text, offset)));
            return None;
        }
    };

    let mut left_out: Vec<String> = Vec::new();
    let mut whole = true;
    for _ in 0..MAX_PROBLEMS_IN_A_FILE {
        let error = match T::deserialize(root.clone().into_deserializer()) {
            Ok(value) => return whole.then_some(value),
            Err(error) => error,
        };
        let span = error.span().unwrap_or(0..0);
        let mut quoted = error.message().split('`').skip(1).step_by(2);
        let (subject, choices) = (quoted.next().unwrap_or_default(), quoted.collect::<Vec<_>>());
        let starts = |words| error.message().starts_with(words);
        let meant = nearest(subject, &choices).filter(|_| starts("unknown field"));
        let key = mend(root.get_mut(), &span, meant);
        let place = key.as_ref().map(|key| format!("`{key}`: ")).unwrap_or_default();

        if starts("unknown field") && is_top_level::<T>(subject) {
            report(
                span.start,
                format!("unknown key `{subject}` in this table; move it above the file's first [table]"),
            );
        } else if starts("unknown field") && subject.starts_with("encrypt") && choices.contains(&"recipients") {
            report(span.start, format!("unknown key `{subject}`; to encrypt, name the `recipients`"));
        } else if starts("unknown field") {
            report(span.start, format!("unknown key `{subject}`{}", hint(subject, &choices)));
        } else if starts("unknown variant") {
            report(span.start, format!("{place}unknown value `{subject}`{}", hint(subject, &choices)));
        } else if !starts("missing field") {
            report(span.start, format!("{place}{}", in_plain_words(error.message())));
        } else if !left_out.iter().any(|key| key == subject) {
            report(span.start, format!("{place}the key `{subject}` is missing"));
        }
        // With a value left out, later checks would find faults that are not in the file.
        let key = key?;
        whole &= starts("unknown field") || (!starts("missing field") && INCONSEQUENTIAL.contains(&key.as_str()));
        left_out.push(key);
    }
    None
}

fn is_top_level<T: DeserializeOwned>(key: &str) -> bool {
    // The refusal of a key lists those that would have been taken.
    toml::from_str::<T>("'' = 0").is_err_and(|error| error.message().contains(&format!("`{key}`")))
}

/// Renames or removes the key or item at `span`, and gives the name of the key that it was under.
fn mend(value: &mut DeValue<'_>, span: &Range<usize>, rename: Option<String>) -> Option<String> {
    match value {
        DeValue::Table(table) => {
            if let Some(inner) = table.iter_mut().find_map(|(key, value)| {
                let inner = mend(value.get_mut(), span, rename.clone())?;
                Some(if inner.is_empty() { key.get_ref().to_string() } else { inner })
            }) {
                return Some(inner);
            }
            let key = table.iter().find(|(key, value)| key.span() == *span || value.span() == *span)?.0.clone();
            let removed = table.remove(&key)?;
            if let Some(name) = rename.filter(|name| !table.contains_key(name.as_str())) {
                table.insert(Spanned::new(key.span(), name.into()), removed);
            }
            Some(key.into_inner().into_owned())
        }
        DeValue::Array(items) => {
            if let Some(inner) = items.iter_mut().find_map(|item| mend(item.get_mut(), span, rename.clone())) {
                return Some(inner);
            }
            let position = items.iter().position(|item| item.span() == *span)?;
            *items = items
                .iter()
                .enumerate()
                .filter(|(index, _)| *index != position)
                .map(|(_, item)| item.clone())
                .collect();
            Some(String::new())
        }
        _ => None,
    }
}

/// The line of a key such as `steps.2.after`, or of the nearest key above it that is there.
/// With `mention`, the first line of the value that holds that text.
pub fn line_of(content: &[u8], key: &str, mention: Option<&str>) -> usize {
    let text = str::from_utf8(content).unwrap_or_default();
    let Ok(table) = DeTable::parse(text) else { return 1 };
    let root = Spanned::new(0..0, DeValue::Table(table.into_inner()));
    let mut value = &root;
    for part in key.split('.') {
        match value.get_ref().get(part).or_else(|| value.get_ref().get(part.parse::<usize>().ok()?)) {
            Some(inner) => value = inner,
            None => break,
        }
    }
    let within = mention.and_then(|mention| text.get(value.span())?.find(mention));
    line_at(content, value.span().start + within.unwrap_or(0))
}

pub fn line_at(content: &[u8], offset: usize) -> usize {
    memchr::memchr_iter(b'\n', &content[..offset.min(content.len())]).count() + 1
}

fn syntax_hint(text: &str, offset: usize) -> &'static str {
    let line = text.lines().nth(line_at(text.as_bytes(), offset) - 1).unwrap_or_default();
    if line.contains(['“', '”', '‘', '’']) {
        "; use straight quotes, not curly ones"
    } else if line.contains('\u{a0}') {
        "; the line holds a no-break space"
    } else if line.contains('\\') {
        "; a backslash is plain text only between 'single quotes'"
    } else {
        ""
    }
}

/// Serde's messages name Rust's types.
fn in_plain_words(message: &str) -> String {
    let Some((found, expected)) = message.rsplit_once(", expected ") else { return message.to_owned() };
    let expected = match expected {
        "a string" | "path string" => "text in quotes",
        "a boolean" => "true or false",
        "a sequence" => "a list; a list of tables is written with [[double brackets]]",
        "u16" => "a whole number from 0 to 65535",
        "u32" | "u64" => "a whole number, 0 or more",
        "a nonzero u32" => "a whole number, 1 or more",
        "f64" => "a number",
        other if other == "a map" || other.starts_with("struct ") => "a table",
        other => other,
    };
    let found = found.rsplit_once(": ").filter(|_| !found.contains('"')).map_or(found, |(_, found)| found);
    // A text in the wrong place may be a password, so it is not quoted back.
    let found = match found {
        "map" => "a table",
        "sequence" => "a list",
        text if text.contains("string") => "text",
        other => other,
    };
    format!("found {found}, but expected {expected}")
}
