//! One session with the server.

use std::error::Error as _;
use std::pin::pin;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use futures::{SinkExt, TryStreamExt};
use tokio::runtime::{Builder, Runtime};
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{Format, IsNull, ToSql, Type, to_sql_checked};
use tokio_postgres::{Client, Statement};

use super::{copy, limits, tls};
use crate::model::copy_csv::{Visit, push_quoted};
use crate::model::error::{Error, Fault, Result};
use crate::model::param::{Param, ParamType};
use crate::model::secret::Secret;
use crate::model::table::TableName;
use crate::warehouse::connection::{ASIDE, Feed, names_of};
use crate::warehouse::connection::{Batches, Connection, Lock, Row, TableColumn};
use crate::warehouse::dialect::{Dialect, quote_table};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const BLOCK_BYTES: usize = 256 << 10;
/// A server's own settings could round floats, or spell values in a way that another server reads differently.
const EXACT_OUTPUT: &str = "set extra_float_digits = 3; set bytea_output = 'hex'; set intervalstyle = 'iso_8601'";

pub struct Postgres {
    client: Client,
    runtime: Runtime,
}

/// A value sent as text, which the server reads as it would a literal of the parameter's type.
#[derive(Debug)]
struct Literal<'a>(&'a str);

impl Postgres {
    pub fn open(url: &Secret, label: &str, timezone: &str) -> Result<Self> {
        let (mut config, tls) = tls::configure(url.expose())?;
        let timeout = *config.get_connect_timeout().unwrap_or(&CONNECT_TIMEOUT);
        config.application_name(label).connect_timeout(timeout);
        // The connection has a thread of its own, so that it sends one batch while the next is being made.
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().map_err(Error::internal)?;
        let hosts = config.get_hosts().len().max(1) as u32;
        let connected = runtime.block_on(async { tokio::time::timeout(timeout * hosts, config.connect(tls)).await });
        let (client, connection) = connected.map_err(|_| Error::unavailable("the server did not answer in time"))??;
        runtime.spawn(connection);
        let mut session = Self { client, runtime };
        session.execute(
            "select set_config('timezone', $1, false), set_config('datestyle', 'iso', false)",
            &[Param::text(timezone)],
        )?;
        // Lets the server notice a dead runner in the middle of a long statement. Not every server can.
        let _ = session.execute("set client_connection_check_interval = '2s'", &[]);
        Ok(session)
    }

    /// Text is sent with no type, so that it can stand for a number or a date. Where the statement gives the
    /// server nothing to go by, as in `concat($1)`, it is sent as text after all.
    fn prepare(&self, sql: &str, params: &[Param]) -> Result<Statement> {
        let types = |text: Type| params.iter().map(|param| type_of(param).unwrap_or(text.clone())).collect::<Vec<_>>();
        self.runtime.block_on(async {
            let doubtful = params.iter().any(|param| type_of(param).is_none());
            // Outside a transaction there is no savepoint, and no need for one.
            let guarded = doubtful && self.client.batch_execute("savepoint backroom_prepare").await.is_ok();
            let prepared = match self.client.prepare_typed(sql, &types(Type::UNKNOWN)).await {
                Err(error)
                    if matches!(
                        error.code(),
                        Some(&SqlState::INDETERMINATE_DATATYPE | &SqlState::AMBIGUOUS_PARAMETER)
                    ) =>
                {
                    if guarded {
                        self.client.batch_execute("rollback to backroom_prepare").await?;
                    }
                    self.client.prepare_typed(sql, &types(Type::TEXT)).await?
                }
                other => other?,
            };
            if guarded {
                self.client.batch_execute("release backroom_prepare").await?;
            }
            Ok(prepared)
        })
    }
}

impl Connection for Postgres {
    fn dialect(&self) -> Dialect {
        Dialect::Postgres
    }

    fn execute(&mut self, sql: &str, params: &[Param]) -> Result<i64> {
        let statement = self.prepare(sql, params)?;
        Ok(self.runtime.block_on(self.client.execute_raw(&statement, literals(params)))? as i64)
    }

    fn each_row(&mut self, sql: &str, params: &[Param], visit: &mut dyn FnMut(Row) -> Result<()>) -> Result<()> {
        let statement = self.prepare(sql, params)?;
        self.runtime.block_on(async {
            let mut rows = pin!(self.client.query_raw(&statement, literals(params)).await?);
            while let Some(row) = rows.try_next().await? {
                let text = |index: usize| match *row.columns()[index].type_() {
                    Type::INT8 => Ok(row.try_get::<_, Option<i64>>(index)?.map(|number| number.to_string())),
                    Type::INT4 => Ok(row.try_get::<_, Option<i32>>(index)?.map(|number| number.to_string())),
                    _ => row.try_get(index),
                };
                visit((0..row.len()).map(text).collect::<Result<_, _>>()?)?;
            }
            Ok(())
        })
    }

    fn result_columns(&mut self, sql: &str, params: &[Param]) -> Result<Vec<TableColumn>> {
        let column = |own: &tokio_postgres::Column| {
            // A size is the precision and the scale in one number, and 4 more.
            let declared = match (own.type_(), own.type_modifier() - 4) {
                (&Type::NUMERIC, size @ 0..) => format!("numeric({},{})", size >> 16, size & 0xffff),
                (&Type::INT2 | &Type::INT4 | &Type::INT8, _) => "bigint".to_owned(),
                (&Type::FLOAT4 | &Type::FLOAT8, _) => "double precision".to_owned(),
                (other, _) => other.name().to_owned(),
            };
            TableColumn::declared_as(Dialect::Postgres, own.name(), &declared)
        };
        Ok(self.prepare(sql, params)?.columns().iter().map(column).collect())
    }

    fn unload(&mut self, sql: &str, params: &[Param], visit: &mut Visit<'_>) -> Result<()> {
        let (statement, mut record) = (self.prepare(sql, params)?, Vec::new());
        self.runtime.block_on(async {
            let mut rows = pin!(self.client.query_raw(&statement, literals(params)).await?);
            while let Some(row) = rows.try_next().await? {
                record.clear();
                for index in 0..row.len() {
                    row.try_get::<_, Option<&str>>(index)?
                        .into_iter()
                        .for_each(|text| push_quoted(&mut record, text.as_bytes()));
                    record.push(if index + 1 == row.len() { b'\n' } else { b',' });
                }
                visit(&record)?;
            }
            Ok(())
        })
    }

    fn columns(&mut self, table: &TableName) -> Result<Vec<TableColumn>> {
        let sql = "select a.attname::text,
                case when t.typtype = 'd' then format_type(t.typbasetype, t.typtypmod) else format_type(a.atttypid, a.atttypmod) end,
                exists (select from pg_index i where i.indrelid = a.attrelid and i.indisprimary and a.attnum = any (i.indkey))
            from pg_attribute a join pg_type t on t.oid = a.atttypid
            where a.attrelid = to_regclass($1) and a.attnum > 0 and not a.attisdropped order by a.attnum";
        let rows = self.runtime.block_on(self.client.query(sql, &[&quote_table(table)]))?;
        let column = |row: &tokio_postgres::Row| {
            let declared: String = row.try_get(1)?;
            Ok(TableColumn {
                name: row.try_get(0)?,
                kind: Dialect::Postgres.kind_of(&declared),
                declared,
                primary: row.try_get(2)?,
            })
        };
        rows.iter().map(column).collect()
    }

    fn write_in_bulk(&mut self, table: &TableName, columns: &[TableColumn], batches: &mut Batches<'_>) -> Result<i64> {
        // Frozen rows are there for every snapshot, so no reader finds a table empty that has been swapped in.
        let freeze = table.bare().starts_with(ASIDE);
        let sql =
            format!("copy {} ({}) from stdin (format binary, freeze {freeze})", quote_table(table), names_of(columns));
        let mut sink = Box::pin(self.runtime.block_on(self.client.copy_in::<_, Bytes>(&sql))?);
        self.runtime.block_on(sink.send(copy::HEADER.into()))?;
        while let Some(batch) = batches()? {
            columns.iter().zip(batch.columns()).try_for_each(|(column, values)| limits::check(column, values))?;
            self.runtime.block_on(sink.send(copy::encode(&batch)))?;
        }
        self.runtime.block_on(sink.send(copy::TRAILER.into()))?;
        Ok(self.runtime.block_on(sink.as_mut().finish())? as i64)
    }

    /// The server sends each row as a message of its own.
    fn export(&mut self, sql: &str, visit: &mut Visit<'_>) -> Result<()> {
        self.runtime.block_on(async {
            self.client.batch_execute(EXACT_OUTPUT).await?;
            let mut rows = pin!(self.client.copy_out(&format!("copy ({sql}) to stdout (format csv)")).await?);
            while let Some(row) = rows.try_next().await? {
                visit(&row)?;
            }
            Ok(())
        })
    }

    fn import(&mut self, table: &TableName, _: Dialect, columns: &[TableColumn], feed: &mut Feed<'_>) -> Result<i64> {
        self.runtime.block_on(self.client.batch_execute(EXACT_OUTPUT))?;
        let sql = format!("copy {} ({}) from stdin (format csv)", quote_table(table), names_of(columns));
        let (mut sink, mut block) =
            (Box::pin(self.runtime.block_on(self.client.copy_in::<_, Bytes>(&sql))?), BytesMut::new());
        feed(&mut |record| {
            block.extend_from_slice(record);
            if block.len() < BLOCK_BYTES {
                Ok(())
            } else {
                Ok(self.runtime.block_on(sink.send(block.split().freeze()))?)
            }
        })?;
        self.runtime.block_on(sink.send(block.freeze()))?;
        Ok(self.runtime.block_on(sink.as_mut().finish())? as i64)
    }

    /// Advisory locks, since a table that is about to be created has nothing to lock yet.
    fn begin(&mut self, locks: &[(&str, Lock)]) -> Result<()> {
        // Each statement must see what the holder of the lock before us committed.
        self.execute("begin isolation level read committed", &[])?;
        for (name, lock) in locks {
            let function = if *lock == Lock::Shared { "pg_advisory_xact_lock_shared" } else { "pg_advisory_xact_lock" };
            let sql =
                format!("select {function}(hashtextextended('backroom ' || current_schema() || ' ' || $1::text, 0))");
            self.runtime.block_on(self.client.execute(&sql, &[name]))?;
        }
        Ok(())
    }

    fn end_sessions(&mut self, label: &str) -> Result<()> {
        let sql = "select pg_terminate_backend(pid) from pg_stat_activity where application_name = $1 and pid <> pg_backend_pid()";
        self.execute(sql, &[Param::text(label)]).map(drop)
    }
}

/// The type that the value would have as a literal.
fn type_of(param: &Param) -> Option<Type> {
    Some(match param.kind {
        ParamType::Text => return None,
        ParamType::Int if param.value.parse::<i32>().is_ok() => Type::INT4,
        ParamType::Int => Type::INT8,
        ParamType::Decimal => Type::NUMERIC,
        ParamType::Bool => Type::BOOL,
        ParamType::Date => Type::DATE,
        ParamType::Timestamp => Type::TIMESTAMP,
    })
}

fn literals(params: &[Param]) -> Vec<Literal<'_>> {
    params.iter().map(|param| Literal(&param.value)).collect()
}

impl ToSql for Literal<'_> {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, Box<dyn std::error::Error + Sync + Send>> {
        out.extend_from_slice(self.0.as_bytes());
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        let Some(refusal) = error.as_db_error() else {
            return Self::unavailable(
                error.source().map_or_else(|| error.to_string(), |cause| format!("{error}: {cause}")),
            );
        };
        let column =
            refusal.where_().filter(|place| place.starts_with("COPY")).and_then(|place| place.split_once(", column "));
        let column = column.map(|(_, column)| format!("in the column {column}"));
        let more = [refusal.detail(), refusal.hint(), column.as_deref()];
        Self::new(
            if *refusal.code() == SqlState::LOCK_NOT_AVAILABLE { Fault::Unavailable } else { Fault::Invalid },
            more.into_iter()
                .flatten()
                .fold(refusal.message().to_owned(), |message, more| format!("{message} ({more})")),
        )
    }
}
