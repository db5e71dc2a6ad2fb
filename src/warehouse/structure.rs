//! A table's DDL, for an archive, and a table made anew from an archive's columns.

use std::sync::LazyLock;

use regex::Regex;

use super::connection::{Connection, TableColumn};
use super::dialect::{Dialect, WIDE_DECIMAL, quote, quote_table};
use crate::model::error::Error;
use crate::model::error::Result;
use crate::model::param::Param;
use crate::model::table::TableName;

const POSTGRES_DDL: &str = r"select case typtype
        when 'e' then 'create type ' || oid::regtype || ' as enum (' || (select string_agg(quote_literal(enumlabel), ', ' order by enumsortorder) from pg_enum where enumtypid = y.oid) || ')'
        else 'create domain ' || oid::regtype || ' as ' || format_type(typbasetype, typtypmod) end
    from pg_type y where typtype in ('e', 'd') and exists (select from pg_attribute where attrelid = to_regclass($1::text) and atttypid in (y.oid, y.typarray))
    union all select 'create table ' || t::text || E' (\n  ' || concat_ws(E',\n  ',
      (select string_agg(quote_ident(attname) || ' ' || format_type(atttypid, atttypmod) || case when attnotnull then ' not null' else '' end, E',\n  ' order by attnum)
       from pg_attribute where attrelid = t and attnum > 0 and not attisdropped),
      (select string_agg(pg_get_constraintdef(oid), E',\n  ' order by conname) from pg_constraint where conrelid = t and contype <> 'n')) || E'\n)'
    from to_regclass($1::text) as t
    union all select pg_get_indexdef(indexrelid) from pg_index
    where indrelid = to_regclass($1::text) and not exists (select from pg_constraint where conindid = indexrelid)";

/// A bag may come from anywhere, so what it calls a type is used only if it can be nothing else.
static TYPE_NAME: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"^[a-z0-9_ ]*(\(\d+(, ?-?\d+)?\))?[a-z ]*(\[\])*$").ok());

const CONSTRAINT_WORDS: [&str; 11] =
    ["references", "primary", "unique", "check", "default", "collate", "constraint", "generated", "as", "not", "null"];

/// Holds and purges go by a table's name, so they refuse one whose rows also go by another.
pub fn ensure_plain(warehouse: &mut dyn Connection, table: &TableName) -> Result<()> {
    let flaw = match warehouse.dialect() {
        Dialect::Sqlite => warehouse.value("select 'a view; name its table' from sqlite_schema where type = 'view' and lower(name) = $1", &[Param::text(table.bare())]),
        Dialect::Postgres => warehouse.value(
            "select case when relkind in ('v', 'm') then 'a view; name its table' when relispartition then 'a partition; name its parent'
                when relkind = 'r' and exists (select from pg_inherits where c.oid in (inhparent, inhrelid)) then 'part of an inheritance, which is not supported' end
             from pg_class c where c.oid = to_regclass($1::text)", &[Param::text(quote_table(table))]),
    };
    flaw?.map_or(Ok(()), |flaw| Err(Error::invalid(format!("{table} is {flaw}"))))
}

/// With its constraints and indexes.
pub fn ddl(warehouse: &mut dyn Connection, table: &TableName) -> Result<String> {
    let statements = match warehouse.dialect() {
        Dialect::Postgres => warehouse.rows(POSTGRES_DDL, &[Param::text(quote_table(table))]),
        Dialect::Sqlite => warehouse.rows(
            "select sql from sqlite_schema where lower(tbl_name) = $1 and type <> 'trigger' order by type desc, name",
            &[Param::text(table.bare())],
        ),
    };
    Ok(statements?.into_iter().flatten().flatten().map(|statement| statement + ";\n").collect())
}

/// With the columns' own types in a warehouse of the same kind, and otherwise with types that lose nothing.
pub fn create(
    warehouse: &mut dyn Connection,
    table: &TableName,
    origin: Dialect,
    columns: &[TableColumn],
) -> Result<()> {
    let mut parts = Vec::new();
    for column in columns {
        parts.push(format!("{} {}", quote(&column.name), type_for(warehouse, origin, column)?));
    }
    warehouse
        .run(&format!("create table {} ({})", quote_table(table), parts.join(", ")))
        .map(drop)
        .map_err(|error| error.within(format!("cannot create {table}")))
}

fn type_for(warehouse: &mut dyn Connection, origin: Dialect, column: &TableColumn) -> Result<String> {
    let (dialect, declared) = (warehouse.dialect(), &column.declared);
    let is_own = dialect == origin
        && TYPE_NAME.as_ref().is_some_and(|name| name.is_match(declared))
        && !declared.split([' ', '(', ')']).any(|word| CONSTRAINT_WORDS.contains(&word));
    if is_own
        && (dialect == Dialect::Sqlite
            || warehouse.value("select to_regtype($1::text)::text", &[Param::text(declared)])?.is_some())
    {
        return Ok(declared.clone());
    }
    Ok(match (dialect, column.kind) {
        (_, Some(kind)) => dialect.declare(kind),
        (Dialect::Postgres, _) if column.is_decimal() => "numeric".into(),
        (Dialect::Sqlite, _) if column.is_decimal() => WIDE_DECIMAL.into(),
        (Dialect::Postgres, _) if column.is_binary() => "bytea".into(),
        (Dialect::Sqlite, _) if column.is_binary() => "blob".into(),
        _ => "text".into(),
    })
}
