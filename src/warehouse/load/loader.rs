//! One table's load in progress: what it has done so far, and the steps that its modes share.

use super::aside::Aside;
use super::shape::Shape;
use super::stage::{self, DELETED, STAGE, SUSPECT, list};
use super::undo::{self, Action};
use crate::model::error::{Error, Result};
use crate::model::order::Order;
use crate::model::param::Param;
use crate::model::report::Changes;
use crate::model::table::TableName;
use crate::model::wording::count;
use crate::warehouse::connection::Connection;
use crate::warehouse::dialect::{quote, quote_table};
use crate::warehouse::expiry::{self, Age};
use crate::warehouse::holds;
use crate::warehouse::writes::{self, Details, Pointer};

const DEFAULT_UNDO_DAYS: u16 = 7;

/// A condition with its parameters bound.
pub type Slice = (String, Vec<Param>);

pub(super) struct Swap {
    /// The condition for the old rows that go.
    pub going: Slice,
    /// None for a partitioned table, since only its rows say which partitions are concerned.
    pub whole: Option<Aside>,
}

pub struct Loader<'a> {
    pub warehouse: &'a mut dyn Connection,
    pub shape: &'a Shape<'a>,
    pub(super) order: &'a Order,
    pub slice: Option<Slice>,
    pub changes: Changes,
    /// For the record of this write.
    pub details: Details,
    /// Whether the rows' places in their source say in which order they came.
    pub is_in_order: bool,
    /// The rows in the stage. None while there is none.
    pub(super) staged: Option<i64>,
    /// How many rows may repeat a key. None where any may.
    pub(super) suspects: Option<usize>,
    /// Where new rows go: the table, or one that is to take its place.
    pub(super) destination: TableName,
    pub(super) swap: Option<Swap>,
    /// Makes again what has been dropped for this load.
    pub(super) rebuilding: Vec<String>,
}

impl<'a> Loader<'a> {
    pub fn new(warehouse: &'a mut dyn Connection, shape: &'a Shape<'a>, order: &'a Order) -> Self {
        let (target, owned) = (shape.target, |names: Vec<&str>| names.into_iter().map(str::to_owned).collect());
        let pointers = shape.joins.iter().map(|join| Pointer {
            column: join.into.clone(),
            dimension: join.table.clone(),
            surrogate: join.surrogate.clone(),
        });
        let identity = match target.mode.keeps_history() {
            true => [target.surrogate()].iter().chain(&target.member).map(ToString::to_string).collect(),
            false => owned(shape.keys()),
        };
        let details = Details {
            own: target.own_columns.clone(),
            identity,
            columns: owned(shape.attributes()),
            pointers: pointers.collect(),
            ..Details::default()
        };
        Self {
            warehouse,
            shape,
            order,
            slice: None,
            changes: Changes::default(),
            details,
            is_in_order: false,
            staged: None,
            suspects: None,
            destination: shape.table.clone(),
            swap: None,
            rebuilding: Vec::new(),
        }
    }

    /// Records the write, and gives what it has changed.
    pub fn record(mut self) -> Result<Changes> {
        let (shape, undo_days) = (self.shape, self.undo_days());
        self.details.changes = self.changes;
        self.details.rests_on.remove(&self.order.batch_id);
        writes::set_backed_out(self.warehouse, &shape.table, &self.details.replaces, Some(self.order.batch_id))?;
        writes::record(
            self.warehouse,
            self.order,
            (&shape.table, &shape.target.mode.to_string()),
            &self.details,
            undo_days,
        )?;
        Ok(self.changes)
    }

    fn undo_days(&self) -> u16 {
        self.shape.target.undo_days.unwrap_or(DEFAULT_UNDO_DAYS)
    }

    /// Keeps the table's rows that meet the condition, in which the table is `alias`. Every overwrite and delete passes
    /// here, so this is where holds stop them.
    pub(super) fn save(&mut self, action: Action, alias: &str, condition: (&str, &[Param])) -> Result<()> {
        let Shape { table, own, .. } = self.shape;
        holds::guard(self.warehouse, (table, alias), condition, action == Action::Deleted)?;
        if self.undo_days() > 0 {
            self.details.saved +=
                undo::save(self.warehouse, (table, own), (self.order.batch_id, action), alias, condition)?;
        }
        Ok(())
    }

    /// Of the table's rows `t`. Gives their number.
    pub(super) fn delete(&mut self, condition: &str) -> Result<i64> {
        self.save(Action::Deleted, "t", (condition, &[]))?;
        let rows = self.warehouse.run(&format!("delete from {} as t where {condition}", self.shape.quoted))?;
        self.changes.deleted += rows;
        Ok(rows)
    }

    /// Adds the staged rows `s` that meet the condition to the table. Gives their number.
    pub(super) fn insert(&mut self, condition: &str) -> Result<i64> {
        let (Shape { stored, own, .. }, quoted) = (self.shape, quote_table(&self.destination));
        let (columns, values) = own.opening(self.order.batch_id, None, false);
        let (stored, overriding) = (list("", stored), self.warehouse.dialect().overriding());
        let rows = self.warehouse.run(&format!("insert into {quoted} ({stored}, {columns}) {overriding} select {stored}, {values} from {STAGE} s where {condition}"))?;
        self.changes.inserted += rows;
        Ok(rows)
    }

    /// A row outside the slice would be added again by every run. The new rows are in these tables.
    pub(super) fn check_slice(&mut self, tables: &[String]) -> Result<()> {
        let Some((condition, params)) = &self.slice else { return Ok(()) };
        let (mut outside, alias) = (self.changes.inserted, quote(self.shape.table.bare()));
        for table in tables {
            let sql = format!(
                "select count(*) from {table} as {alias} where {condition} and {} = {}",
                self.shape.own.batch, self.order.batch_id
            );
            outside -= self.warehouse.number(&sql, params)?.unwrap_or(0);
        }
        let words = format!(
            "the load has {} outside the slice that `where` replaces; filter them out in the query",
            count(outside, "row")
        );
        if outside > 0 { Err(Error::invalid(words).quoting_nothing()) } else { Ok(()) }
    }

    /// Counts rows that have been taken out of the stage.
    pub(super) fn unstage(&mut self, rows: i64) -> i64 {
        self.staged = self.staged.map(|staged| staged - rows);
        rows
    }

    pub(super) fn staged(&self) -> i64 {
        self.staged.unwrap_or(0)
    }

    /// The condition for a staged row that stands for a deletion.
    pub(super) fn is_deletion(&self) -> &'static str {
        if self.shape.target.deleted_when.is_some() { DELETED } else { "false" }
    }

    /// An error that names the source's keys that the stage has more than once, if it does.
    pub(super) fn duplicates(&mut self) -> Result<Option<Error>> {
        let keys: Vec<&str> =
            self.shape.target.key.iter().chain(&self.shape.target.member).map(AsRef::as_ref).collect();
        let suspected = format!("({}) in (select {} from {STAGE} where {SUSPECT})", list("s.", &keys), list("", &keys));
        match self.suspects {
            Some(0) => Ok(None),
            Some(_) => stage::duplicates(self.warehouse, &keys, &suspected),
            None => stage::duplicates(self.warehouse, &keys, "true"),
        }
    }

    /// The condition for a row of a date that has been purged.
    pub(super) fn is_purged(&self) -> Result<Option<String>> {
        let Some(horizon) = &self.shape.horizon else { return Ok(None) };
        let column = expiry::date_column(&self.shape.table, &self.shape.own.columns, &horizon.date_column)?;
        Ok(Some(Age::by(self.warehouse.dialect(), column, horizon.before, self.order.zone()?)?.is_old))
    }
}
