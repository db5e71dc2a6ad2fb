//! Takes a load's rows in bulk: straight into the table where a row can only be added, and otherwise into the stage.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Int64Array, RecordBatch};
use arrow::compute::kernels::cmp::gt;
use arrow::compute::{and, filter_record_batch, is_not_null, not};

use super::directory::Directory;
use super::loader::Loader;
use super::seen::Seen;
use super::shape::Shape;
use super::stage::{self, DELETED, LINE, STAGE, SUSPECT};
use crate::model::column::ColumnType;
use crate::model::definition::target::Mode;
use crate::model::error::Result;
use crate::warehouse::connection::{Batches, TableColumn, find};
use crate::warehouse::dialect::{Dialect, quote};

/// One connection cannot write to two tables at once, so rows for the stage wait until there are this many bytes.
const MOST_HELD_BACK: usize = 16 << 20;

/// What is known of a load before its rows come.
#[derive(Clone, Copy)]
pub struct Outlook {
    pub rows: usize,
    /// For its dimensions' keys.
    pub room_bytes: usize,
}

/// The way past the stage.
struct Shortcut {
    columns: Vec<TableColumn>,
    /// For each lookup, with the column that it fills.
    directories: Vec<(String, Directory)>,
    /// A column of the key, and its highest value in the table.
    highest: Option<(String, i64)>,
}

impl Loader<'_> {
    /// A batch has the incoming columns, then the line, and for `deleted_when` its answer.
    pub(super) fn take(&mut self, batches: &mut Batches<'_>, outlook: Outlook) -> Result<()> {
        let (shape, dialect, mut seen) = (self.shape, self.warehouse.dialect(), Seen::of(self.shape)?);
        let hidden = [
            (LINE, ColumnType::Int, !shape.joins.is_empty() || shape.target.effective.is_some()),
            (DELETED, ColumnType::Bool, shape.target.deleted_when.is_some()),
            (SUSPECT, ColumnType::Bool, seen.is_some()),
        ];
        let hidden = hidden
            .into_iter()
            .filter(|(.., is_needed)| *is_needed)
            .map(|(name, kind, _)| TableColumn::new(dialect, name, kind));
        let staged: Vec<TableColumn> = shape.incoming.iter().cloned().chain(hidden).collect();
        let shortcut = self.shortcut(seen.is_some(), outlook)?;
        let mut next = || -> Result<Option<RecordBatch>> {
            let Some(batch) = batches()? else { return Ok(None) };
            let suspects = seen.as_mut().map(|seen| seen.add(&batch)).transpose()?;
            with(&batch, suspects.map(|suspects| (SUSPECT, Arc::new(suspects) as ArrayRef))).map(Some)
        };
        match shortcut {
            Some(shortcut) => while self.take_a_stretch(&shortcut, &staged, &mut next)? {},
            None => self.stage(&staged, &mut next)?,
        }
        self.suspects = seen.map(|seen| seen.suspects);
        if self.staged.is_some() { stage::settle(self.warehouse, &staged) } else { Ok(()) }
    }

    fn stage(&mut self, columns: &[TableColumn], batches: &mut Batches<'_>) -> Result<()> {
        if self.staged.is_none() {
            stage::create(self.warehouse, columns, true)?;
        }
        let rows = self
            .warehouse
            .write_in_bulk(&STAGE.into(), columns, &mut || batches()?.map(|batch| pick(&batch, columns)).transpose())?;
        self.staged = Some(self.staged() + rows);
        Ok(())
    }

    /// False once the rows have ended.
    fn take_a_stretch(
        &mut self,
        shortcut: &Shortcut,
        staged: &[TableColumn],
        batches: &mut Batches<'_>,
    ) -> Result<bool> {
        let (mut held_back, mut bytes, shape, id) = (Vec::new(), 0, self.shape, self.order.batch_id.0);
        self.changes.inserted += self.warehouse.write_in_bulk(&self.destination, &shortcut.columns, &mut || {
            let Some(batch) = (bytes <= MOST_HELD_BACK).then(&mut *batches).transpose()?.flatten() else {
                return Ok(None);
            };
            let stamps =
                (&*shape.own.names.batch_id, Arc::new(Int64Array::from_value(id, batch.num_rows())) as ArrayRef);
            let (ready, rest) = shortcut.split(&with(&batch, [stamps])?)?;
            bytes += rest.as_ref().map_or(0, RecordBatch::get_array_memory_size);
            held_back.extend(rest);
            Ok(Some(ready))
        })?;
        if !held_back.is_empty() {
            let mut rest = held_back.into_iter();
            self.stage(staged, &mut || Ok(rest.next()))?;
        }
        Ok(bytes > MOST_HELD_BACK)
    }

    fn shortcut(&mut self, sees_keys: bool, Outlook { rows, mut room_bytes }: Outlook) -> Result<Option<Shortcut>> {
        let Shape { target, incoming, stored, own, joins, horizon, quoted, .. } = self.shape;
        let whole_number = |name: &str| {
            find(&own.columns, name).map(|column| TableColumn { kind: Some(ColumnType::Int), ..column.clone() })
        };
        let added = joins
            .iter()
            .map(|join| join.into.as_str())
            .filter(|name| own.has(name))
            .chain([&*own.names.batch_id])
            .filter_map(whole_number);
        let columns: Vec<TableColumn> =
            incoming.iter().filter(|column| stored.contains(&column.name)).cloned().chain(added).collect();
        let dialect = self.warehouse.dialect();
        let is_direct =
            |column: &TableColumn| column.kind.is_some_and(|kind| dialect.takes_directly(&column.declared, kind));
        let has_a_total = target.checks.iter().any(|check| check.total.is_some());
        let only_adds = matches!(target.mode, Mode::Append | Mode::Replace | Mode::Fact)
            && (target.key.is_empty() || (sees_keys && !has_a_total));
        // Partitions cannot be added or set aside in the middle of a `COPY`.
        let is_routed = (dialect == Dialect::Postgres
            && target.partition.as_ref().is_some_and(|partition| partition.range.is_some()))
            || self.swap.as_ref().is_some_and(|swap| swap.whole.is_none());
        if !only_adds
            || is_routed
            || horizon.is_some()
            || !columns.iter().all(is_direct)
            || joins.iter().any(|join| join.table.may_be(&self.shape.table))
        {
            return Ok(None);
        }
        let mut highest = None;
        if let Some(first) = target.key.first()
            && self.warehouse.any(quoted)?
        {
            let sql = format!("select cast(max({}) as text) from {quoted}", quote(first));
            let found = if own.kind(first) == Some(ColumnType::Int) { self.warehouse.value(&sql, &[])? } else { None };
            let Some(found) = found.and_then(|text| text.parse().ok()) else { return Ok(None) };
            highest = Some((first.to_string(), found));
        }
        let mut directories = Vec::new();
        for join in joins {
            let Some(directory) =
                Directory::read(self.warehouse, join, (incoming, self.order.business_date), (&mut room_bytes, rows))?
            else {
                return Ok(None);
            };
            directories.push((join.into.clone(), directory));
        }
        Ok(Some(Shortcut { columns, directories, highest }))
    }
}

impl Shortcut {
    /// The rows for the table, and those for the stage.
    fn split(&self, batch: &RecordBatch) -> Result<(RecordBatch, Option<RecordBatch>)> {
        let (mut is_ready, mut keys) = (BooleanArray::from(vec![true; batch.num_rows()]), Vec::new());
        for (into, directory) in &self.directories {
            let found = directory.find(batch)?;
            is_ready = and(&is_ready, &is_not_null(&found)?)?;
            keys.push((into.as_str(), Arc::new(found) as ArrayRef));
        }
        if let Some(suspects) = batch.column_by_name(SUSPECT) {
            is_ready = and(&is_ready, &not(arrow::array::as_boolean_array(suspects))?)?;
        }
        if let Some((values, highest)) =
            self.highest.as_ref().and_then(|(name, highest)| Some((batch.column_by_name(name)?, *highest)))
        {
            is_ready = and(&is_ready, &gt(values, &Int64Array::new_scalar(highest))?)?;
        }
        let whole = pick(&with(batch, keys)?, &self.columns)?;
        if is_ready.true_count() == batch.num_rows() {
            return Ok((whole, None));
        }
        Ok((filter_record_batch(&whole, &is_ready)?, Some(filter_record_batch(batch, &not(&is_ready)?)?)))
    }
}

fn with<'a>(batch: &'a RecordBatch, more: impl IntoIterator<Item = (&'a str, ArrayRef)>) -> Result<RecordBatch> {
    let own =
        batch.schema_ref().fields().iter().map(|field| field.name().as_str()).zip(batch.columns().iter().cloned());
    Ok(RecordBatch::try_from_iter(own.chain(more))?)
}

fn pick(batch: &RecordBatch, columns: &[TableColumn]) -> Result<RecordBatch> {
    let places = columns.iter().map(|column| batch.schema_ref().index_of(&column.name));
    Ok(batch.project(&places.collect::<Result<Vec<_>, _>>()?)?)
}
