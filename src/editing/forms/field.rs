//! One key of a definition, as a person reads and types it.

use toml_edit::{Array, DocumentMut, Item, Value};

use crate::editing::keys::{self, spelled};
use crate::editing::lists;
use crate::editing::steps::Steps;

pub struct Section {
    pub title: String,
    pub fields: Vec<Field>,
}

pub struct Field {
    pub key: Vec<String>,
    pub label: String,
    pub hint: &'static str,
    pub input: Input,
    /// As it is shown.
    pub value: String,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Input {
    Line,
    /// SQL or a command.
    Code,
    Number,
    Flag,
    /// Names, with commas between them.
    Words,
    /// One item on each line.
    List,
    /// The names of a batch's steps, one on each line.
    Steps,
    Choice(Vec<String>),
    /// It may be empty, and has the type that TOML would give it.
    Parameter,
}

impl Field {
    /// None where the file has something there that this input cannot show.
    pub fn of(
        document: &DocumentMut,
        key: Vec<String>,
        (label, hint): (&str, &'static str),
        input: Input,
    ) -> Option<Self> {
        let value = match (keys::get(document, &key), &input) {
            (_, Input::Steps) => Steps::of(document).names().join("\n"),
            (None, _) => String::new(),
            (Some(Item::Value(Value::Array(items))), Input::Words | Input::List) => {
                let items: Vec<String> = items.iter().map(spelled).collect();
                let between = if input == Input::Words { ", " } else { "\n" };
                items
                    .iter()
                    .all(|item| !item.contains('\n') && !item.contains(between.trim_matches(' ')))
                    .then(|| items.join(between))?
            }
            (Some(Item::Value(value)), _) if !value.is_array() && !value.is_inline_table() => spelled(value),
            _ => return None,
        };
        let input = match input {
            Input::Choice(options) => Input::Choice(crate::model::wording::distinct(
                [String::new()].into_iter().chain(options).chain([value.clone()]),
            )),
            Input::Line if value.contains('\n') => Input::Code,
            Input::Line | Input::Words | Input::Number | Input::Parameter if value.contains(['\n', '\r']) => {
                return None;
            }
            other => other,
        };
        Some(Self { key, label: label.to_owned(), hint, input, value })
    }

    /// In the form.
    pub fn name(&self) -> String {
        format!("key.{}", self.key.join("."))
    }

    pub fn rows(&self) -> usize {
        (self.value.lines().count() + 1).clamp(3, 24)
    }

    /// None removes the key. What does not fit is kept as text, for the check to name.
    pub(super) fn read(&self, typed: &str, old: Option<&Item>) -> Option<Value> {
        let literal =
            |is_wanted: fn(&Value) -> bool, text: &str| text.parse().ok().filter(is_wanted).unwrap_or(text.into());
        let list = |items: Array| Some(lists::pack(items.into_iter().map(Into::into).collect(), None).into());
        match self.input {
            Input::Parameter if old.is_some_and(Item::is_str) => Some(typed.into()),
            Input::Parameter if old.is_some_and(Item::is_float) => {
                Some(literal(|value| value.is_float() || value.is_integer(), typed.trim()))
            }
            Input::Parameter => Some(literal(is_read_as_typed, typed.trim())),
            _ if typed.trim().is_empty() => None,
            Input::Code => Some(typed.into()),
            Input::Number => Some(literal(Value::is_integer, typed.trim())),
            Input::Flag => Some(true.into()),
            Input::Words => list(items(typed, ',').into_iter().collect()),
            Input::List | Input::Steps => {
                list(items(typed, '\n').iter().map(|item| literal(Value::is_inline_table, item)).collect())
            }
            Input::Line | Input::Choice(_) => Some(typed.trim().into()),
        }
    }
}

/// As numbers, `+4930123` and `1.10` would reach a job as other texts.
fn is_read_as_typed(value: &Value) -> bool {
    match value {
        Value::Integer(number) => number.value().to_string() == spelled(value),
        Value::Float(number) => number.value().is_finite() && number.value().to_string() == spelled(value),
        _ => value.is_bool() || value.is_datetime(),
    }
}

pub(super) fn items(typed: &str, between: char) -> Vec<String> {
    typed.split(between).map(str::trim).filter(|item| !item.is_empty()).map(str::to_owned).collect()
}
