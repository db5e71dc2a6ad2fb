//! Keeps the rows that a load is about to overwrite or delete, and brings them back.
//! The rows that it adds need no copy: they carry its batch ID.

use super::own::Own;
use super::stage::{self, assign, list};
use crate::model::batch_id::BatchId;
use crate::model::error::{Error, Result};
use crate::model::param::Param;
use crate::model::retention::Horizon;
use crate::model::table::TableName;
use crate::warehouse::connection::Connection;
use crate::warehouse::dialect::{Dialect, literal, quote, quote_table};
use crate::warehouse::holds;
use crate::warehouse::writes::{Write, on};

const IMAGES: &str = "backroom_images";

#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Action {
    Updated,
    Deleted,
}

/// Only as they were before this load first touched them. Gives their number.
pub(super) fn save(
    warehouse: &mut dyn Connection,
    (table, own): (&TableName, &Own),
    (batch_id, action): (BatchId, Action),
    alias: &str,
    (condition, params): (&str, &[Param]),
) -> Result<i64> {
    let columns: Vec<&str> = own.columns.iter().map(|column| column.name.as_str()).collect();
    let sql = format!(
        "insert into backroom_undo (target_table, batch_id, action, old_row)
         select {}, {batch_id}, '{action}', {} from {} as {alias} where {condition} and {} is distinct from {batch_id}",
        literal(table.identity()),
        warehouse.dialect().row_as_json(alias, &columns),
        quote_table(table),
        own.writer(&format!("{alias}.")),
    );
    warehouse.execute(&sql, params)
}

/// Leaves the table as it was before this write, which must be the last to have touched its rows.
pub fn reverse(
    warehouse: &mut dyn Connection,
    Write { table, batch_id, details, .. }: &Write,
    most_added: i64,
) -> Result<()> {
    let own = Own::new(warehouse.dialect(), &details.own, warehouse.columns_of_existing(table)?);
    let (quoted, added) = (quote_table(table), format!("t.{} = {batch_id}", own.batch));
    if warehouse.dialect() == Dialect::Postgres {
        warehouse.run(&format!("lock table {quoted} in share row exclusive mode"))?;
    }
    holds::guard(warehouse, (table, "t"), (&added, &[]), true)?;
    ensure_only_its_own(warehouse.run(&format!("delete from {quoted} as t where {added}"))?, most_added)?;
    if details.saved == 0 {
        return Ok(());
    }
    let mut found = 0;
    for action in [Action::Updated, Action::Deleted] {
        let kept = format!("{} and batch_id = {batch_id} and action = '{action}'", on(table));
        let Some(columns) = columns_kept(warehouse, (table, &own), &kept)? else { continue };
        found += read_back(warehouse, table, &columns, &kept)?;
        if action == Action::Deleted {
            let (all, overriding) = (list("", &columns), warehouse.dialect().overriding());
            warehouse.run(&format!("insert into {quoted} ({all}) {overriding} select {all} from {IMAGES}"))?;
            continue;
        }
        let identity: Vec<&str> = details.identity.iter().map(String::as_str).collect();
        let is_set = |name: &&str| {
            !identity.contains(name)
                && (details.columns.iter().any(|set| set == name) || own.names.names().any(|set| set == *name))
        };
        let set = assign(&columns.iter().map(String::as_str).filter(is_set).collect::<Vec<_>>());
        stage::prepare_for_joins(warehouse, IMAGES, &identity)?;
        let same = stage::same_or_null(warehouse, IMAGES, &identity)?;
        holds::guard(
            warehouse,
            (table, "t"),
            (&format!("exists (select 1 from {IMAGES} s where {same})"), &[]),
            false,
        )?;
        warehouse
            .run(&format!("update {quoted} as t set {} from {IMAGES} s where {same}", set.trim_end_matches(", ")))?;
    }
    if found != details.saved {
        return Err(Error::conflict(format!(
            "backroom_undo has {found} of the {} rows that batch {batch_id} overwrote in {table}",
            details.saved
        )));
    }
    warehouse.run(&format!("delete from backroom_undo where {} and batch_id = {batch_id}", on(table))).map(drop)
}

/// Another tool may have left the same number in an adopted table.
pub fn ensure_only_its_own(found: i64, added: i64) -> Result<()> {
    if found <= added {
        return Ok(());
    }
    Err(Error::conflict(format!(
        "{found} rows have the batch ID of a load that has added fewer, so nothing was changed; give the others another one"
    )))
}

/// Those that the table had then and still has, and that can be set. None if no row was kept.
fn columns_kept(
    warehouse: &mut dyn Connection,
    (table, own): (&TableName, &Own),
    kept: &str,
) -> Result<Option<Vec<String>>> {
    let Some(first) = warehouse.value(&format!("select old_row from backroom_undo where {kept} limit 1"), &[])? else {
        return Ok(None);
    };
    let computed = match warehouse.dialect() {
        Dialect::Postgres => {
            let sql =
                "select attname::text from pg_attribute where attrelid = to_regclass($1::text) and attgenerated <> ''";
            warehouse.rows(sql, &[Param::text(quote_table(table))])?.concat()
        }
        Dialect::Sqlite => Vec::new(),
    };
    let then: std::collections::BTreeMap<String, serde::de::IgnoredAny> = serde_json::from_str(&first)?;
    Ok(Some(then.into_keys().filter(|name| own.has(name) && !computed.contains(&Some(name.clone()))).collect()))
}

fn read_back(warehouse: &mut dyn Connection, table: &TableName, columns: &[String], kept: &str) -> Result<i64> {
    let (dialect, rows) = (warehouse.dialect(), format!("(select old_row from backroom_undo where {kept}) as kept"));
    let query = match dialect {
        Dialect::Postgres => format!(
            "select {} from {rows}, jsonb_populate_record(cast(null as {}), cast(old_row as jsonb)) as s",
            list("s.", columns),
            quote_table(table)
        ),
        Dialect::Sqlite => {
            let values: Vec<String> =
                columns.iter().map(|name| format!("{} as {}", value_kept(dialect, name), quote(name))).collect();
            format!("select {} from {rows}", values.join(", "))
        }
    };
    stage::scratch(warehouse, IMAGES, &query)
}

/// On PostgreSQL, as text.
fn value_kept(dialect: Dialect, column: &str) -> String {
    match dialect {
        Dialect::Postgres => format!("(cast(old_row as jsonb) ->> {})", literal(column)),
        Dialect::Sqlite => format!("backroom_unquote(old_row ->> {})", literal(&format!("$.\"{column}\""))),
    }
}

/// The loads that have kept rows of dates that are being purged. A version that was current is not past its date.
pub fn keepers_of_old_rows(
    warehouse: &mut dyn Connection,
    table: &TableName,
    horizon: &Horizon,
    own: &Own,
) -> Result<Vec<BatchId>> {
    let dialect = warehouse.dialect();
    let mut is_old = format!("substr({}, 1, 10) < '{}'", value_kept(dialect, &horizon.date_column), horizon.before);
    if own.has(&own.names.is_current) {
        is_old += &format!(" and substr({}, 1, 10) < '{}'", value_kept(dialect, &own.names.valid_to), horizon.before);
    }
    warehouse.batch_ids(&format!("select distinct batch_id from backroom_undo where {} and {is_old}", on(table)), &[])
}
