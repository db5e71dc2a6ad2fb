//! Turns a field's text into a value of its column's type.

use arrow::datatypes::Date32Type;

use super::{numbers, times};
use crate::model::column::ColumnType;
use crate::model::layout::{IMPLIED, Layout};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell<'a> {
    Null,
    Text(&'a str),
    /// Also days, or microseconds, since 1970.
    Int(i64),
    Decimal(i128),
    Float(f64),
    Bool(bool),
}

/// By a column's type and `format`. On failure, gives the end of a sentence that starts with the value.
pub fn parse<'a>(
    text: &'a str,
    (kind, format): (ColumnType, Option<&str>),
    layout: &Layout,
) -> Result<Cell<'a>, String> {
    let notation = (format, layout.century_window);
    let number = |places| match format {
        Some(IMPLIED) => numbers::with_implied_places(text.trim(), places, layout.decimal_mark.unwrap_or('.')),
        _ => text.trim().into(),
    };
    Ok(match (kind, text.trim()) {
        (ColumnType::Text, _) => Cell::Text(text),
        (_, "") => Cell::Null,
        (ColumnType::Int, _) => Cell::Int(numbers::int(&number(0), layout)?),
        (ColumnType::Decimal { precision, scale }, _) => {
            Cell::Decimal(numbers::decimal(&number(scale), precision, scale, layout)?)
        }
        (ColumnType::Float, text) => Cell::Float(numbers::float(text, layout)?),
        (ColumnType::Bool, text) => Cell::Bool(boolean(text)?),
        (ColumnType::Date, text) => Cell::Int(Date32Type::from_naive_date(times::date(text, notation)?).into()),
        (ColumnType::Timestamp | ColumnType::Timestamptz, text) => Cell::Int(times::timestamp(text, notation, kind)?),
    })
}

fn boolean(text: &str) -> Result<bool, String> {
    let is_any = |words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    match (is_any(["1", "true", "t", "yes", "y"]), is_any(["0", "false", "f", "no", "n"])) {
        (false, false) => Err("is not a valid bool, which is true or false, yes or no, or 1 or 0".into()),
        (value, _) => Ok(value),
    }
}
