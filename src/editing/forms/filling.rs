//! Writes what was typed into a form back into the text that the form was drawn from.

use super::field::{Field, Input, items};
use super::layouts::{has_parameters, sections};
use crate::editing::keys;
use crate::editing::place::Kind;
use crate::editing::steps::Steps;
use crate::editing::texts::plain;
use crate::model::error::{Error, Result};
use crate::project::contents::Project;

/// To empty one of these takes its whole table away.
const SWITCHES: [&str; 3] = ["schedule.cron", "trigger.file", "archive.to"];

/// Gives a field's value, if it was sent.
pub type Typed<'a> = &'a dyn Fn(&str) -> Option<String>;

pub fn filled(project: &Project, kind: Kind, text: &str, typed: Typed<'_>) -> Result<String> {
    let own = |name: &str| typed(name).unwrap_or_default();
    if kind == Kind::Mapping {
        return with_code(text, own("new.from").trim(), own("new.to").trim());
    }
    let changed = keys::changed(text, |document| {
        let mut fields: Vec<Field> =
            sections(project, kind, document).into_iter().flat_map(|section| section.fields).collect();
        // The fields of steps go by their places.
        fields.sort_by_key(|field| field.input == Input::Steps);
        let mut switched_off = Vec::new();
        for field in fields {
            let sent = typed(&field.name()).map(|text| plain(&text));
            let sent = match field.input {
                _ if typed(&format!("remove.{}", field.name())).is_some() => {
                    keys::set(document, &field.key, None)?;
                    continue;
                }
                Input::Flag => (sent.is_some() != (field.value == "true")).then(|| sent.unwrap_or_default()),
                _ => sent.filter(|sent| *sent != field.value),
            };
            match (sent, &field.input) {
                (None, _) => {}
                (Some(sent), Input::Steps) => {
                    let mut steps = Steps::of(document);
                    steps.arrange(&items(&sent.replace(',', "\n"), '\n'));
                    steps.put(document);
                }
                (Some(sent), _) => {
                    let value = field.read(&sent, keys::get(document, &field.key));
                    switched_off.extend(
                        (value.is_none() && SWITCHES.contains(&&*field.key.join("."))).then(|| field.key[0].clone()),
                    );
                    keys::set(document, &field.key, value)?;
                }
            }
        }
        switched_off.iter().for_each(|table| drop(document.remove(table)));
        let (name, value) = (own("new.name"), own("new.value"));
        if has_parameters(kind) && !(name.trim().is_empty() && value.is_empty()) {
            let key = vec!["params".to_owned(), name.trim().to_owned()];
            if keys::get(document, &key).is_some() {
                return Err(Error::invalid(format!(
                    "there is a parameter `{}` already; change it in its own field",
                    key[1]
                )));
            }
            let new = Field::of(document, key.clone(), ("", ""), Input::Parameter);
            keys::set(document, &key, new.and_then(|new| new.read(&value, None)))?;
        }
        Ok(())
    })?;
    Ok(if changed == text { changed } else { changed.trim_start_matches('\n').to_owned() })
}

/// Whether a row can be added without knowing more of the file.
pub fn is_a_plain_mapping(text: &str) -> bool {
    text.lines().next().is_some_and(|header| header.trim().eq_ignore_ascii_case("from,to"))
}

fn with_code(text: &str, from: &str, to: &str) -> Result<String> {
    if (from.is_empty() && to.is_empty()) || !is_a_plain_mapping(text) {
        return Ok(text.to_owned());
    }
    let mut row = csv::Writer::from_writer(Vec::new());
    row.write_record([from, to]).map_err(Error::internal)?;
    Ok(format!(
        "{}\n{}",
        text.trim_end_matches('\n'),
        String::from_utf8_lossy(&row.into_inner().map_err(Error::internal)?)
    ))
}
