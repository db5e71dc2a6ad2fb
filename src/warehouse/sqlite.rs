//! A SQLite warehouse. Dates and times are ISO 8601 text, and a `timestamptz` is in UTC.

use std::path::Path;
use std::time::Duration;

use rusqlite::types::{Value, ValueRef};
use rusqlite::{ErrorCode, Statement};

use super::connection::{Batches, Connection, Feed, Lock, Row, TableColumn};
use super::dialect::{DOUBLE_DIGITS, Dialect};
use super::{sqlite_bulk, sqlite_csv};
use crate::model::copy_csv::Visit;
use crate::model::decimal::significant_digits;
use crate::model::error::{Error, Result};
use crate::model::param::{Param, ParamType};
use crate::model::table::TableName;

const WAIT_FOR_OTHER_WRITERS: Duration = Duration::from_secs(60);
/// Large pages take fewer calls to the system to write.
const PAGE_BYTES: i32 = 16 << 10;

pub struct Sqlite(rusqlite::Connection);

impl Sqlite {
    pub fn open(path: &Path, create: bool) -> Result<Self> {
        let is_new = !path.exists();
        // An empty name is a private database in a temporary file.
        let connection = rusqlite::Connection::open(if is_new && !create { Path::new("") } else { path })?;
        connection.busy_timeout(WAIT_FOR_OTHER_WRITERS)?;
        if is_new {
            connection.pragma_update(None, "page_size", PAGE_BYTES)?;
            // Readers then go on during a load. The mode of a file that somebody else made is left alone.
            connection.pragma_update(None, "journal_mode", "wal")?;
        }
        connection.pragma_update(None, "cache_size", -32_000)?;
        super::sqlite_functions::register(&connection)?;
        Ok(Self(connection))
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

    fn result_columns(&mut self, sql: &str, params: &[Param]) -> Result<Vec<TableColumn>> {
        let column = |own: rusqlite::Column<'_>| {
            TableColumn::declared_as(Dialect::Sqlite, own.name(), own.decl_type().unwrap_or_default())
        };
        Ok(self.prepare(sql, params)?.columns().map(column).collect())
    }

    fn unload(&mut self, sql: &str, params: &[Param], visit: &mut Visit<'_>) -> Result<()> {
        sqlite_csv::export(self.prepare(sql, params)?, visit)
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
        sqlite_bulk::write(&mut self.0, table, columns, batches)
    }

    fn export(&mut self, sql: &str, visit: &mut Visit<'_>) -> Result<()> {
        self.unload(sql, &[], visit)
    }

    fn import(
        &mut self,
        table: &TableName,
        origin: Dialect,
        columns: &[TableColumn],
        feed: &mut Feed<'_>,
    ) -> Result<i64> {
        sqlite_csv::import(self.0.prepare(&sqlite_bulk::insertion(table, columns, 1))?, origin, columns, feed)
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
