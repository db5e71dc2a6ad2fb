//! Fits a load's columns to its table, which it creates when it is missing and never alters.

use super::blueprint::{Blueprint, create};
use super::join::{Join, mixes_clocks};
use super::own::Own;
use super::rollup::Rollup;
use crate::model::column::ColumnType;
use crate::model::definition::target::{Mode, TableTarget};
use crate::model::error::{Error, Result};
use crate::model::name::quoted_list;
use crate::model::retention::Horizon;
use crate::model::table::TableName;
use crate::warehouse::connection::{Connection, TableColumn, find};
use crate::warehouse::dialect::{Dialect, quote_table};
use crate::warehouse::{expiry, writes};

pub struct Shape<'a> {
    pub target: &'a TableTarget,
    pub(super) table: TableName,
    /// As SQL writes it.
    pub(super) quoted: String,
    /// The query's columns, in its order, each with the type that its values must be given.
    pub incoming: Vec<TableColumn>,
    /// Those of the query's and the lookups' columns that the table keeps.
    pub(super) stored: Vec<String>,
    pub(super) joins: Vec<Join<'a>>,
    pub(super) rollup: Option<Rollup>,
    pub(super) own: Own,
    /// For a table that has been purged, and whose rows the load dates.
    pub(super) horizon: Option<Horizon>,
    /// The indexes of a new table, which are quicker to build once it has its rows.
    pub(super) indexes: Vec<String>,
    /// Whether this load has made the table.
    pub(super) is_new: bool,
    key: Vec<String>,
}

/// The first table that it reads and that has not been loaded yet.
pub fn missing_input(warehouse: &mut dyn Connection, target: &TableTarget) -> Result<Option<TableName>> {
    for table in target.reads() {
        if !warehouse.has(&table)? {
            return Ok(Some(table));
        }
    }
    Ok(None)
}

/// A table that has been dropped or emptied behind the loads' back starts afresh.
pub fn forget_if_gone(warehouse: &mut dyn Connection, target: &TableTarget) -> Result<()> {
    let (table, changed) = (target.table(), "rows_inserted + rows_deleted > 0");
    let Some(last) = writes::latest(warehouse, &table, changed)? else {
        return if warehouse.has(&table)? { Ok(()) } else { writes::forget(warehouse, &table) };
    };
    let own = Own::new(warehouse.dialect(), &target.own_columns, warehouse.columns(&table)?);
    let recorded = format!("{} in (select batch_id from backroom_writes where {})", own.batch, writes::on(&table));
    let left = format!(
        "{} where {}",
        quote_table(&table),
        if target.mode.has_surrogate() && own.has(&own.names.batch_id) { &recorded } else { "true" }
    );
    let is_gone = own.columns.is_empty()
        || (last.details.changes.inserted > 0
            && !warehouse.any(&left)?
            && expiry::horizon(warehouse, &table)?.is_none());
    if is_gone { writes::forget(warehouse, &table) } else { Ok(()) }
}

impl<'a> Shape<'a> {
    pub fn fit(
        warehouse: &mut dyn Connection,
        target: &'a TableTarget,
        offered: &[(String, ColumnType)],
    ) -> Result<Self> {
        let (dialect, table) = (warehouse.dialect(), target.table());
        let blueprint = Blueprint::of(dialect, target, offered, &mut |table| warehouse.columns(table))?;
        blueprint.joins.iter().try_for_each(|join| join.own.check_flag(warehouse, &join.table))?;
        let (mut existing, mut indexes) = (warehouse.columns(&table)?, Vec::new());
        let is_new = existing.is_empty();
        if is_new {
            let mut statements = blueprint.creation(dialect, false);
            indexes = statements.split_off(1);

            create(warehouse, target, &statements)?;
            existing = warehouse.columns(&table)?;
        } else if dialect == Dialect::Postgres {
            // Keeps out writers other than Backroom too, and lets readers go on.
            warehouse.run(&format!("lock table {} in share row exclusive mode", quote_table(&table)))?;
        }
        let lacking = blueprint.lacking(&existing);
        if let [first, ..] = lacking[..] {
            let is_own = target.own_columns.names().any(|name| name == first.name);
            return Err(Error::invalid(format!(
                "the table {table} has no column {}; a load never alters a table, so {}, or have `backroom ddl create` write `alter table {table} add column {} {}`",
                quoted_list(lacking.iter().map(|column| &column.name)),
                if is_own { "say in `own_columns` what it calls that one" } else { "change the query" },
                first.name,
                first.declared
            )));
        }
        let (own, Blueprint { incoming, joins, rollup, kept, key, period, .. }) =
            (Own::new(dialect, &target.own_columns, existing), blueprint);
        if target.mode.keeps_history() {
            own.check_flag(warehouse, &table)?;
            if let Some(kept) = own.period().filter(|kept| mixes_clocks((period, *kept))) {
                return Err(Error::invalid(format!(
                    "`effective` is {period}, but {table}.{} is {kept}; cast it in the query",
                    own.names.valid_from
                )));
            }
        }

        let stored: Vec<String> = kept.into_iter().map(|column| column.name).filter(|name| own.has(name)).collect();
        let is_copied = |name: &String| {
            stored.contains(name) && target.mode != Mode::Hierarchy && target.weight.as_deref() != Some(name)
        };
        let fitted =
            |offered: TableColumn| match find(&own.columns, &offered.name).filter(|column| is_copied(&column.name)) {
                Some(column) => TableColumn { kind: column.kind.or(offered.kind), ..column.clone() },
                None => offered,
            };
        let incoming: Vec<TableColumn> = incoming.into_iter().map(fitted).collect();
        joins.iter().try_for_each(|join| join.check_types(&incoming))?;
        // A dimension keeps its current members, however old.
        let horizon = expiry::horizon(warehouse, &table)?
            .filter(|horizon| !target.mode.keeps_history() && find(&incoming, &horizon.date_column).is_some());
        Ok(Self {
            target,
            quoted: quote_table(&table),
            table,
            incoming,
            stored,
            joins,
            rollup,
            own,
            horizon,
            indexes,
            is_new,
            key,
        })
    }

    /// For each lookup, its dimension's key and the column that gets it.
    pub fn surrogates(&self) -> Vec<(String, String)> {
        self.joins.iter().map(|join| (join.surrogate.clone(), join.into.clone())).collect()
    }

    /// For an aggregate, each of its columns with one that it is computed from.
    pub fn origins(&self) -> &[(String, TableName, String)] {
        self.rollup.as_ref().map_or(&[], |rollup| &rollup.origins)
    }

    pub(super) fn keys(&self) -> Vec<&str> {
        self.key.iter().map(String::as_str).collect()
    }

    /// Whether the rows have their whole key before any lookup.
    pub(super) fn comes_with_its_key(&self) -> bool {
        !self.key.is_empty() && self.key.iter().all(|key| find(&self.incoming, key).is_some())
    }

    /// The stored columns that are no part of the key.
    pub(super) fn attributes(&self) -> Vec<&str> {
        self.stored.iter().filter(|name| !self.key.contains(name)).map(String::as_str).collect()
    }
}
