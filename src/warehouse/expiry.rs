//! Which of a table's rows are past their date, and how far it has been purged.

use chrono::NaiveDate;
use chrono_tz::Tz;

use super::connection::{Connection, TableColumn};
use super::dialect::{Dialect, quote, quote_table};
use crate::model::batch_id::BatchId;
use crate::model::column::ColumnType;
use crate::model::error::{Error, Result};
use crate::model::moment::Moment;
use crate::model::name::hint;
use crate::model::param::{Param, parse_date};
use crate::model::retention::Horizon;
use crate::model::table::TableName;

const PURGED: &str = "backroom_purged";

/// Conditions on a row.
pub struct Age {
    pub is_dated: String,
    pub is_old: String,
}

pub fn date_column<'a>(table: &TableName, columns: &'a [TableColumn], name: &str) -> Result<&'a TableColumn> {
    let found = columns.iter().find(|column| column.name.to_lowercase() == name.trim().to_lowercase());
    found.ok_or_else(|| {
        Error::invalid(format!(
            "{table} has no column `{name}`{}",
            hint(name, columns.iter().map(|column| &column.name))
        ))
    })
}

impl Age {
    /// A day begins at midnight in the project's zone, which is also a PostgreSQL session's.
    pub fn by(dialect: Dialect, column: &TableColumn, before: NaiveDate, zone: Tz) -> Result<Self> {
        let name = quote(&column.name);
        // SQLite would take any number, and text such as 03/04/2025, for less than a date.
        let is_iso =
            format!("{name} glob '[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]*' and julianday({name}) is not null");
        let (is_dated, is_before) = match (dialect, column.kind) {
            (Dialect::Postgres, Some(kind)) if kind.is_temporal() => {
                (format!("{name} is not null"), format!("{name} < {}", dialect.date(before)))
            }
            (Dialect::Sqlite, Some(ColumnType::Timestamptz)) => (
                is_iso,
                format!(
                    "unixepoch(substr({name}, 1, 19) || ltrim(substr({name}, 20), '.0123456789')) < {}",
                    Moment::midnight(before, zone).naive().and_utc().timestamp()
                ),
            ),
            (Dialect::Sqlite, None | Some(ColumnType::Text | ColumnType::Date | ColumnType::Timestamp)) => {
                (is_iso, format!("{name} < {}", dialect.date(before)))
            }
            _ => {
                return Err(Error::invalid(format!(
                    "`date_column` needs a date or a timestamp, but `{}` is {}",
                    column.name, column.declared
                )));
            }
        };
        Ok(Self { is_old: format!("({is_dated} and {is_before})"), is_dated: format!("({is_dated})") })
    }
}

/// The first and the last day of the rows that meet a condition, where SQLite has their times in UTC.
pub fn days_of_instants(
    warehouse: &mut dyn Connection,
    (table, condition): (&TableName, &str),
    column: Option<&str>,
    zone: Tz,
) -> Result<Option<(Option<NaiveDate>, Option<NaiveDate>)>> {
    let is_it = |own: &TableColumn| Some(own.name.as_str()) == column && own.kind == Some(ColumnType::Timestamptz);
    if warehouse.dialect() != Dialect::Sqlite || !warehouse.columns(table)?.iter().any(is_it) {
        return Ok(None);
    }
    let sql = format!(
        "select min(unixepoch({0})), max(unixepoch({0})) from {1} where {condition}",
        quote(column.unwrap_or_default()),
        quote_table(table)
    );
    let ends = warehouse.rows(&sql, &[])?.concat();
    let day = |at: &Option<String>| {
        Some(Moment::from(chrono::DateTime::from_timestamp(at.as_ref()?.parse().ok()?, 0)?).date_in(zone))
    };
    Ok(Some((day(&ends[0]), day(&ends[1]))))
}

pub fn horizon(warehouse: &mut dyn Connection, table: &TableName) -> Result<Option<Horizon>> {
    if !warehouse.has(&PURGED.into())? {
        return Ok(None);
    }
    let latest = warehouse.rows("select date_column, purged_before from backroom_purged where target_table = $1 order by purged_before desc limit 1", &[Param::text(table.identity())])?;
    let Some([Some(date_column), Some(before)]) = latest.first().map(Vec::as_slice) else { return Ok(None) };
    Ok(Some(Horizon { date_column: date_column.clone(), before: parse_date(before)? }))
}

pub fn record_horizon(warehouse: &mut dyn Connection, table: &TableName, horizon: &Horizon, by: BatchId) -> Result<()> {
    warehouse.run("create table if not exists backroom_purged (target_table text not null, date_column text not null, purged_before text not null, batch_id bigint not null)")?;
    let values = [
        Param::text(table.identity()),
        Param::text(&horizon.date_column),
        Param::text(horizon.before),
        Param::int(by.0),
    ];
    warehouse
        .execute(
            "insert into backroom_purged (target_table, date_column, purged_before, batch_id) values ($1, $2, $3, $4)",
            &values,
        )
        .map(drop)
}

/// The partitions whose whole range is before the horizon, and on which no view depends. Their names are quoted.
pub fn expired_partitions(warehouse: &mut dyn Connection, table: &TableName, horizon: &Horizon) -> Result<Vec<String>> {
    if warehouse.dialect() != Dialect::Postgres {
        return Ok(Vec::new());
    }
    let sql = r"select c.oid::regclass::text from pg_inherits i join pg_class c on c.oid = i.inhrelid
        where i.inhparent = to_regclass($1::text) and c.relkind in ('r', 'p')
          and not exists (select from pg_depend d where d.refobjid = c.oid and d.classid = 'pg_rewrite'::regclass)
          and case when pg_get_partkeydef(i.inhparent) = 'RANGE (' || quote_ident($2::text) || ')'
              then substring(pg_get_expr(c.relpartbound, c.oid) from 'TO \(''([^'']*)''\)')::timestamptz <= $3::text::timestamptz end
        order by 1";
    let rows = warehouse.rows(
        sql,
        &[Param::text(quote_table(table)), Param::text(&horizon.date_column), Param::text(horizon.before)],
    )?;
    Ok(rows.into_iter().flatten().flatten().collect())
}
