//! Whole tables as lines of JSON, which are the same on both databases.

use chrono::NaiveDateTime;
use diesel::connection::{DefaultLoadingMode, SimpleConnection};
use diesel::pg::PgRowByRowLoadingMode;
use diesel::prelude::*;
use diesel::sql_types::{BigInt, Nullable, Text};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::backend::AnyConnection;
use super::db::Db;
use crate::model::error::{Error, Result};

/// As diesel writes it to SQLite, where times are compared as text.
const TIME_FORMAT: &str = "%F %T%.f";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TableSummary {
    pub columns: Vec<String>,
    pub rows: i64,
    /// The sum of the first 128 bits of each line's SHA-256, so that their order does not matter.
    pub checksum: String,
    /// The last that has been given out, which no row need have.
    pub last_id: Option<i64>,
}

#[derive(QueryableByName)]
struct TableColumn {
    #[diesel(sql_type = Text)]
    name: String,
    #[diesel(sql_type = Text)]
    kind: String,
}

#[derive(QueryableByName)]
struct Line {
    #[diesel(sql_type = Text)]
    line: String,
}

impl Db<'_> {
    pub fn dump_table(&mut self, table: &str, mut take: impl FnMut(&str) -> Result<()>) -> Result<TableSummary> {
        let columns = self.columns_of(table)?;
        let read = |TableColumn { name, kind }: &TableColumn| match kind.as_str() {
            "bytea" => format!("encode(\"{name}\", 'hex')"),
            "blob" => format!("lower(hex(\"{name}\"))"),
            _ => format!("\"{name}\""),
        };
        let (values, mut rows, mut sum) = (columns.iter().map(read).collect::<Vec<_>>().join(", "), 0, 0_u128);
        let pass_on = |row: QueryResult<Line>| {
            let line = canonical(&row?.line, &columns).map_err(|error| error.within(format!("a row of `{table}`")))?;
            let hash = Sha256::digest(&line);
            (rows, sum) = (rows + 1, sum.wrapping_add(u128::from_be_bytes(std::array::from_fn(|at| hash[at]))));
            take(&line)
        };
        match &mut *self.connection {
            AnyConnection::Postgres(connection) => {
                diesel::sql_query(format!("SELECT json_build_array({values})::text AS line FROM \"{table}\""))
                    .load_iter::<Line, PgRowByRowLoadingMode>(connection)?
                    .try_for_each(pass_on)
            }
            AnyConnection::Sqlite(connection) => {
                diesel::sql_query(format!("SELECT json_array({values}) AS line FROM \"{table}\""))
                    .load_iter::<Line, DefaultLoadingMode>(connection)?
                    .try_for_each(pass_on)
            }
        }?;
        let columns: Vec<String> = columns.into_iter().map(|column| column.name).collect();
        let last_id = if columns.iter().any(|name| name == "id") { self.last_id(table)? } else { None };
        Ok(TableSummary { columns, rows, checksum: format!("{sum:032x}"), last_id })
    }

    /// Replaces its rows, and then reads them back to see that they are those of the summary.
    pub fn fill_table(
        &mut self,
        table: &str,
        summary: &TableSummary,
        lines: impl Iterator<Item = Result<String>>,
    ) -> Result<()> {
        const BYTES_AT_A_TIME: usize = 1 << 20;
        let is_postgres = matches!(self.connection, AnyConnection::Postgres(_));
        let write = |(at, TableColumn { kind, .. }): (usize, &TableColumn)| match kind.as_str() {
            "bytea" => format!("decode(value ->> {at}, 'hex')"),
            "blob" => format!("unhex(value ->> {at})"),
            _ if is_postgres => format!("(value ->> {at})::{kind}"),
            _ => format!("value ->> {at}"),
        };
        let values = self.columns_of(table)?.iter().enumerate().map(write).collect::<Vec<_>>().join(", ");
        let rows = if is_postgres { "jsonb_array_elements($1::jsonb)" } else { "json_each($1)" };
        let insertion = format!("INSERT INTO \"{table}\" SELECT {values} FROM {rows}");
        self.connection.batch_execute(&format!("DELETE FROM \"{table}\""))?;
        let (mut lines, mut chunk) = (lines.peekable(), String::new());
        while let Some(line) = lines.next() {
            chunk.push(if chunk.is_empty() { '[' } else { ',' });
            chunk += &line?;
            if chunk.len() > BYTES_AT_A_TIME || lines.peek().is_none() {
                let all = std::mem::take(&mut chunk) + "]";
                diesel::sql_query(&insertion).bind::<Text, _>(all).execute(self.connection)?;
            }
        }
        let found = self.dump_table(table, |_| Ok(()))?;
        if (&found.columns, found.rows, &found.checksum) != (&summary.columns, summary.rows, &summary.checksum) {
            return Err(Error::invalid("its rows do not match their checksum"));
        }
        summary.last_id.map_or(Ok(()), |last| self.skip_ids_through(table, last))
    }

    /// For a transaction that waits for files, which would otherwise be taken for that of a frozen process.
    pub fn take_its_time(&mut self) -> Result<()> {
        if let AnyConnection::Postgres(connection) = &mut *self.connection {
            connection
                .batch_execute("SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL statement_timeout = 0")?;
        }
        Ok(())
    }

    /// None for a table that numbers no rows, or has not yet.
    pub(super) fn last_id(&mut self, table: &str) -> Result<Option<i64>> {
        let query = match self.connection {
            AnyConnection::Postgres(_) => {
                format!("pg_sequence_last_value(pg_get_serial_sequence('{table}', 'id')::regclass)")
            }
            AnyConnection::Sqlite(_) => format!("(SELECT max(seq) FROM sqlite_sequence WHERE name = '{table}')"),
        };
        Ok(diesel::select(diesel::dsl::sql::<Nullable<BigInt>>(&query)).get_result(self.connection)?)
    }

    /// Makes every later ID larger than this one.
    pub(super) fn skip_ids_through(&mut self, table: &str, last: i64) -> Result<()> {
        let script = match self.connection {
            AnyConnection::Postgres(_) => format!("SELECT setval(own, greatest({last}, nextval(own))) FROM pg_get_serial_sequence('{table}', 'id') own"),
            AnyConnection::Sqlite(_) => format!(
                "INSERT INTO sqlite_sequence SELECT '{table}', 0 WHERE NOT EXISTS (SELECT 1 FROM sqlite_sequence WHERE name = '{table}');
                 UPDATE sqlite_sequence SET seq = max(seq, {last}) WHERE name = '{table}'"
            ),
        };
        Ok(self.connection.batch_execute(&script)?)
    }

    fn columns_of(&mut self, table: &str) -> Result<Vec<TableColumn>> {
        let query = match self.connection {
            AnyConnection::Postgres(_) => {
                "SELECT column_name::text AS name, data_type::text AS kind FROM information_schema.columns
                 WHERE table_schema = current_schema() AND table_name = $1 ORDER BY ordinal_position"
            }
            AnyConnection::Sqlite(_) => "SELECT name, lower(type) AS kind FROM pragma_table_info($1) ORDER BY cid",
        };
        let columns: Vec<TableColumn> = diesel::sql_query(query).bind::<Text, _>(table).load(self.connection)?;
        (!columns.is_empty()).then_some(columns).ok_or_else(|| Error::invalid("the repository has no such table"))
    }
}

fn canonical(line: &str, columns: &[TableColumn]) -> Result<String> {
    let mut values: Vec<Value> = serde_json::from_str(line)?;
    for (value, column) in values.iter_mut().zip(columns) {
        match &*value {
            Value::Number(flag) if column.kind == "boolean" => *value = (flag.as_i64() != Some(0)).into(),
            Value::String(time) if column.kind.starts_with("timestamp") => {
                let time =
                    NaiveDateTime::parse_from_str(&time.replace('T', " "), TIME_FORMAT).map_err(Error::internal)?;
                *value = time.format(TIME_FORMAT).to_string().into();
            }
            _ => {}
        }
    }
    Ok(serde_json::to_string(&values)?)
}
