//! What the two drivers have in common.

use arrow::array::RecordBatch;

use super::dialect::Dialect;
use super::dialect::quote;
use crate::model::batch_id::BatchId;
use crate::model::column::ColumnType;
use crate::model::copy_csv::Visit;
use crate::model::error::{Error, Result};
use crate::model::param::Param;
use crate::model::table::TableName;

/// How the name of a table starts that this transaction has made, to swap it in.
pub const ASIDE: &str = "backroom_aside_";

/// Whole numbers and text, as text. Any other type must be cast to text in the query.
pub type Row = Vec<Option<String>>;

/// Gives the next rows to write, or None at the end.
pub type Batches<'a> = dyn FnMut() -> Result<Option<RecordBatch>> + 'a;

pub type Feed<'a> = dyn FnMut(&mut Visit<'_>) -> Result<()> + 'a;

#[derive(Clone, Debug)]
pub struct TableColumn {
    pub name: String,
    /// In lower case.
    pub declared: String,
    pub kind: Option<ColumnType>,
    pub primary: bool,
}

impl TableColumn {
    /// As a load would make it.
    pub fn new(dialect: Dialect, name: &str, kind: ColumnType) -> Self {
        Self { name: name.to_owned(), declared: dialect.declare(kind), kind: Some(kind), primary: false }
    }

    pub fn declared_as(dialect: Dialect, name: &str, declared: &str) -> Self {
        let declared = declared.to_lowercase();
        Self { name: name.to_lowercase(), kind: dialect.kind_of(&declared), declared, primary: false }
    }

    /// Also where its size is not declared, so that it has no kind.
    pub fn is_decimal(&self) -> bool {
        ["numeric", "decimal"].iter().any(|name| self.declared.starts_with(name)) && !self.declared.ends_with("[]")
    }

    pub fn is_binary(&self) -> bool {
        matches!(self.declared.as_str(), "bytea" | "blob")
    }
}

/// `"a", "b"`
pub fn names_of(columns: &[TableColumn]) -> String {
    columns.iter().map(|column| quote(&column.name)).collect::<Vec<_>>().join(", ")
}

pub fn find<'a>(columns: &'a [TableColumn], name: &str) -> Option<&'a TableColumn> {
    columns.iter().find(|column| column.name == name)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lock {
    Shared,
    Exclusive,
}

/// Statements take their values as `$1`, `$2` and so on.
pub trait Connection {
    fn dialect(&self) -> Dialect;

    /// Gives the number of rows that were changed. Rows that the statement returns are dropped.
    fn execute(&mut self, sql: &str, params: &[Param]) -> Result<i64>;

    fn each_row(&mut self, sql: &str, params: &[Param], visit: &mut dyn FnMut(Row) -> Result<()>) -> Result<()>;

    /// Of a query, without running it.
    fn result_columns(&mut self, sql: &str, params: &[Param]) -> Result<Vec<TableColumn>>;

    /// Gives a query's rows as `COPY` writes CSV. On PostgreSQL, its columns must be text.
    fn unload(&mut self, sql: &str, params: &[Param], visit: &mut Visit<'_>) -> Result<()>;

    /// Empty when there is no such table.
    fn columns(&mut self, table: &TableName) -> Result<Vec<TableColumn>>;

    /// The batches' arrays must have the Arrow types of the columns' kinds. Gives the number of rows written.
    fn write_in_bulk(&mut self, table: &TableName, columns: &[TableColumn], batches: &mut Batches<'_>) -> Result<i64>;

    /// Gives the rows of a `select`, or of a `delete … returning`, as an archive holds them.
    fn export(&mut self, sql: &str, visit: &mut Visit<'_>) -> Result<()>;

    /// Adds the records that `feed` visits. They were exported from a warehouse of the kind `origin`, with these columns.
    fn import(
        &mut self,
        table: &TableName,
        origin: Dialect,
        columns: &[TableColumn],
        feed: &mut Feed<'_>,
    ) -> Result<i64>;

    /// Starts a transaction that holds these locks, taken in the order given, until it ends.
    fn begin(&mut self, locks: &[(&str, Lock)]) -> Result<()>;

    /// Ends the sessions that were opened under this label, and with them their transactions.
    fn end_sessions(&mut self, label: &str) -> Result<()>;
}

impl dyn Connection + '_ {
    pub fn run(&mut self, sql: &str) -> Result<i64> {
        self.execute(sql, &[])
    }

    /// The names of a query's columns, without running it.
    pub fn labels(&mut self, sql: &str, params: &[Param]) -> Result<Vec<String>> {
        Ok(self.result_columns(sql, params)?.into_iter().map(|column| column.name).collect())
    }

    pub fn rows(&mut self, sql: &str, params: &[Param]) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        self.each_row(sql, params, &mut |row| {
            rows.push(row);
            Ok(())
        })?;
        Ok(rows)
    }

    /// The first value of the first row, unless there is none or it is NULL.
    pub fn value(&mut self, sql: &str, params: &[Param]) -> Result<Option<String>> {
        Ok(self.rows(sql, params)?.into_iter().flatten().next().flatten())
    }

    pub fn number(&mut self, sql: &str, params: &[Param]) -> Result<Option<i64>> {
        let parse = |text: String| {
            text.parse()
                .map_err(|_| Error::invalid(format!("expected a whole number from the warehouse, but got `{text}`")))
        };
        self.value(sql, params)?.map(parse).transpose()
    }

    pub fn has(&mut self, table: &TableName) -> Result<bool> {
        Ok(!self.columns(table)?.is_empty())
    }

    /// Where no such table is an error.
    pub fn columns_of_existing(&mut self, table: &TableName) -> Result<Vec<TableColumn>> {
        Some(self.columns(table)?)
            .filter(|columns| !columns.is_empty())
            .ok_or_else(|| Error::not_found(format!("the table {table} does not exist")))
    }

    /// Starts a transaction that only reads, and sees one moment throughout.
    pub fn begin_reading(&mut self) -> Result<()> {
        match self.dialect() {
            Dialect::Sqlite => self.run("begin"),
            Dialect::Postgres => self.run("begin isolation level repeatable read, read only"),
        }
        .map(drop)
    }

    /// The whole numbers of a query's first column, without NULLs.
    pub fn batch_ids(&mut self, sql: &str, params: &[Param]) -> Result<Vec<BatchId>> {
        Ok(self.rows(sql, params)?.into_iter().filter_map(|row| row.first()?.as_ref()?.parse().ok()).collect())
    }

    /// Whether there is a row. `rest` is what follows `from`.
    pub fn any(&mut self, rest: &str) -> Result<bool> {
        Ok(!self.rows(&format!("select 1 from {rest} limit 1"), &[])?.is_empty())
    }

    /// `rest` is what follows `from`.
    pub fn count(&mut self, rest: &str) -> Result<i64> {
        Ok(self.number(&format!("select count(*) from {rest}"), &[])?.unwrap_or(0))
    }
}
