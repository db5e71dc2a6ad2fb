//! What a file says, without its comments, its layout and its line ends.

use std::collections::BTreeMap;

use toml::Value;

use crate::sql::script;

/// One key's value.
#[derive(Debug)]
pub struct Entry {
    pub shown: String,
    pub meaning: String,
}

/// By dotted key. An item of a list of tables goes by its name, so that adding one moves no other.
pub fn of_toml(text: &str) -> BTreeMap<String, Entry> {
    let mut entries = BTreeMap::new();
    flatten(String::new(), &Value::Table(text.parse().unwrap_or_default()), &mut entries);
    entries
}

fn flatten(key: String, value: &Value, entries: &mut BTreeMap<String, Entry>) {
    let below = |name: &str| if key.is_empty() { name.to_owned() } else { format!("{key}.{name}") };
    let entry = match value {
        Value::Table(table) => return table.iter().for_each(|(name, inner)| flatten(below(name), inner, entries)),
        Value::Array(items) if items.is_empty() => return,
        Value::Array(items) if items.iter().all(Value::is_table) => {
            let mut names: Vec<String> = Vec::new();
            for (number, item) in (1..).zip(items) {
                let name = ["name", "run", "dimension"]
                    .iter()
                    .find_map(|label| item.get(label)?.as_str())
                    .filter(|name| !names.iter().any(|taken| taken == name));
                names.push(name.map_or(number.to_string(), str::to_owned));
                flatten(below(&names[number - 1]), item, entries);
            }
            Entry { shown: names.join(", "), meaning: names.join("\n") }
        }
        Value::Array(items) if items.len() == 1 => return flatten(key, &items[0], entries),
        Value::Array(items) => Entry {
            shown: items
                .iter()
                .map(|item| item.as_str().map_or_else(|| item.to_string(), str::to_owned))
                .collect::<Vec<_>>()
                .join(", "),
            meaning: value.to_string(),
        },
        Value::String(text) => {
            let meaning = match key.rsplit('.').next().filter(|_| !key.contains("params.")) {
                Some("query" | "script" | "rule" | "where") => script::meaning(text),
                Some("command") => of_shell(text),
                _ => text.replace("\r\n", "\n"),
            };
            Entry { shown: text.replace("\r\n", "\n").trim_end().to_owned(), meaning: format!("{meaning:?}") }
        }
        other => Entry { shown: other.to_string(), meaning: other.to_string() },
    };
    entries.insert(key, entry);
}

/// Where a `#` could be data, as in a here-document or a text of several lines, it stays.
pub fn of_shell(text: &str) -> String {
    let (mut kept, mut quote, mut document_end) = (Vec::new(), None, None);
    for line in text.trim_start_matches('\u{feff}').lines() {
        if document_end.is_some() {
            document_end.take_if(|end| line.trim() == *end);
            kept.push(line);
            continue;
        }
        let (was_quoted, mut end, mut previous) = (quote.is_some(), line.len(), ' ');
        let mut letters = line.char_indices();
        while let Some((at, letter)) = letters.next() {
            match (quote, letter) {
                (None | Some('"'), '\\') => _ = letters.next(),
                (None, '\'' | '"') => quote = Some(letter),
                (Some(open), _) if open == letter => quote = None,
                (None, '#') if previous.is_whitespace() && !line.starts_with("#!") => {
                    end = at;
                    break;
                }
                _ => {}
            }
            previous = letter;
        }
        document_end = line[..end].split_once("<<").and_then(|(_, rest)| {
            rest.split([' ', '-', '\'', '"', '\\', ';', '|', '>', ')']).find(|word| !word.is_empty())
        });
        match was_quoted || quote.is_some() {
            true => kept.push(line),
            false => kept.extend(Some(line[..end].trim_end()).filter(|code| !code.is_empty())),
        }
    }
    kept.join("\n")
}

/// For a script, a mapping or DDL.
pub fn of_file(path: &str, content: &[u8]) -> Vec<u8> {
    let Ok(text) = str::from_utf8(content).map(|text| text.trim_start_matches('\u{feff}')) else {
        return content.to_vec();
    };
    match path.rsplit_once('.').map(|(_, ending)| ending.to_lowercase()).as_deref() {
        Some("sql") => script::meaning(text),
        Some("sh" | "bash" | "py" | "pl" | "rb" | "r" | "awk") => of_shell(text),
        _ if text.starts_with("#!") => of_shell(text),
        _ => text.lines().collect::<Vec<_>>().join("\n").trim_end_matches('\n').to_owned(),
    }
    .into_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_real_comment_is_dropped_from_a_shell_script() {
        assert_eq!(of_shell("# it's old\r\necho a # why\r\n\r\necho '#b' $# a#c\n"), "echo a\necho '#b' $# a#c");
        for data in ["echo 'a\n# b\n'", "cat <<END\n# b\nEND"] {
            assert_eq!(of_shell(data), data);
        }
    }
}
