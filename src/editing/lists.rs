//! A TOML list as items that each have their own comments, so that those follow an item wherever it goes.

use toml_edit::{Array, RawString, Value};

use super::comments;

const LONGEST_LINE: usize = 90;

#[derive(Clone)]
pub struct Entry {
    pub above: Vec<String>,
    pub value: Value,
    pub beside: Option<String>,
}

impl From<Value> for Entry {
    fn from(value: Value) -> Self {
        Self { above: Vec::new(), value, beside: None }
    }
}

/// The parser takes a comment at the end of a line for the start of the next item.
pub fn unpack(list: &Array) -> Vec<Entry> {
    let mut entries: Vec<Entry> = Vec::new();
    for item in list.iter().map(Some).chain([None]) {
        let space = item.map_or(Some(list.trailing()), |item| item.decor().prefix());
        let mut above = comments::within(space);
        let starts_with_one = space
            .and_then(RawString::as_str)
            .is_some_and(|space| space.trim_start_matches([' ', '\t']).starts_with('#'));
        if let Some(last) = entries.last_mut().filter(|_| starts_with_one) {
            last.beside = Some(above.remove(0));
        }
        entries.extend(item.map(|item| Entry {
            above,
            value: item.clone(),
            beside: comments::within(item.decor().suffix()).pop(),
        }));
    }
    entries
}

/// In the layout of the list that it replaces, as far as that has room.
pub fn pack(entries: Vec<Entry>, old: Option<&Array>) -> Array {
    let old_space = old.and_then(|old| old.get(0)?.decor().prefix()?.as_str()?.rsplit_once('\n'));
    let has_comments = entries.iter().any(|entry| !entry.above.is_empty() || entry.beside.is_some());
    let flat = Array::from_iter(entries.iter().map(|entry| entry.value.clone().decorated("", "")));
    if entries.is_empty() || (old_space.is_none() && !has_comments && flat.to_string().len() < LONGEST_LINE) {
        let mut flat = flat;
        flat.fmt();
        return flat;
    }
    let (indent, mut list, mut line_end) =
        (old_space.map_or("  ", |(_, indent)| indent), Array::new(), "\n".to_owned());
    for Entry { above, value, beside } in entries {
        let above: String = above.iter().map(|comment| format!("{indent}{comment}\n")).collect();
        list.push_formatted(value.decorated(format!("{line_end}{above}{indent}"), ""));
        line_end = beside.map_or("\n".to_owned(), |comment| format!(" {comment}\n"));
    }
    list.set_trailing_comma(true);
    let below = old.and_then(|old| old.trailing().as_str()?.split_once('\n')).map_or("", |(_, below)| below);
    list.set_trailing(line_end + below);
    list
}
