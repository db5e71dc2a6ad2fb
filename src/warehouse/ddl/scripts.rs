//! Runs scripts in the open transaction. Which ones a warehouse has had is kept in it, in `backroom_ddl`.

use std::collections::BTreeMap;

use super::alter;
use crate::model::ddl::{Fitting, Migration, RECORD, Script};
use crate::model::error::{Error, Result};
use crate::model::order::Order;
use crate::model::param::Param;
use crate::model::table::TableName;
use crate::sql::alter::{Alteration, ColumnChange, alteration};
use crate::sql::script::{Statement, split};
use crate::sql::tables::touched;
use crate::sql::topic::is_foreign_to_sqlite;
use crate::warehouse::connection::Connection;
use crate::warehouse::connection::find;
use crate::warehouse::dialect::{Dialect, quote, quote_table};
use crate::warehouse::ledger::reset_session;
use crate::warehouse::load::blueprint::{Blueprint, create};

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

/// The scripts of one transaction.
pub struct Session<'a> {
    pub warehouse: &'a mut dyn Connection,
    order: &'a Order,
    loads: &'a [Fitting],
    /// The loads' tables that it has had to create, and how.
    pub made: Vec<(TableName, Vec<String>)>,
}

impl<'a> Session<'a> {
    pub fn new(warehouse: &'a mut dyn Connection, order: &'a Order, loads: &'a [Fitting]) -> Self {
        Self { warehouse, order, loads, made: Vec::new() }
    }

    pub fn run(&mut self, (direction, script): Step<'_>) -> Result<()> {
        let (file, text) = match direction {
            Direction::Up => (format!("{}.sql", script.name), Some(&script.up)),
            Direction::Down => (format!("{}.down.sql", script.name), script.down.as_ref()),
        };
        let text = text.ok_or_else(|| Error::conflict(format!("there is no {file}")))?;
        let statements =
            split(text).map_err(|(line, reason)| Error::invalid(format!("{file}, line {line}: {reason}")))?;
        for statement in &statements {
            self.execute(direction, statement)
                .map_err(|error| error.within(format!("{file}, line {}", statement.line)))?;
        }
        let Self { warehouse, order, .. } = self;
        reset_session(*warehouse)?;
        warehouse.run("create table if not exists backroom_ddl (connection text not null, name text not null, sha256 text not null, batch_id bigint not null, primary key (connection, name))")?;
        let values = [
            Param::text(&order.warehouse()?.connection),
            Param::text(&script.name),
            Param::text(&script.sha256),
            Param::int(order.batch_id.0),
        ];
        match direction {
            Direction::Up => warehouse.execute(
                "insert into backroom_ddl (connection, name, sha256, batch_id) values ($1, $2, $3, $4)",
                &values,
            ),
            Direction::Down => {
                warehouse.execute("delete from backroom_ddl where connection = $1 and name = $2", &values[..2])
            }
        }
        .map(drop)
    }

    /// An environment that has never run lacks the tables that loads create, and gets them as the loads now want them.
    fn execute(&mut self, direction: Direction, statement: &Statement) -> Result<()> {
        let (loads, on_sqlite) = (self.loads, self.warehouse.dialect() == Dialect::Sqlite);
        if on_sqlite && is_foreign_to_sqlite(statement) {
            return Ok(());
        }
        let Some(altered) = alteration(&statement.text) else {
            if direction == Direction::Up && statement.verb() != "drop" {
                // Neither a table that the statement makes, nor one whose name it changes or gives to another.
                let is_its_own = |load: &&Fitting| {
                    statement.has_word("rename")
                        || statement.verb() == "create"
                            && touched([statement.text.as_str()]).writes.contains(&load.into.table())
                };
                let needed =
                    loads.iter().filter(|load| mentions(statement, load.into.table().bare()) && !is_its_own(load));
                needed.into_iter().try_for_each(|load| self.create_if_missing(load, 0))?;
            }
            return self.warehouse.run(&statement.text).map(drop);
        };
        if let Some(load) = loads.iter().find(|load| load.into.table().identity() == altered.table.identity())
            && self.has_no_need_of(&altered, load, direction)?
        {
            return Ok(());
        }
        if on_sqlite {
            alter::on_sqlite(self.warehouse, &altered)
        } else {
            self.warehouse.run(&statement.text).map(drop)
        }
    }

    /// Whether the load's table has the change from the start, since it is made only now, or later.
    fn has_no_need_of(&mut self, altered: &Alteration, load: &Fitting, direction: Direction) -> Result<bool> {
        let adds_its_own = matches!(altered.change, ColumnChange::Add { .. })
            && load.columns.iter().all(|(name, _)| *name != altered.column);
        if self.warehouse.columns(&altered.table)?.is_empty() {
            if !adds_its_own || direction == Direction::Down {
                return Ok(true);
            }
            self.create_if_missing(load, 0)?;
        }
        if direction == Direction::Down || self.made.iter().all(|(table, _)| *table != load.into.table()) {
            return Ok(false);
        }
        let columns = self.warehouse.columns(&altered.table)?;
        let has = |name: &str| find(&columns, name).is_some();
        Ok(match &altered.change {
            ColumnChange::Add { .. } => has(&altered.column),
            ColumnChange::Rename { to } if has(&altered.column) && has(&to.trim_matches('"').to_lowercase()) => self
                .warehouse
                .run(&format!("alter table {} drop column {}", quote_table(&altered.table), quote(&altered.column)))
                .map(|_| true)?,
            _ => !has(&altered.column),
        })
    }

    /// With the dimensions that it looks up, whose keys it needs to know.
    pub fn create_if_missing(&mut self, load: &Fitting, depth: usize) -> Result<()> {
        let (loads, dialect) = (self.loads, self.warehouse.dialect());
        if depth > loads.len().min(16) || !self.warehouse.columns(&load.into.table())?.is_empty() {
            return Ok(());
        }
        let is_looked_up = |other: &&Fitting| load.into.reads().contains(&other.into.table());
        loads.iter().filter(is_looked_up).try_for_each(|dimension| self.create_if_missing(dimension, depth + 1))?;
        let statements = Blueprint::of(dialect, &load.into, &load.columns, &mut |table| self.warehouse.columns(table))?
            .creation(dialect, false);
        self.made.push((load.into.table(), statements.clone()));
        create(self.warehouse, &load.into, &statements)
    }
}

pub fn mentions(statement: &Statement, name: &str) -> bool {
    statement.has_word(name) || statement.text.contains(&format!("\"{name}\""))
}
