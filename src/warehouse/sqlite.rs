//! A SQLite warehouse. Dates and times are ISO 8601 text, and a `timestamptz` is in UTC.

use std::path::Path;
use std::time::Duration;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{DataType, Float64Type, Int64Type};
use rusqlite::types::{ToSqlOutput, Value, ValueRef};
use rusqlite::{ErrorCode, Statement};

use super::connection::{Batches, Connection, Lock, Row, TableColumn};
use super::connection::{Feed, names_of};
use super::dialect::{DOUBLE_DIGITS, Dialect, WIDE_DECIMAL, quote_table};
use super::sqlite_csv::{self, exact_number};
use crate::model::column::{ColumnType, as_text};
use crate::model::copy_csv::Visit;
use crate::model::decimal::significant_digits;
use crate::model::error::{Error, Result};
use crate::model::param::{Param, ParamType};
use crate::model::table::TableName;

const WAIT_FOR_OTHER_WRITERS: Duration = Duration::from_secs(60);

const TOO_MANY_DIGITS: u8 = DOUBLE_DIGITS + 1;

pub struct Sqlite(rusqlite::Connection);

impl Sqlite {
    pub fn open(path: &Path, create: bool) -> Result<Self> {
        let is_new = !path.exists();
        // An empty name is a private database in a temporary file.
        let connection = rusqlite::Connection::open(if is_new && !create { Path::new("") } else { path })?;
        connection.busy_timeout(WAIT_FOR_OTHER_WRITERS)?;
        if is_new {
            // Readers then go on during a load. The mode of a file that somebody else made is left alone.
            connection.pragma_update(None, "journal_mode", "wal")?;
        }
        connection.pragma_update(None, "cache_size", -32_000)?;
        super::sqlite_functions::register(&connection)?;
        Ok(Self(connection))
    }

    fn insertion(&self, table: &TableName, columns: &[TableColumn]) -> Result<Statement<'_>> {
        Ok(self.0.prepare(&format!(
            "insert into {} ({}) values ({})",
            quote_table(table),
            names_of(columns),
            vec!["?"; columns.len()].join(", ")
        ))?)
    }

    fn prepare(&self, sql: &str, params: &[Param]) -> Result<Statement<'_>> {
        let mut statement = self.0.prepare(sql)?;
        for (index, param) in params.iter().enumerate() {
            if let Some(place) = statement.parameter_index(&format!("${}", index + 1))? {
                statement.raw_bind_parameter(place, value_of(param))?;
            }
        }
        Ok(statement)
    }
}

impl Connection for Sqlite {
    fn dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    fn execute(&mut self, sql: &str, params: &[Param]) -> Result<i64> {
        let before = self.0.total_changes();
        self.each_row(sql, params, &mut |_| Ok(()))?;
        // `changes` still holds an earlier statement's count when this one was not of a kind that changes rows.
        Ok(if self.0.total_changes() == before { 0 } else { self.0.changes() as i64 })
    }

    fn each_row(&mut self, sql: &str, params: &[Param], visit: &mut dyn FnMut(Row) -> Result<()>) -> Result<()> {
        let mut statement = self.prepare(sql, params)?;
        let width = statement.column_count();
        let mut rows = statement.raw_query();
        while let Some(row) = rows.next()? {
            visit((0..width).map(|index| Ok(text_of(row.get_ref(index)?))).collect::<Result<_>>()?)?;
        }
        Ok(())
    }

    fn labels(&mut self, sql: &str, params: &[Param]) -> Result<Vec<String>> {
        Ok(self.prepare(sql, params)?.column_names().map(str::to_lowercase).collect())
    }

    fn columns(&mut self, table: &TableName) -> Result<Vec<TableColumn>> {
        let mut statement = self.0.prepare("select lower(name), lower(type), pk > 0 from pragma_table_info(?1, ?2)")?;
        let columns = statement.query_map((table.bare(), table.schema()), |row| {
            let declared: String = row.get(1)?;
            Ok(TableColumn {
                name: row.get(0)?,
                kind: Dialect::Sqlite.kind_of(&declared),
                declared,
                primary: row.get(2)?,
            })
        })?;
        Ok(columns.collect::<Result<_, _>>()?)
    }

    fn write_in_bulk(&mut self, table: &TableName, columns: &[TableColumn], batches: &mut Batches<'_>) -> Result<i64> {
        let mut insert = self.insertion(table, columns)?;
        let wide: Vec<bool> = columns.iter().map(|column| column.declared.starts_with(WIDE_DECIMAL)).collect();
        let mut written = 0;
        while let Some(batch) = batches()? {
            let arrays = columns.iter().zip(batch.columns()).map(|(column, array)| storable(column, array));
            let arrays = arrays.collect::<Result<Vec<_>>>()?;
            for row in 0..batch.num_rows() {
                for (index, array) in arrays.iter().enumerate() {
                    let value = match cell(array, row) {
                        text @ ValueRef::Text(_) if wide[index] => {
                            text.as_str().ok().and_then(exact_number).unwrap_or(text)
                        }
                        value => value,
                    };
                    insert.raw_bind_parameter(index + 1, ToSqlOutput::Borrowed(value))?;
                }
                written += insert.raw_execute()? as i64;
            }
        }
        Ok(written)
    }

    fn export(&mut self, sql: &str, visit: &mut Visit<'_>) -> Result<()> {
        sqlite_csv::export(self.prepare(sql, &[])?, visit)
    }

    fn import(
        &mut self,
        table: &TableName,
        origin: Dialect,
        columns: &[TableColumn],
        feed: &mut Feed<'_>,
    ) -> Result<i64> {
        sqlite_csv::import(self.insertion(table, columns)?, origin, columns, feed)
    }

    /// The one write lock covers every table.
    fn begin(&mut self, _locks: &[(&str, Lock)]) -> Result<()> {
        Ok(self.0.execute_batch("begin immediate")?)
    }

    /// A session ends with its process.
    fn end_sessions(&mut self, _label: &str) -> Result<()> {
        Ok(())
    }
}

/// The array as integers, doubles, booleans or text, if SQLite would keep every value.
fn storable(column: &TableColumn, array: &ArrayRef) -> Result<ArrayRef> {
    let refuse = |what: String| Err(Error::invalid(what).within(format!("the column `{}`", column.name)));
    match column.kind {
        Some(ColumnType::Float) if array.as_primitive::<Float64Type>().iter().flatten().any(f64::is_nan) => {
            refuse("SQLite cannot keep NaN".into())
        }
        Some(ColumnType::Int | ColumnType::Float | ColumnType::Bool) => Ok(array.clone()),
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

fn cell(array: &ArrayRef, row: usize) -> ValueRef<'_> {
    match array.data_type() {
        _ if array.is_null(row) => ValueRef::Null,
        DataType::Int64 => ValueRef::Integer(array.as_primitive::<Int64Type>().value(row)),
        DataType::Float64 => ValueRef::Real(array.as_primitive::<Float64Type>().value(row)),
        DataType::Boolean => ValueRef::Integer(array.as_boolean().value(row).into()),
        _ => ValueRef::Text(array.as_string::<i32>().value(row).as_bytes()),
    }
}

fn value_of(param: &Param) -> Value {
    let number = match param.kind {
        ParamType::Int => param.value.parse().ok().map(Value::Integer),
        ParamType::Bool => Some(Value::Integer((param.value == "true").into())),
        ParamType::Decimal if significant_digits(&param.value) <= usize::from(DOUBLE_DIGITS) => {
            param.value.parse().ok().map(Value::Real)
        }
        _ => None,
    };
    number.unwrap_or_else(|| Value::Text(param.value.clone()))
}

fn text_of(value: ValueRef<'_>) -> Option<String> {
    match value {
        ValueRef::Null => None,
        ValueRef::Integer(number) => Some(number.to_string()),
        ValueRef::Real(number) => Some(number.to_string()),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Some(String::from_utf8_lossy(bytes).into_owned()),
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error {
            rusqlite::Error::SqlInputError { msg, .. } => Self::invalid(msg),
            error if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => Self::unavailable(format!(
                "another program has kept the SQLite warehouse locked for {WAIT_FOR_OTHER_WRITERS:?}"
            )),
            error => Self::invalid(error),
        }
    }
}
