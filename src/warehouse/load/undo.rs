//! Keeps the rows that a load is about to overwrite or delete, which is what backing it out needs.
//! The rows that it adds need no copy: they carry its batch ID.

use chrono::{Days, Utc};

use super::shape::Shape;
use crate::model::batch_id::BatchId;
use crate::model::error::Result;
use crate::model::param::Param;
use crate::warehouse::connection::Connection;
use crate::warehouse::dialect::quote_table;
use crate::warehouse::holds;

const DEFAULT_DAYS: u16 = 7;

#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Action {
    Updated,
    Deleted,
}

/// Saves the table's rows that meet the condition, in which the table is `alias`. Drops the copies that are too old.
/// Every overwrite and delete passes here, so this is where holds stop them.
pub fn save(
    warehouse: &mut dyn Connection,
    shape: &Shape<'_>,
    batch_id: BatchId,
    action: Action,
    alias: &str,
    (condition, params): (&str, &[Param]),
) -> Result<()> {
    holds::guard(warehouse, (&shape.table, alias), (condition, params), matches!(action, Action::Deleted))?;
    let days = shape.target.undo_days.unwrap_or(DEFAULT_DAYS);
    let table = Param::text(shape.table.identity());
    let cutoff = Param::text((Utc::now() - Days::new(days.into())).format("%F %T%.6f+00:00"));
    warehouse.execute(
        "delete from backroom_undo where target_table = $1
         and batch_id in (select batch_id from backroom_ledger where target_table = $1 and committed_at < $2)",
        &[table.clone(), cutoff],
    )?;
    if days == 0 {
        return Ok(());
    }
    let columns: Vec<&str> = shape.existing.iter().map(|column| column.name.as_str()).collect();
    let sql = format!(
        "insert into backroom_undo (target_table, batch_id, action, old_row)
         select cast(${} as text), {batch_id}, '{action}', {} from {} as {alias} where {condition}",
        params.len() + 1,
        warehouse.dialect().row_as_json(alias, &columns),
        quote_table(&shape.table),
    );
    warehouse.execute(&sql, &[params, &[table]].concat()).map(drop)
}
