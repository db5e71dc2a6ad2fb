//! Runs scripts in the open transaction. Which ones a warehouse has had is kept in it, in `backroom_ddl`.

use std::collections::BTreeMap;

use super::alter;
use crate::model::ddl::{Fitting, Migration, Script};
use crate::model::error::{Error, Result};
use crate::model::order::Order;
use crate::model::param::Param;
use crate::sql::alter::{ColumnChange, alteration};
use crate::sql::script::{Statement, split};
use crate::sql::tables::touched;
use crate::warehouse::connection::Connection;
use crate::warehouse::dialect::Dialect;
use crate::warehouse::ledger::reset_session;
use crate::warehouse::load::shape::{Blueprint, create};

/// The name of the lock that keeps two migrations apart, too.
pub const RECORD: &str = "backroom_ddl";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Up,
    Down,
}

pub type Step<'a> = (Direction, &'a Script);

/// Each script's hash, by its name.
pub fn applied(warehouse: &mut dyn Connection, order: &Order) -> Result<BTreeMap<String, String>> {
    if warehouse.columns(&RECORD.into())?.is_empty() {
        return Ok(BTreeMap::new());
    }
    let rows = warehouse.rows(
        "select name, sha256 from backroom_ddl where connection = $1",
        &[Param::text(&order.warehouse()?.connection)],
    )?;
    Ok(rows.into_iter().filter_map(|mut row| Some((row[0].take()?, row[1].take()?))).collect())
}

pub fn pending<'a>(migration: &'a Migration, applied: &BTreeMap<String, String>) -> Result<Vec<Step<'a>>> {
    if let Some(edited) =
        migration.apply.iter().find(|script| applied.get(&script.name).is_some_and(|hash| *hash != script.sha256))
    {
        return Err(Error::conflict(format!(
            "{}.sql was edited after it had been applied here; put it back as it was, and make the change in a new file",
            edited.name
        )));
    }
    let undo = migration
        .undo
        .iter()
        .rev()
        .filter(|script| applied.contains_key(&script.name))
        .map(|script| (Direction::Down, script));
    Ok(undo
        .chain(
            migration
                .apply
                .iter()
                .filter(|script| !applied.contains_key(&script.name))
                .map(|script| (Direction::Up, script)),
        )
        .collect())
}

pub fn run(
    warehouse: &mut dyn Connection,
    order: &Order,
    loads: &[Fitting],
    (direction, script): Step<'_>,
) -> Result<()> {
    let (file, text) = match direction {
        Direction::Up => (format!("{}.sql", script.name), Some(&script.up)),
        Direction::Down => (format!("{}.down.sql", script.name), script.down.as_ref()),
    };
    let text = text.ok_or_else(|| Error::conflict(format!("there is no {file}")))?;
    let statements = split(text).map_err(|(line, reason)| Error::invalid(format!("{file}, line {line}: {reason}")))?;
    for statement in &statements {
        execute(warehouse, loads, direction, statement)
            .map_err(|error| error.within(format!("{file}, line {}", statement.line)))?;
    }
    reset_session(warehouse)?;
    warehouse.run("create table if not exists backroom_ddl (connection text not null, name text not null, sha256 text not null, batch_id bigint not null, primary key (connection, name))")?;
    let values = [
        Param::text(&order.warehouse()?.connection),
        Param::text(&script.name),
        Param::text(&script.sha256),
        Param::int(order.batch_id.0),
    ];
    match direction {
        Direction::Up => warehouse
            .execute("insert into backroom_ddl (connection, name, sha256, batch_id) values ($1, $2, $3, $4)", &values),
        Direction::Down => {
            warehouse.execute("delete from backroom_ddl where connection = $1 and name = $2", &values[..2])
        }
    }
    .map(drop)
}

/// An environment that has never run lacks the tables that loads create, and gets them as the loads now want them.
fn execute(
    warehouse: &mut dyn Connection,
    loads: &[Fitting],
    direction: Direction,
    statement: &Statement,
) -> Result<()> {
    let Some(altered) = alteration(&statement.text) else {
        if direction == Direction::Up && statement.verb() != "drop" {
            // Neither a table that the statement makes, nor one whose name it changes or gives to another.
            let is_its_own = |load: &&Fitting| {
                statement.has_word("rename")
                    || statement.verb() == "create"
                        && touched([statement.text.as_str()]).writes.contains(&load.into.table())
            };
            loads
                .iter()
                .filter(|load| mentions(statement, load) && !is_its_own(load))
                .try_for_each(|load| create_if_missing(warehouse, loads, load, 0))?;
        }
        return warehouse.run(&statement.text).map(drop);
    };
    let load = loads.iter().find(|load| load.into.table().identity() == altered.table.identity());
    let columns = warehouse.columns(&altered.table)?;
    let will_be_made_so = load.is_some_and(|load| {
        load.columns.iter().any(|(name, _)| *name == altered.column)
            || !matches!(altered.change, ColumnChange::Add { .. })
    });
    if columns.is_empty() && will_be_made_so {
        return Ok(());
    } else if let Some(load) = load.filter(|_| columns.is_empty() && direction == Direction::Up) {
        create_if_missing(warehouse, loads, load, 0)?;
        if warehouse.columns(&altered.table)?.iter().any(|column| column.name == altered.column) {
            return Ok(());
        }
    }
    match warehouse.dialect() {
        Dialect::Sqlite => alter::on_sqlite(warehouse, &altered),
        Dialect::Postgres => warehouse.run(&statement.text).map(drop),
    }
}

fn mentions(statement: &Statement, load: &Fitting) -> bool {
    let table = load.into.table();
    statement.has_word(table.bare()) || statement.text.contains(&format!("\"{}\"", table.bare()))
}

/// With the dimensions that it looks up, whose keys it needs to know.
fn create_if_missing(warehouse: &mut dyn Connection, loads: &[Fitting], load: &Fitting, depth: usize) -> Result<()> {
    if depth > loads.len().min(16) || !warehouse.columns(&load.into.table())?.is_empty() {
        return Ok(());
    }
    let is_looked_up = |other: &&Fitting| {
        load.into.lookups.iter().any(|lookup| other.into.table() == lookup.dimension.as_str().into())
    };
    loads
        .iter()
        .filter(is_looked_up)
        .try_for_each(|dimension| create_if_missing(warehouse, loads, dimension, depth + 1))?;
    let wanted =
        Blueprint::of(warehouse.dialect(), &load.into, &load.columns, &mut |table| warehouse.columns(table))?.wanted;
    create(warehouse, &load.into, &wanted)
}
