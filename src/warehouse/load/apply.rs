//! Leads a table's rows through the steps of its mode: receive, resolve, apply.

use super::blueprint::create;
use super::loader::Loader;
pub use super::receiving::Outlook;
use super::stage::{Reject, STAGE};
use super::undo::Action;
use super::{bridge, checks, dimension, fixtures, hierarchy, history, keyed, lookups, partitions};
use crate::crypto::digest::sha256;
use crate::model::definition::target::{Mode, OnDuplicate, Partition};
use crate::model::error::Result;
use crate::warehouse::connection::Batches;
use crate::warehouse::dialect::{Dialect, id_list, quote};

/// A join of a million rows then needs no disk, and a few changes are found by index in the table that has just been read.
/// Compiling a statement that runs once only takes time, and so does a large sample of a table of keys.
const SETTINGS: &str = "select set_config('jit', 'off', true), set_config('default_statistics_target', '10', true),
    set_config('random_page_cost', least(current_setting('random_page_cost')::float8, 1.5)::text, true),
    set_config('work_mem', greatest(pg_size_bytes(current_setting('work_mem')) / 1024, 65536)::text, true)";

impl<'a> Loader<'a> {
    /// Takes every batch. Rows that can only be added are then in the table, and the others in the stage.
    pub fn receive(&mut self, batches: &mut Batches<'_>, outlook: Outlook) -> Result<()> {
        let (own, target) = (&self.shape.own, self.shape.target);
        self.partition().map(|partition| partitions::prepare(self.warehouse, self.shape, partition)).transpose()?;
        if !target.rebuild.is_empty() && self.may_lock_readers_out() {
            let has_a_key = target.changes_rows() || !target.key.is_empty();
            self.rebuilding =
                fixtures::drop_for_a_load(self.warehouse, &self.shape.quoted, &target.rebuild, has_a_key)?;
        }
        if self.shape.target.mode == Mode::Replace && self.details.resubmits.is_none() {
            self.clear(self.slice.clone())
                .map_err(|error| if self.slice.is_some() { error.within("`where`") } else { error })?;
        } else if !self.details.replaces.is_empty() {
            self.clear(Some((format!("{} in ({})", own.batch, id_list(self.details.replaces.clone())), Vec::new())))?;
        }
        self.take(batches, outlook)
    }

    /// Gives the staged rows their surrogate keys, and rejects those that cannot have them.
    pub fn resolve(&mut self, reject: &mut Reject<'_>) -> Result<()> {
        let (shape, target) = (self.shape, self.shape.target);
        if self.staged.is_some() && self.warehouse.dialect() == Dialect::Postgres {
            self.warehouse.rows(SETTINGS, &[])?;
        }
        if self.changes.inserted > 0 {
            create(self.warehouse, target, &shape.indexes)?;
        }
        if self.staged.is_none() {
            return Ok(());
        }
        if let Some(is_purged) = self.is_purged()? {
            // A row that is still in the table can be corrected, to whatever date.
            let corrects = target.changes_rows() && shape.comes_with_its_key();
            let is_live = if corrects { keyed::is_loaded(shape) } else { "false".to_owned() };
            let purged =
                self.warehouse.run(&format!("delete from {STAGE} as s where {is_purged} and not {is_live}"))?;
            self.changes.purged = self.unstage(purged);
        }
        checks::note_keys(self)?;
        // A fact that is already loaded needs no lookup, so it cannot be rejected for a member that has gone since.
        let skips = target.mode == Mode::Fact && target.on_duplicate.unwrap_or_default() == OnDuplicate::Skip;
        if skips && shape.comes_with_its_key() && !shape.joins.is_empty() {
            keyed::drop_those_of_earlier_loads(self)?;
        }
        lookups::resolve(self, reject)
    }

    /// Perhaps gives a warning. Without `is_whole`, a member that the rows lack may well be in the source.
    pub fn apply(&mut self, is_whole: bool) -> Result<Option<String>> {
        let (shape, mut warning, is_indexed) = (self.shape, None, self.changes.inserted > 0);
        // Each round of a dimension's changes has to find those of the last.
        let is_indexed_first = !is_indexed && shape.target.effective.is_some();
        if is_indexed_first {
            create(self.warehouse, shape.target, &shape.indexes)?;
        }
        let (partition, swap) = (self.partition().filter(|_| self.staged.is_some()), self.swap.take());
        partition.map(|partition| partitions::add_ranges(self.warehouse, shape, partition)).transpose()?;
        if let Some(swap) = swap {
            return self.finish_swap(swap).map(|()| None);
        }
        match shape.target.mode {
            _ if self.staged.is_none() => {}
            Mode::Dimension => warning = dimension::apply(self, is_whole)?,
            Mode::Bridge => warning = bridge::apply(self, is_whole)?,
            Mode::Hierarchy => warning = hierarchy::apply(self, is_whole)?,
            Mode::Merge => keyed::merge(self)?,
            Mode::Aggregate => keyed::mirror(self, is_whole)?,
            Mode::Dates => keyed::mirror(self, false).and_then(|()| history::add_unknown_member(self))?,
            Mode::Fact if !shape.target.key.is_empty() => keyed::add_facts(self)?,
            Mode::Fact | Mode::Append | Mode::Replace => drop(self.insert("true")?),
        }
        if !is_indexed && !is_indexed_first {
            create(self.warehouse, shape.target, &shape.indexes)?;
        }
        self.check_slice(std::slice::from_ref(&shape.quoted))?;
        let rebuilt = self.rebuilding.iter().try_for_each(|statement| self.warehouse.run(statement).map(drop));
        rebuilt
            .map_err(|error| error.within(format!("cannot rebuild the indexes and foreign keys of {}", shape.table)))?;
        let has_grown = self.changes.inserted * 10 > self.changes.unchanged;
        let is_postgres = self.warehouse.dialect() == Dialect::Postgres;
        // The facts that follow a dimension at once are planned with its statistics.
        if shape.target.analyze || (is_postgres && shape.target.mode.has_surrogate() && has_grown) {
            is_postgres.then(|| self.warehouse.run("set local default_statistics_target to default")).transpose()?;
            self.warehouse.run(&format!("analyze {}", shape.quoted))?;
        }
        Ok(warning)
    }

    fn partition(&self) -> Option<&'a Partition> {
        self.shape.target.partition.as_ref().filter(|_| self.warehouse.dialect() == Dialect::Postgres)
    }

    /// A new table has nothing to rebuild or to swap, and a few mended rows are not worth it.
    fn may_lock_readers_out(&self) -> bool {
        self.warehouse.dialect() == Dialect::Postgres
            && !self.order.dry_run
            && !self.shape.is_new
            && self.details.resubmits.is_none()
    }

    /// `DELETE`, because `TRUNCATE` would show readers with an older snapshot an empty table.
    fn clear(&mut self, part: Option<super::loader::Slice>) -> Result<()> {
        let (quoted, is_a_slice) = (&self.shape.quoted, self.slice.is_some());
        let (mut condition, params) = part.unwrap_or(("true".into(), Vec::new()));
        let swaps = self.shape.target.swap && self.may_lock_readers_out();
        // What another writer did meanwhile would go with the old table.
        swaps.then(|| self.warehouse.run(&format!("lock table {quoted} in exclusive mode"))).transpose()?;
        if is_a_slice {
            let values: Vec<&String> = params.iter().map(|param| &param.value).collect();
            self.details.slice = Some((sha256(&condition), sha256(serde_json::to_string(&values)?)));
            let writers =
                format!("select distinct cast({} as text) from {quoted} where {condition}", self.shape.own.writer(""));
            self.details.rests_on.extend(self.warehouse.batch_ids(&writers, &params)?);
        }
        // What a purge has had to leave would not be loaded again, and is in no archive yet.
        if let Some(is_purged) = self.is_purged()? {
            condition = format!("({condition}\n) and {is_purged} is not true");
        }
        self.save(Action::Deleted, &quote(self.shape.table.bare()), (&condition, &params))?;
        if swaps {
            return self.begin_swap((condition, params));
        }
        self.changes.deleted = self.warehouse.execute(&format!("delete from {quoted} where {condition}"), &params)?;
        Ok(())
    }
}
