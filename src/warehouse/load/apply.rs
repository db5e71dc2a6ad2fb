//! Writes the rows in the way that the mode asks for.

use std::sync::Arc;

use arrow::array::{Int64Array, RecordBatch};

use super::shape::{Shape, find};
use super::stage::{self, Reject};
use super::undo::{self, Action};
use super::{dimension, fact, lookups};
use crate::model::column::ColumnType;
use crate::model::definition::load::{Mode, OnDuplicate};
use crate::model::error::{Error, Result};
use crate::model::order::Order;
use crate::model::param::Param;
use crate::model::report::Changes;
use crate::model::wording::count;
use crate::warehouse::connection::{Batches, Connection, TableColumn};
use crate::warehouse::dialect::{Dialect, quote, quote_table};
use crate::warehouse::expiry::{self, Age};

/// A `where` with its parameters bound.
pub type Slice = (String, Vec<Param>);

pub struct Loader<'a> {
    pub warehouse: &'a mut dyn Connection,
    pub shape: &'a Shape<'a>,
    pub order: &'a Order,
    pub slice: Option<Slice>,
    pub changes: Changes,
}

impl Loader<'_> {
    /// Takes every batch. Rows that can only be added are then in the table, and the others in the stage.
    pub fn receive(&mut self, batches: &mut Batches<'_>) -> Result<()> {
        if self.shape.target.mode == Mode::Replace {
            self.clear()?;
        }
        let Some(columns) = self.direct_columns() else {
            return stage::fill(self.warehouse, &self.shape.incoming, batches).map(drop);
        };
        let batch_id = self.order.batch_id.0;
        let stamp = |batch: RecordBatch| {
            let stamps = Arc::new(Int64Array::from_value(batch_id, batch.num_rows()));
            let arrays = batch.columns().iter().cloned().chain([stamps as _]);
            Ok(RecordBatch::try_from_iter(columns.iter().map(|column| &column.name).zip(arrays))?)
        };
        self.changes.inserted =
            self.warehouse.write_in_bulk(&self.shape.table, &columns, &mut || batches()?.map(stamp).transpose())?;
        Ok(())
    }

    /// Gives the staged rows their surrogate keys, and rejects those that cannot have them or lack their own key.
    pub fn resolve(&mut self, reject: &mut Reject<'_>) -> Result<()> {
        let is_purged = self.is_purged()?;
        let Self { warehouse, shape, order, changes, .. } = self;
        let target = shape.target;
        let own_keys: Vec<&str> = shape.keys().into_iter().filter(|key| find(&shape.incoming, key).is_some()).collect();
        if let Some(is_purged) = is_purged {
            // A row that is still in the table can be corrected, to whatever date.
            let corrects = target.on_duplicate == Some(OnDuplicate::Update)
                && !own_keys.is_empty()
                && own_keys.len() == target.key.len();
            let is_live = if corrects { fact::is_loaded(shape) } else { "false".to_owned() };
            changes.purged =
                warehouse.run(&format!("delete from {} as s where {is_purged} and not {is_live}", stage::STAGE))?;
        }
        // A fact that is already loaded needs no lookup, so it cannot be rejected for a member that has gone since.
        let skips = target.mode == Mode::Fact && target.on_duplicate.unwrap_or_default() == OnDuplicate::Skip;
        if skips && !own_keys.is_empty() && own_keys.len() == target.key.len() && !shape.joins.is_empty() {
            changes.unchanged += fact::drop_loaded(*warehouse, shape)?;
        }
        let required: Vec<&str> = own_keys.into_iter().chain(target.effective.as_deref()).collect();
        changes.rejected += stage::reject_null_keys(*warehouse, &required, reject)?;
        changes.rejected += lookups::resolve(*warehouse, shape, order.business_date, reject)?;
        Ok(())
    }

    /// Gives what changed, and perhaps a warning.
    pub fn apply(mut self, had_rejects: bool) -> Result<(Changes, Option<String>)> {
        let mut warning = None;
        let (shape, batch_id) = (self.shape, self.order.batch_id);
        match shape.target.mode {
            _ if self.direct_columns().is_some() => {}
            Mode::Dimension => {
                warning = dimension::apply(
                    self.warehouse,
                    shape,
                    batch_id,
                    self.order.business_date,
                    had_rejects,
                    &mut self.changes,
                )?
            }
            Mode::Fact if !shape.target.key.is_empty() => {
                fact::apply(self.warehouse, shape, batch_id, &mut self.changes)?
            }
            Mode::Fact | Mode::Append | Mode::Replace => {
                self.changes.inserted = stage::insert_into(self.warehouse, &shape.table, &shape.stored, batch_id)?
            }
        }
        self.check_slice()?;
        if self.warehouse.dialect() == Dialect::Postgres
            && shape.target.mode == Mode::Dimension
            && self.changes.written() > 0
        {
            // The facts that follow at once are planned with these statistics.
            self.warehouse.run(&format!("analyze {}", quote_table(&shape.table)))?;
        }
        Ok((self.changes, warning))
    }

    /// The condition for a row of a date that has been purged.
    fn is_purged(&self) -> Result<Option<String>> {
        let Some(horizon) = &self.shape.horizon else { return Ok(None) };
        let column = expiry::date_column(&self.shape.table, &self.shape.existing, &horizon.date_column)?;
        Ok(Some(Age::by(self.warehouse.dialect(), column, horizon.before, self.order.zone()?)?.is_old))
    }

    /// The columns to write, with the batch ID last, if no stage is needed.
    fn direct_columns(&self) -> Option<Vec<TableColumn>> {
        let Shape { target, incoming, existing, .. } = self.shape;
        let stamp = TableColumn { kind: Some(ColumnType::Int), ..find(existing, "batch_id")?.clone() };
        let columns: Vec<TableColumn> = incoming.iter().cloned().chain([stamp]).collect();
        let direct = |column: &TableColumn| {
            column.kind.is_some_and(|kind| self.warehouse.dialect().takes_directly(&column.declared, kind))
        };
        (self.shape.horizon.is_none()
            && target.key.is_empty()
            && target.lookups.is_empty()
            && columns.iter().all(direct))
        .then_some(columns)
    }

    /// `DELETE`, because `TRUNCATE` would show readers with an older snapshot an empty table.
    fn clear(&mut self) -> Result<()> {
        let (mut condition, params) = self.slice.clone().unwrap_or(("true".into(), Vec::new()));
        // What a purge has had to leave would not be loaded again, and is in no archive yet.
        if let Some(is_purged) = self.is_purged()? {
            condition = format!("({condition}\n) and {is_purged} is not true");
        }
        let alias = quote(self.shape.table.bare());
        let explain = |error: Error| if self.slice.is_some() { error.within("`where`") } else { error };
        undo::save(self.warehouse, self.shape, self.order.batch_id, Action::Deleted, &alias, (&condition, &params))
            .map_err(explain)?;
        let delete = format!("delete from {} where {condition}", quote_table(&self.shape.table));
        self.changes.deleted = self.warehouse.execute(&delete, &params).map_err(explain)?;
        Ok(())
    }

    /// A row outside the slice would be added again by every run.
    fn check_slice(&mut self) -> Result<()> {
        let Some((condition, params)) = &self.slice else { return Ok(()) };
        let inside = self
            .warehouse
            .number(&format!("select count(*) from {} where {condition}", quote_table(&self.shape.table)), params)?;
        match self.changes.inserted - inside.unwrap_or(0) {
            ..=0 => Ok(()),
            outside => Err(Error::invalid(format!(
                "the load has {} outside the slice that `where` replaces; filter them out in the query",
                count(outside, "row")
            ))
            .quoting_nothing()),
        }
    }
}
