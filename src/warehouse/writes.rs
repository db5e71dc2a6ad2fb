//! What each commit has done to each table. Loads and back-outs learn from it what has gone before.
//!
//! `sequence` orders any two commits that share a table, since they cannot overlap. Batch IDs do not.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{Days, NaiveDate, Utc};
use serde::{Deserialize, Serialize};

use super::connection::{Connection, Row};
use super::dialect::{Dialect, id_list, literal};
use crate::model::batch_id::BatchId;
use crate::model::definition::target::{Mode, OwnColumns, TableTarget};
use crate::model::error::{Error, Result};
use crate::model::order::Order;
use crate::model::param::{Param, ParamType, parse_date};
use crate::model::report::Changes;
use crate::model::table::TableName;

/// The `mode` of the members that a lookup has added.
pub const INFER: &str = "infer";
pub const IS_LIVE: &str = "backed_out_by is null";
const EXPIRED: &str = "the rows that it overwrote were kept only for its `undo_days`";

#[derive(Clone, Debug)]
pub struct Write {
    pub sequence: i64,
    pub batch_id: BatchId,
    pub table: TableName,
    /// A load's, or else the kind of work.
    pub mode: String,
    pub job: String,
    pub business_date: NaiveDate,
    /// Why it can no longer be undone.
    pub lost: Option<String>,
    pub details: Details,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Details {
    pub changes: Changes,
    pub own: OwnColumns,
    /// The columns that tell the table's rows apart.
    pub identity: Vec<String>,
    /// The others that it sets, besides its own.
    pub columns: Vec<String>,
    /// Those that some members have yet to be given, each with the sequence at which it came.
    pub new_columns: BTreeMap<String, i64>,
    /// Whether it has changed a dimension's attributes in place.
    pub overwrote: bool,
    /// The lowest surrogate key that it has inferred.
    pub first_key: Option<i64>,
    pub pointers: BTreeSet<Pointer>,
    /// The loads whose rows it has found there, and kept or changed.
    pub rests_on: BTreeSet<BatchId>,
    pub replaces: Vec<BatchId>,
    pub resubmits: Option<BatchId>,
    /// Hashes of `where`, and of its parameters.
    pub slice: Option<(String, String)>,
    pub terms: Terms,
    pub aggregate: Option<Box<TableTarget>>,
    /// How many rows an aggregate's facts had.
    pub facts: i64,
    /// How many rows it has put into `backroom_undo`.
    pub saved: i64,
}

/// What makes two loads the same.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Terms {
    /// A hash. Empty for a load that has taken nothing.
    pub definition: String,
    /// A hash of the parameters that its query uses.
    pub parameters: String,
    /// A hash of each parameter.
    pub values: BTreeMap<String, String>,
    /// Those that tell the loads of one business date apart.
    pub parts: BTreeSet<String>,
    pub scheduled_at: Option<String>,
}

/// A column that a lookup fills.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Pointer {
    pub column: String,
    pub dimension: TableName,
    pub surrogate: String,
}

impl Write {
    pub fn load_mode(&self) -> Option<Mode> {
        self.mode.parse().ok()
    }

    pub fn is_a_load(&self) -> bool {
        self.mode == INFER || self.load_mode().is_some()
    }

    pub fn changed_rows(&self) -> bool {
        !self.is_a_load() || self.details.changes.inserted > 0 || self.details.changes.alters()
    }

    fn read(row: Row) -> Result<Self> {
        let damaged = || Error::conflict("a row of backroom_writes is damaged");
        let Ok([Some(sequence), Some(id), Some(table), Some(mode), Some(job), Some(date), lost, Some(details)]) =
            <[_; 8]>::try_from(row)
        else {
            return Err(damaged());
        };
        Ok(Self {
            sequence: sequence.parse().map_err(|_| damaged())?,
            batch_id: id.parse()?,
            table: table.into(),
            business_date: parse_date(&date)?,
            details: serde_json::from_str(&details).map_err(|_| damaged())?,
            mode,
            job,
            lost,
        })
    }
}

pub fn on(table: &TableName) -> String {
    format!("target_table = {}", literal(table.identity()))
}

/// Oldest first.
pub fn matching(warehouse: &mut dyn Connection, condition: &str) -> Result<Vec<Write>> {
    select(warehouse, &format!("{condition} order by sequence"))
}

/// The last that has not been backed out.
pub fn latest(warehouse: &mut dyn Connection, table: &TableName, condition: &str) -> Result<Option<Write>> {
    Ok(select(warehouse, &format!("{} and {IS_LIVE} and {condition} order by sequence desc limit 1", on(table)))?.pop())
}

fn select(warehouse: &mut dyn Connection, rest: &str) -> Result<Vec<Write>> {
    let sql = format!(
        "select sequence, batch_id, target_table, mode, job, cast(business_date as text),
            coalesce(lost, case when undo_until < {} then {} end), details from backroom_writes where {rest}",
        in_days(0),
        literal(EXPIRED)
    );
    warehouse.rows(&sql, &[])?.into_iter().map(Write::read).collect()
}

pub fn next_sequence(warehouse: &mut dyn Connection) -> Result<i64> {
    Ok(warehouse.number("select max(sequence) from backroom_writes", &[])?.unwrap_or(0) + 1)
}

/// The rows that it has overwritten are kept for `undo_days`.
pub fn record(
    warehouse: &mut dyn Connection,
    order: &Order,
    (table, mode): (&TableName, &str),
    details: &Details,
    undo_days: u16,
) -> Result<()> {
    let Details { changes, saved, first_key, .. } = details;
    let until = if *saved > 0 { in_days(undo_days) } else { "null".to_owned() };
    let lost = if undo_days == 0 && changes.alters() { literal(EXPIRED) } else { "null".to_owned() };
    let Changes { inserted, updated, closed, deleted, .. } = changes;
    let sql = format!(
        "insert into backroom_writes (sequence, batch_id, undo_until, lost, first_key, rows_inserted, rows_updated, rows_closed, rows_deleted,
            target_table, mode, job, details, business_date)
         values ({}, {}, {until}, {lost}, {}, {inserted}, {updated}, {closed}, {deleted}, $1, $2, $3, $4, $5)",
        next_sequence(warehouse)?,
        order.batch_id,
        first_key.map_or("null".to_owned(), |key| key.to_string()),
    );
    let texts = [table.identity(), mode, &order.job, &serde_json::to_string(details)?].map(Param::text);
    warehouse.execute(&sql, &[&texts[..], &[Param::new(ParamType::Date, order.business_date)]].concat()).map(drop)
}

/// For work other than a load, of which only the table is known.
pub fn note(warehouse: &mut dyn Connection, order: &Order, table: &TableName, kind: &str) -> Result<()> {
    record(warehouse, order, (table, kind), &Details::default(), 0)
}

/// With no `by`, they count again.
pub fn set_backed_out(
    warehouse: &mut dyn Connection,
    table: &TableName,
    ids: &[BatchId],
    by: Option<BatchId>,
) -> Result<()> {
    let change = format!("set backed_out_by = {} where batch_id in ({})", id_list(by), id_list(ids.iter().copied()));
    if !ids.is_empty() {
        warehouse.run(&format!("update backroom_writes {change} and {}", on(table)))?;
        warehouse.run(&format!("update backroom_ledger {change}"))?;
    }
    Ok(())
}

/// These loads can no longer be undone, so what was kept for that goes too.
pub fn give_up(
    warehouse: &mut dyn Connection,
    table: &TableName,
    ids: impl IntoIterator<Item = BatchId>,
    why: &str,
) -> Result<()> {
    let own = format!("{} and batch_id in ({})", on(table), id_list(ids));
    warehouse.run(&format!(
        "update backroom_writes set lost = coalesce(lost, {}), undo_until = null where {own}",
        literal(why)
    ))?;
    warehouse.run(&format!("delete from backroom_undo where {own}")).map(drop)
}

/// Those of every table, but for what another transaction is busy with.
pub fn expire(warehouse: &mut dyn Connection) -> Result<()> {
    let unless_busy = if warehouse.dialect() == Dialect::Postgres { "for update skip locked" } else { "" };
    for write in select(warehouse, &format!("undo_until < {} {unless_busy}", in_days(0)))? {
        give_up(warehouse, &write.table, [write.batch_id], EXPIRED)?;
    }
    Ok(())
}

pub fn forget(warehouse: &mut dyn Connection, table: &TableName) -> Result<()> {
    ["backroom_writes", "backroom_inputs", "backroom_undo"]
        .iter()
        .try_for_each(|record| warehouse.run(&format!("delete from {record} where {}", on(table))).map(drop))
}

fn in_days(days: u16) -> String {
    literal(&(Utc::now() + Days::new(days.into())).format("%F %T%.6f+00:00").to_string())
}
