//! What an aggregate keeps of facts that have been purged: their sums by group, in a table of its own.

use super::rollup::Rollup;
use crate::crypto::digest::sha256;
use crate::model::batch_id::BatchId;
use crate::model::definition::target::TableTarget;
use crate::model::error::{Error, Result};
use crate::model::table::TableName;
use crate::warehouse::connection::{Connection, find};
use crate::warehouse::dialect::{Dialect, quote};
use crate::warehouse::writes::{self, IS_LIVE, Write};

fn prefix_for(facts: &TableName) -> String {
    format!("backroom_residue_{:.10}_", sha256(facts.identity()))
}

fn table_of(target: &TableTarget) -> String {
    format!("{}{:.10}", prefix_for(&target.of.as_deref().unwrap_or_default().into()), sha256(target.table().identity()))
}

/// The last write of each aggregate that still exists. One of another aggregate comes after that.
pub fn aggregates(warehouse: &mut dyn Connection) -> Result<Vec<(Write, TableTarget)>> {
    let own = format!("mode = 'aggregate' and {IS_LIVE}");
    let last = format!(
        "{own} and (target_table, sequence) in (select target_table, max(sequence) from backroom_writes where {own} group by target_table)"
    );
    let mut all = Vec::new();
    for write in writes::matching(warehouse, &last)? {
        if let Some(target) = write.details.aggregate.clone()
            && warehouse.has(&write.table)?
        {
            all.push((write, *target));
        }
    }
    let targets: Vec<TableTarget> = all.iter().map(|(_, target)| target.clone()).collect();
    let beneath = |target: &&TableTarget| {
        targets.iter().find(|other| target.of.as_deref().is_some_and(|of| other.table().may_be(&of.into())))
    };
    all.sort_by_cached_key(|(_, target)| std::iter::successors(beneath(&target), beneath).take(targets.len()).count());
    Ok(all)
}

/// Those that the project defines, and those that have been loaded and are no longer defined.
fn aggregates_of(
    warehouse: &mut dyn Connection,
    facts: &TableName,
    defined: &[TableTarget],
) -> Result<Vec<TableTarget>> {
    let is_defined = |target: &TableTarget| defined.iter().any(|other| other.table().may_be(&target.table()));
    let recorded = aggregates(warehouse)?.into_iter().map(|(_, target)| target).filter(|target| !is_defined(target));
    Ok(defined
        .iter()
        .cloned()
        .chain(recorded)
        .filter(|target| target.of.as_deref().is_some_and(|of| facts.may_be(&of.into())))
        .collect())
}

/// The table of the parts, if any facts have been purged.
pub(super) fn of(warehouse: &mut dyn Connection, target: &TableTarget, rollup: &Rollup) -> Result<Option<String>> {
    let table = table_of(target);
    let columns = warehouse.columns(&table.as_str().into())?;
    match rollup.parts.iter().find(|part| find(&columns, &part.name).is_none()) {
        _ if columns.is_empty() => Ok(None),
        None => Ok(Some(table)),
        Some(_) if !warehouse.any(&table)? => warehouse.run(&format!("drop table {table}")).map(|_| None),
        Some(part) => Err(Error::invalid(format!(
            "facts have been purged from {}, and {} has kept their sums without `{}`; give this aggregate a new table, or restore the facts with `backroom archive restore --append`",
            rollup.facts,
            target.table(),
            part.meaning
        ))
        .quoting_nothing()),
    }
}

/// Before the facts that meet the condition are deleted.
pub fn keep(
    warehouse: &mut dyn Connection,
    (facts, condition): (&TableName, &str),
    defined: &[TableTarget],
    purge: BatchId,
) -> Result<()> {
    for target in aggregates_of(warehouse, facts, defined)? {
        let mut keep = || {
            let rollup = Rollup::of(warehouse.dialect(), &target, &mut |table| warehouse.columns(table))?;
            let (table, names) = (table_of(&target), rollup.part_names());
            let parts = format!(
                "select cast({purge} as bigint) as batch_id, {names} from ({}) as parts",
                rollup.parts_of(&rollup.source(condition))
            );
            if of(warehouse, &target, &rollup)?.is_none() {
                return warehouse.run(&format!("create table {table} as {parts}"));
            }
            // A part that these facts lack would be wrong from now on.
            for column in
                warehouse.columns(&table.as_str().into())?.iter().skip(1).filter(|column| !names.contains(&column.name))
            {
                warehouse.run(&format!("alter table {table} drop column {}", column.name))?;
            }
            warehouse.run(&format!("insert into {table} (batch_id, {names}) {parts}"))
        };
        keep().map_err(|error| error.within(format!("the aggregate {}", target.table())))?;
    }
    Ok(())
}

/// Once that purge's facts are back in their table.
pub fn forget(warehouse: &mut dyn Connection, facts: &TableName, purge: BatchId) -> Result<()> {
    let listed = match warehouse.dialect() {
        Dialect::Postgres => {
            "select relname::text from pg_class where relkind = 'r' and pg_table_is_visible(oid) and relname like"
        }
        Dialect::Sqlite => "select name from sqlite_schema where type = 'table' and name like",
    };
    for table in warehouse.rows(&format!("{listed} '{}%'", prefix_for(facts)), &[])?.into_iter().flatten().flatten() {
        warehouse.run(&format!("delete from {} where batch_id = {purge}", quote(&table)))?;
    }
    Ok(())
}
