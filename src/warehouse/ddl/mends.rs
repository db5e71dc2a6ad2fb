//! Whether each load fits its table, and the DDL that would make it. That DDL runs on both kinds of warehouse.

use std::collections::{HashMap, HashSet};

use crate::model::column::ColumnType;
use crate::model::ddl::{Fitting, Mend, Migration};

use crate::model::error::Result;
use crate::model::param::Param;
use crate::model::table::TableName;
use crate::warehouse::connection::{Connection, TableColumn, find};
use crate::warehouse::dialect::{Dialect, quote, quote_table};
use crate::warehouse::load::blueprint::Blueprint;

type Planned = HashMap<TableName, Vec<TableColumn>>;

/// Also gives the tables that the loads will create. The loads come in an order in which they can run.
pub fn find_all(warehouse: &mut dyn Connection, migration: &Migration) -> Result<(Vec<Mend>, Planned)> {
    let (dialect, mut mends, mut planned) = (warehouse.dialect(), Vec::new(), Planned::new());
    let written_for = if migration.only_sqlite { Dialect::Sqlite } else { Dialect::Postgres };
    let mut schemas = HashSet::new();
    for load in &migration.loads {
        let (table, mut columns_of) = (load.into.table(), |table: &TableName| {
            planned.get(table).cloned().map_or_else(|| warehouse.columns(table), Ok)
        });
        let existing = columns_of(&table)?;
        let mut mend =
            Mend { job: load.job.clone(), table: table.clone(), misfit: None, up: Vec::new(), down: Vec::new() };
        match Blueprint::of(written_for, &load.into, &load.columns, &mut columns_of) {
            Err(error) => mend.misfit = Some(error.message),
            Ok(blueprint) if existing.is_empty() => {
                (mend.up, mend.down) = (
                    blueprint.creation(written_for, true),
                    vec![format!("drop table if exists {}", quote_table(&table))],
                );
                let as_made = |column: TableColumn| TableColumn {
                    declared: dialect.declare(column.kind.unwrap_or_default()),
                    ..column
                };
                planned.insert(table, blueprint.wanted.into_iter().map(as_made).collect());
            }
            Ok(blueprint) => mend.alter(load, &blueprint, &existing, written_for),
        }
        if dialect == Dialect::Postgres && existing.is_empty() && !mend.up.is_empty() {
            mend.add_schema(warehouse, &mut schemas)?;
        }
        mends.extend((mend.misfit.is_some() || !mend.up.is_empty()).then_some(mend));
    }
    Ok((mends, planned))
}

impl Mend {
    /// A load creates its table, and not that table's schema. Only the first to need one gets it.
    fn add_schema(&mut self, warehouse: &mut dyn Connection, seen: &mut HashSet<String>) -> Result<()> {
        let Some(schema) = self.table.schema().filter(|schema| seen.insert((*schema).to_owned())) else {
            return Ok(());
        };
        if warehouse
            .rows("select nspname::text from pg_namespace where nspname::text = $1", &[Param::text(schema)])?
            .is_empty()
        {
            self.misfit = Some(format!("there is no schema {schema} for {}", self.table));
            self.up.insert(0, format!("create schema if not exists {}", quote(schema)));
            self.down.push(format!("drop schema if exists {}", quote(schema)));
        }
        Ok(())
    }

    fn alter(&mut self, load: &Fitting, blueprint: &Blueprint<'_>, existing: &[TableColumn], written_for: Dialect) {
        let (alter, mut faults) = (format!("alter table if exists {}", quote_table(&self.table)), Vec::new());
        for TableColumn { name, declared, .. } in blueprint.lacking(existing) {
            faults.push(format!("has no column `{name}`"));
            self.up.push(format!("{alter} add column if not exists {} {declared}", quote(name)));
            self.down.insert(0, format!("{alter} drop column if exists {}", quote(name)));
        }
        let is_stored =
            |name: &str| find(&blueprint.wanted, name).is_some() && load.into.weight.as_deref() != Some(name);
        for (name, kind) in load.columns.iter().filter(|(name, _)| is_stored(name)) {
            let Some(kept) = find(existing, name)
                .and_then(|column| column.kind)
                .filter(|kept| !holds(*kept, *kind, load.is_untyped))
            else {
                continue;
            };
            let retype = |kind| {
                format!(
                    "{alter} alter column {0} type {1} using cast({0} as {1})",
                    quote(name),
                    written_for.declare(kind)
                )
            };
            faults.push(format!("keeps `{name}` as {kept}, where the load gives {kind}"));
            self.up.push(retype(widened(kept, *kind)));
            self.down.insert(0, retype(kept));
        }
        self.misfit = (!faults.is_empty()).then(|| format!("{} {}", self.table, faults.join(", and ")));
    }
}

/// Whether a column takes such values without losing a part of each. A value that is too large fails its load anyway.
fn holds(kept: ColumnType, given: ColumnType, is_untyped: bool) -> bool {
    use ColumnType::{Date, Decimal, Float, Int, Text, Timestamp, Timestamptz};
    match (kept, given) {
        (Text, _)
        | (Float | Decimal { .. }, Int)
        | (Float, Decimal { .. })
        | (Timestamp | Timestamptz, Date | Timestamp) => true,
        (_, Text) => is_untyped,
        (Int, Decimal { scale, .. }) => scale == 0,
        (Decimal { scale: room, .. }, Decimal { scale, .. }) => scale <= room,
        _ => kept == given,
    }
}

/// A type that keeps the old values too.
fn widened(kept: ColumnType, given: ColumnType) -> ColumnType {
    match (kept, given) {
        (ColumnType::Decimal { precision: old, scale: old_scale }, ColumnType::Decimal { precision, scale }) => {
            ColumnType::decimal(precision.max(old - old_scale + scale), scale).unwrap_or(given)
        }
        _ => given,
    }
}
