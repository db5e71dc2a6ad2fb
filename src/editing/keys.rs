//! Reads and sets single keys of a TOML file, and leaves the rest of its text as it is.

use std::collections::BTreeMap;

use toml_edit::{Array, DocumentMut, InlineTable, Item, Key, Table, TableLike, Value};

use super::comments;
use super::lists::{self, Entry};
use crate::model::error::{Error, Result};
use crate::model::wording::excerpt;

/// Tables that mean something by being there, and so go with their last key.
const OPTIONAL: [&str; 5] = ["schedule", "trigger", "wait", "archive", "params"];

pub fn parse(text: &str) -> Result<DocumentMut> {
    text.parse().map_err(|error: toml_edit::TomlError| {
        let line = crate::project::document::line_at(text.as_bytes(), error.span().map_or(0, |span| span.start));
        Error::invalid(format!("line {line} is not valid TOML: {}", error.message()))
    })
}

/// The text after `work`, with all of its comments.
pub fn changed(text: &str, work: impl FnOnce(&mut DocumentMut) -> Result<()>) -> Result<String> {
    let mut document = parse(text)?;
    work(&mut document)?;
    Ok(comments::keep(text, &document.to_string(), &[]))
}

/// By keys such as `schedule.cron` or `steps.0.after`. Null removes one.
pub fn patched(text: &str, values: &BTreeMap<String, serde_json::Value>) -> Result<String> {
    changed(text, |document| {
        values.iter().try_for_each(|(key, value)| {
            let parts = Key::parse(key)
                .map_err(|_| Error::invalid(format!("`{}` is not a key such as `schedule.cron`", excerpt(key))))?;
            let value = (!value.is_null()).then(|| of_json(value)).transpose()?;
            set(document, &Vec::from_iter(parts.iter().map(|part| part.get().to_owned())), value)
        })
    })
}

pub fn get<'a>(document: &'a DocumentMut, key: &[String]) -> Option<&'a Item> {
    key.iter()
        .try_fold(document.as_item(), |item, part| item.get(part).or_else(|| item.get(part.parse::<usize>().ok()?)))
}

/// None removes it.
pub fn set(document: &mut DocumentMut, key: &[String], value: Option<Value>) -> Result<()> {
    let (Some((last, above)), false) = (key.split_last(), value.is_none() && get(document, key).is_none()) else {
        return Ok(());
    };
    let misplaced = || {
        Error::invalid(format!(
            "`{}` is not a table, or is past the end of its list, which counts from 0",
            above.join(".")
        ))
    };
    let table = table_at(document.as_item_mut(), above).ok_or_else(misplaced)?;
    match (value, table.get_mut(last)) {
        (Some(value), Some(Item::Value(old))) => *old = in_place_of(old, value),
        (Some(value), _) => drop(table.insert(last, Item::Value(value))),
        (None, _) => drop(table.remove(last)),
    }
    let is_spent = table.is_empty() && above.last().is_some_and(|name| OPTIONAL.contains(&name.as_str()));
    if is_spent { set(document, above, None) } else { Ok(()) }
}

/// Text as it is, and anything else as TOML spells it.
pub fn spelled(value: &Value) -> String {
    value.as_str().map_or_else(|| value.clone().decorated("", "").to_string(), str::to_owned)
}

/// Makes the tables that are missing.
fn table_at<'a>(item: &'a mut Item, key: &[String]) -> Option<&'a mut dyn TableLike> {
    let Some((first, rest)) = key.split_first() else { return item.as_table_like_mut() };
    if !item.is_table_like() {
        return table_at(item.get_mut(first.parse::<usize>().ok()?)?, rest);
    }
    let mut table = Table::new();
    table.set_implicit(true);
    let missing = if item.is_table() { Item::Table(table) } else { InlineTable::new().into() };
    table_at(item.as_table_like_mut()?.entry(first).or_insert(missing), rest)
}

fn in_place_of(old: &Value, new: Value) -> Value {
    let mut new = match (old.as_array(), new) {
        (old, Value::Array(new)) => {
            let mut known = old.map(lists::unpack).unwrap_or_default();
            let entry = |value: Value| match known.iter().position(|entry| spelled(&entry.value) == spelled(&value)) {
                Some(place) => known.remove(place),
                None => Entry::from(value),
            };
            Value::Array(lists::pack(new.into_iter().map(entry).collect(), old))
        }
        (_, new) if new.type_name() == old.type_name() && spelled(&new) == spelled(old) => old.clone(),
        (_, new) => new,
    };
    new.decor_mut().clone_from(old.decor());
    new
}

fn of_json(value: &serde_json::Value) -> Result<Value> {
    use serde_json::Value as Json;
    Ok(match value {
        Json::Null => return Err(Error::invalid("TOML has no null inside a list or a table")),
        Json::Bool(flag) => (*flag).into(),
        Json::Number(number) => {
            number.to_string().parse().map_err(|_| Error::invalid(format!("{number} is too large; send it as text")))?
        }
        Json::String(text) => text.into(),
        Json::Array(items) => items.iter().map(of_json).collect::<Result<Array>>()?.into(),
        Json::Object(pairs) => {
            pairs.iter().map(|(key, value)| Ok((key, of_json(value)?))).collect::<Result<InlineTable>>()?.into()
        }
    })
}

#[cfg(test)]
mod tests {
    use rand::rngs::ChaCha8Rng;
    use rand::seq::IndexedRandom;
    use rand::{RngExt, SeedableRng};
    use serde_json::json;

    use super::*;

    const TEXT: &str = "# Head\n\ndescription = 'a' # beside\nholidays = [\n  2024-12-25, # Christmas\n  # moving\n  '2025-04-18', # Friday\n  # last\n]\n\n# When\n[schedule] # nightly\ncron = '0 2 * * *' # early\n\n[shell]\n# what\ncommand = '''\necho # no comment\ndate\n'''\n# End\n";

    fn with(text: &str, values: serde_json::Value) -> String {
        patched(text, &serde_json::from_value(values).unwrap()).unwrap()
    }

    #[test]
    fn changes_only_what_it_is_told_to() {
        assert_eq!(with(TEXT, json!({ "description": "a", "holidays": ["2024-12-25", "2025-04-18"] })), TEXT);
        assert_eq!(with(TEXT, json!({ "description": "b" })), TEXT.replace("'a'", "\"b\""));
        assert!(
            with(TEXT, json!({ "holidays": ["2025-04-18", "x"] }))
                .contains("  # moving\n  '2025-04-18', # Friday\n  \"x\",\n")
        );
        assert!(!with(TEXT, json!({ "schedule.cron": null })).contains("[schedule]"));
    }

    #[test]
    fn any_changes_give_those_values_and_keep_every_comment() {
        let mut random = ChaCha8Rng::seed_from_u64(12);
        let keys = ["description", "holidays", "schedule.cron", "shell.command", "params.x", "owner"];
        let values = [json!(null), json!("one # \"two\"\n'''three\\"), json!(7), json!(["2025-04-18", "b"]), json!([])];
        for _ in 0..300 {
            let mut text = TEXT.to_owned();
            for _ in 0..random.random_range(1..6) {
                let (key, value) = (*keys.choose(&mut random).unwrap(), values.choose(&mut random).unwrap());
                text = with(&text, json!({ key: value }));
                let read: serde_json::Value = toml::from_str(&text).unwrap();
                assert_eq!(key.split('.').fold(&read, |table, part| &table[part]), value, "{text}");
            }
            let [mut kept, mut all] = [&text, TEXT].map(comments::all_in);
            kept.sort();
            all.sort();
            assert_eq!(kept, all, "{text}");
        }
    }
}
