//! What the two drivers have in common.

use arrow::array::RecordBatch;

use super::dialect::Dialect;
use crate::model::column::ColumnType;
use crate::model::error::{Error, Result};
use crate::model::param::Param;
use crate::model::table::TableName;

/// Whole numbers and text, as text. Any other type must be cast to text in the query.
pub type Row = Vec<Option<String>>;

/// Gives the next rows to write, or None at the end.
pub type Batches<'a> = dyn FnMut() -> Result<Option<RecordBatch>> + 'a;

#[derive(Clone, Debug)]
pub struct TableColumn {
    pub name: String,
    /// In lower case.
    pub declared: String,
    pub kind: Option<ColumnType>,
    pub primary: bool,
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

    /// The names of a query's columns, without running it.
    fn labels(&mut self, sql: &str, params: &[Param]) -> Result<Vec<String>>;

    /// Empty when there is no such table.
    fn columns(&mut self, table: &TableName) -> Result<Vec<TableColumn>>;

    /// The batches' arrays must have the Arrow types of the columns' kinds. Gives the number of rows written.
    fn write_in_bulk(&mut self, table: &TableName, columns: &[TableColumn], batches: &mut Batches<'_>) -> Result<i64>;

    /// Starts a transaction that holds these locks, taken in the order given, until it ends.
    fn begin(&mut self, locks: &[(&str, Lock)]) -> Result<()>;

    /// Ends the sessions that were opened under this label, and with them their transactions.
    fn end_sessions(&mut self, label: &str) -> Result<()>;
}

impl dyn Connection + '_ {
    pub fn run(&mut self, sql: &str) -> Result<i64> {
        self.execute(sql, &[])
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

    /// `rest` is what follows `from`.
    pub fn count(&mut self, rest: &str) -> Result<i64> {
        Ok(self.number(&format!("select count(*) from {rest}"), &[])?.unwrap_or(0))
    }
}
