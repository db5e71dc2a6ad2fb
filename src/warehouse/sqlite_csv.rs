//! SQLite's values in an archive's CSV. Any column may hold any kind of value, so text is always quoted, and nothing else is.

use std::io::Write;

use rusqlite::Statement;
use rusqlite::types::{ToSqlOutput, Value, ValueRef};

use super::connection::{Feed, TableColumn};
use super::dialect::{DOUBLE_DIGITS, Dialect};
use crate::model::column::ColumnType;
use crate::model::copy_csv::{Visit, fields, push_quoted};
use crate::model::decimal::significant_digits;
use crate::model::error::{Error, Result};
use crate::model::moment::in_utc;

pub fn export(mut statement: Statement<'_>, visit: &mut Visit<'_>) -> Result<()> {
    let (width, mut record) = (statement.column_count(), Vec::new());
    let mut rows = statement.raw_query();
    while let Some(row) = rows.next()? {
        record.clear();
        for index in 0..width {
            match row.get_ref(index)? {
                ValueRef::Null => Ok(()),
                ValueRef::Integer(number) => write!(record, "{number}"),
                ValueRef::Real(number) if number.is_infinite() => {
                    write!(record, "{}Infinity", if number < 0.0 { "-" } else { "" })
                }
                ValueRef::Real(number) => write!(record, "{number:?}"),
                ValueRef::Text(text) => {
                    push_quoted(&mut record, text);
                    Ok(())
                }
                ValueRef::Blob(bytes) => write!(record, "\\x{}", hex::encode(bytes)),
            }
            .map_err(Error::internal)?;
            record.push(if index + 1 == width { b'\n' } else { b',' });
        }
        visit(&record)?;
    }
    Ok(())
}

pub fn import(mut insert: Statement<'_>, origin: Dialect, columns: &[TableColumn], feed: &mut Feed<'_>) -> Result<i64> {
    let mut added = 0;
    feed(&mut |record| {
        for (index, (field, column)) in fields(record).zip(columns).enumerate() {
            let bytes = field.value();
            let text = bytes.as_deref().filter(|_| !field.is_quoted()).and_then(|bytes| str::from_utf8(bytes).ok());
            let typed =
                text.and_then(
                    |text| if origin == Dialect::Sqlite { as_it_was(text) } else { as_loads_keep_it(text, column) },
                );
            let plain = || ToSqlOutput::Borrowed(bytes.as_deref().map_or(ValueRef::Null, ValueRef::Text));
            insert.raw_bind_parameter(index + 1, typed.map_or_else(plain, ToSqlOutput::Owned))?;
        }
        added += insert.raw_execute()? as i64;
        Ok(())
    })?;
    Ok(added)
}

fn as_it_was(text: &str) -> Option<Value> {
    blob(text).or_else(|| text.parse().ok().map(Value::Integer)).or_else(|| real(text))
}

/// None leaves it as text.
fn as_loads_keep_it(text: &str, column: &TableColumn) -> Option<Value> {
    match column.kind {
        _ if column.is_binary() => blob(text),
        _ if column.is_decimal() => match exact_number(text)? {
            ValueRef::Integer(number) => Some(Value::Integer(number)),
            _ => real(text),
        },
        Some(ColumnType::Int) => text.parse().ok().map(Value::Integer),
        Some(ColumnType::Float) => real(text),
        Some(ColumnType::Bool) => Some(Value::Integer((text == "t").into())),
        Some(ColumnType::Timestamp) => Some(Value::Text(in_utc(text)?.format("%F %T%.f").to_string())),
        Some(ColumnType::Timestamptz) => Some(Value::Text(in_utc(text)?.format("%F %T%.f+00:00").to_string())),
        _ => None,
    }
}

/// SQLite would make NULL of NaN.
fn real(text: &str) -> Option<Value> {
    text.parse().ok().filter(|number: &f64| !number.is_nan()).map(Value::Real)
}

fn blob(text: &str) -> Option<Value> {
    hex::decode(text.strip_prefix("\\x")?).ok().map(Value::Blob)
}

pub fn exact_number(text: &str) -> Option<ValueRef<'static>> {
    let real = || text.parse().ok().filter(|_| significant_digits(text) <= usize::from(DOUBLE_DIGITS));
    text.parse().ok().map(ValueRef::Integer).or_else(|| real().map(ValueRef::Real))
}
