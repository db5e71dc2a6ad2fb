//! Runs the pending scripts, looks at the result, and rolls back. With none pending it only reads.

use std::collections::BTreeSet;

use super::mends;
use super::scripts::{self, Direction};
use crate::model::ddl::{Inspection, Loss, Migration, RECORD, Schema};
use crate::model::error::Result;
use crate::model::order::Order;
use crate::model::table::TableName;
use crate::sql::alter::alteration;
use crate::sql::script::split;
use crate::warehouse::connection::{Connection, Lock, TableColumn};
use crate::warehouse::dialect::{Dialect, quote, quote_table};
use crate::warehouse::ledger::roll_back;

pub fn rehearse(warehouse: &mut dyn Connection, order: &Order, migration: &Migration) -> Result<Inspection> {
    let tables: BTreeSet<TableName> =
        migration.loads.iter().map(|load| load.into.table()).chain(migration.tables.iter().cloned()).collect();
    let mut found = Inspection {
        applied: scripts::applied(warehouse, order)?,
        before: schema(warehouse, &tables)?,
        is_sqlite: warehouse.dialect() == Dialect::Sqlite,
        ..Inspection::default()
    };
    let steps = scripts::pending(migration, &found.applied)
        .inspect_err(|error| found.failure = Some(error.message.clone()))
        .unwrap_or_default();
    found.pending = steps.iter().map(|(_, script)| script.name.clone()).collect();
    if steps.is_empty() {
        found.after = found.before.clone();
        return look_at_loads(warehouse, migration, &mut found).map(|()| found);
    }

    warehouse.begin(&[(RECORD, Lock::Exclusive)])?;
    if warehouse.dialect() == Dialect::Postgres {
        // Readers queue behind a statement that waits for a table.
        warehouse.run("set local lock_timeout = '30s'")?;
    }
    let mut session = scripts::Session::new(warehouse, order, &migration.loads);
    found.failure = steps.iter().try_for_each(|step| session.run(*step)).err().map(|error| error.message);
    if found.failure.is_none() {
        (found.after, found.made_first) = (schema(session.warehouse, &tables)?, session.made.clone());
        found.losses =
            losses(&found.before, &found.after).into_iter().filter(|loss| !is_renamed(&steps, loss)).collect();
        look_at_loads(session.warehouse, migration, &mut found)?;
        let mut back = steps.iter().rev().filter(|(direction, _)| *direction == Direction::Up).peekable();
        if back.peek().is_some() {
            // By the time of a rollback the loads will have run.
            let mut to_come = migration
                .loads
                .iter()
                .filter(|load| found.mends.iter().any(|mend| mend.job == load.job && mend.misfit.is_none()));
            let created = to_come.try_for_each(|load| session.create_if_missing(load, 0));
            found.failure_back =
                match created.and_then(|()| back.try_for_each(|(_, script)| session.run((Direction::Down, script)))) {
                    Ok(()) => not_taken_back(&found.before, schema(session.warehouse, &tables)?, migration),
                    Err(error) => Some(error.message),
                };
        }
    }
    roll_back(warehouse)?;
    for Loss { table, column, rows } in &mut found.losses {
        let condition =
            column.as_ref().map(|column| format!(" where {} is not null", quote(column))).unwrap_or_default();
        *rows = warehouse.count(&format!("{}{condition}", quote_table(table)))?;
    }
    Ok(found)
}

fn look_at_loads(warehouse: &mut dyn Connection, migration: &Migration, found: &mut Inspection) -> Result<()> {
    let (mends, planned) = mends::find_all(warehouse, migration)?;
    found.mends = mends;
    found.after.extend(planned.into_iter().map(|(table, columns)| (table, declared(columns))));
    Ok(())
}

fn schema(warehouse: &mut dyn Connection, tables: &BTreeSet<TableName>) -> Result<Schema> {
    let mut schema = Schema::new();
    for table in tables {
        schema.extend(
            Some(warehouse.columns(table)?)
                .filter(|columns| !columns.is_empty())
                .map(|columns| (table.clone(), declared(columns))),
        );
    }
    Ok(schema)
}

fn declared<T: FromIterator<(String, String)>>(columns: Vec<TableColumn>) -> T {
    columns.into_iter().map(|column| (column.name, column.declared)).collect()
}

fn losses(before: &Schema, after: &Schema) -> Vec<Loss> {
    let of_table = |(table, columns): (&TableName, &std::collections::BTreeMap<String, String>)| {
        let loss = |column: Option<&String>| Loss { table: table.clone(), column: column.cloned(), rows: 0 };
        after.get(table).map_or_else(
            || vec![loss(None)],
            |kept| columns.keys().filter(|column| !kept.contains_key(*column)).map(Some).map(loss).collect(),
        )
    };
    before.iter().flat_map(of_table).collect()
}

fn is_renamed(steps: &[scripts::Step<'_>], Loss { table, column, .. }: &Loss) -> bool {
    let texts =
        steps.iter().filter_map(
            |(direction, script)| if *direction == Direction::Up { Some(&script.up) } else { script.down.as_ref() },
        );
    let mut renames = texts
        .flat_map(|text| split(text).unwrap_or_default())
        .filter(|statement| statement.has_word("rename") && scripts::mentions(statement, table.bare()));
    renames.any(|statement| alteration(&statement.text).map(|altered| altered.column) == *column)
}

/// A load's table may stay, since the load would have created it anyway.
fn not_taken_back(before: &Schema, mut afterwards: Schema, migration: &Migration) -> Option<String> {
    afterwards.retain(|table, _| {
        before.contains_key(table) || migration.loads.iter().all(|load| load.into.table() != *table)
    });
    let named = |Loss { table, column, .. }: &Loss| {
        column.as_ref().map_or(table.to_string(), |column| format!("{table}.{column}"))
    };
    let lost = losses(before, &afterwards)
        .first()
        .map(|loss| format!("after the down scripts {} is missing, which was there before", named(loss)));
    lost.or(losses(&afterwards, before).first().map(|left| format!("the down scripts leave {}", named(left))))
}
