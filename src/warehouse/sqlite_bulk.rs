//! Writes Arrow batches to SQLite, many rows to a statement.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, sync_channel};

use arrow::array::{Array, ArrayRef, AsArray, StringBuilder};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Date32Type, Decimal128Type, Float64Type, Int64Type};
use chrono::Datelike;
use rusqlite::Connection;

use super::connection::{Batches, TableColumn, names_of};
use super::dialect::{DOUBLE_DIGITS, WIDE_DECIMAL, quote_table};
use super::sqlite_csv::exact_number;
use super::sqlite_insertion::{Insertion, Values};
use crate::model::column::{ColumnType, as_text};
use crate::model::error::{Error, Result};
use crate::model::table::TableName;

const VALUES_IN_A_STATEMENT: usize = 1000;
const TOO_MANY_DIGITS: u8 = DOUBLE_DIGITS + 1;

pub fn insertion(table: &TableName, columns: &[TableColumn], rows: usize) -> String {
    let row = format!("({})", vec!["?"; columns.len()].join(", "));
    format!("insert into {} ({}) values {}", quote_table(table), names_of(columns), vec![row; rows].join(", "))
}

/// SQLite has a thread to itself, since it is the slowest stage of a load.
pub fn write(
    connection: &mut Connection,
    table: &TableName,
    columns: &[TableColumn],
    batches: &mut Batches<'_>,
) -> Result<i64> {
    std::thread::scope(|scope| {
        let (sender, coming) = sync_channel(2);
        let inserting = scope.spawn(move || insert(connection, table, columns, coming));
        let mut supply = move || {
            while let Some(batch) = batches()? {
                let arrays = columns.iter().zip(batch.columns()).map(|(column, array)| storable(column, array));
                if sender.send((batch.num_rows(), arrays.collect::<Result<_>>()?)).is_err() {
                    break;
                }
            }
            Ok(())
        };
        let supplied: Result<()> = supply();
        drop(supply);
        let written = inserting.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        supplied.map(|()| written)
    })
}

fn insert(
    connection: &Connection,
    table: &TableName,
    columns: &[TableColumn],
    coming: Receiver<(usize, Vec<ArrayRef>)>,
) -> Result<i64> {
    let many = (VALUES_IN_A_STATEMENT / columns.len().max(1)).max(1);
    let prepare = |rows| Insertion::prepare(connection, &insertion(table, columns, rows));
    let (mut statements, mut written) = ([(prepare(many)?, many), (prepare(1)?, 1)], 0);
    for (count, arrays) in coming {
        let values: Vec<_> =
            columns.iter().zip(&arrays).map(|(column, array)| (array.nulls(), values_of(column, array))).collect();
        let mut first = 0;
        for (statement, rows) in &mut statements {
            while first + *rows <= count {
                written += statement.run(&values, first..first + *rows)? as i64;
                first += *rows;
            }
        }
    }
    Ok(written)
}

fn values_of<'a>(column: &TableColumn, array: &'a ArrayRef) -> Values<'a> {
    match array.data_type() {
        DataType::Int64 => Values::Integers(array.as_primitive::<Int64Type>().values()),
        DataType::Float64 => Values::Reals(array.as_primitive::<Float64Type>().values()),
        _ if column.declared.starts_with(WIDE_DECIMAL) => Values::Digits(array.as_string()),
        _ => Values::Texts(array.as_string()),
    }
}

/// `2024-05-29`, many times quicker than through a format. None if a year has not four digits.
fn dates_as_text(array: &ArrayRef) -> Option<ArrayRef> {
    let mut texts = StringBuilder::with_capacity(array.len(), 10 * array.len());
    for days in array.as_primitive::<Date32Type>() {
        let Some(days) = days else {
            texts.append_null();
            continue;
        };
        let date = chrono::NaiveDate::from_epoch_days(days)?;
        let (year, month, day) =
            (u32::try_from(date.year()).ok().filter(|year| *year < 10_000)?, date.month(), date.day());
        let mut text = [year / 1000, year / 100, year / 10, year, 0, month / 10, month, 0, day / 10, day]
            .map(|digit| b'0' + (digit % 10) as u8);
        (text[4], text[7]) = (b'-', b'-');
        texts.append_value(str::from_utf8(&text).ok()?);
    }
    Some(Arc::new(texts.finish()))
}

/// The array as integers, doubles or text, if SQLite would keep every value.
fn storable(column: &TableColumn, array: &ArrayRef) -> Result<ArrayRef> {
    let refuse = |what: String| Err(Error::invalid(what).within(format!("the column `{}`", column.name)));
    match column.kind {
        Some(ColumnType::Float) if array.as_primitive::<Float64Type>().iter().flatten().any(f64::is_nan) => {
            refuse("SQLite cannot keep NaN".into())
        }
        Some(ColumnType::Int | ColumnType::Float) => Ok(array.clone()),
        Some(ColumnType::Bool) => Ok(cast(array, &DataType::Int64)?),
        Some(ColumnType::Date) if let Some(texts) = dates_as_text(array) => Ok(texts),
        // Both numbers are exact as doubles, so this is the double that SQLite would make of the text.
        Some(ColumnType::Decimal { precision: ..TOO_MANY_DIGITS, scale }) if converts_text(&column.declared) => {
            let unit = 10_i64.pow(scale.into()) as f64;
            Ok(Arc::new(
                array.as_primitive::<Decimal128Type>().unary::<_, Float64Type>(|units| units as i64 as f64 / unit),
            ))
        }
        Some(ColumnType::Text | ColumnType::Decimal { precision: TOO_MANY_DIGITS.., .. })
            if converts_text(&column.declared) =>
        {
            let text = as_text(array)?;
            let is_for_numbers = ["num", "dec", "money"].iter().any(|part| column.declared.contains(part));
            let would_change = |value: &&str| match value.trim().parse::<f64>() {
                Ok(number) if number.is_finite() && is_for_numbers => exact_number(value.trim()).is_none(),
                Ok(number) => number.is_finite() && number.to_string() != **value,
                Err(_) => false,
            };
            match text.as_string::<i32>().iter().flatten().find(would_change) {
                Some(value) if is_for_numbers => refuse(format!(
                    "SQLite would round `{value}` to {DOUBLE_DIGITS} digits; declare the column as {WIDE_DECIMAL}(p,s)"
                )),
                Some(value) => refuse(format!("SQLite would turn `{value}` into a number; declare the column as text")),
                None => Ok(text),
            }
        }
        _ => as_text(array),
    }
}

/// Whether a column of this type turns text that looks like a number into one.
fn converts_text(declared: &str) -> bool {
    !declared.is_empty() && !["char", "clob", "text", "blob"].iter().any(|part| declared.contains(part))
}
