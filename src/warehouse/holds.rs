//! Legal holds, which live beside the rows that they keep.
//!
//! Whatever deletes or overwrites rows reads a table's holds under a lock that placing one needs too. So once a hold has
//! been placed, nothing that has not seen it can commit.

use super::connection::{Connection, Lock};
use super::dialect::{Dialect, quote_table};
use super::structure;
use crate::model::error::{Error, Result};
use crate::model::param::Param;
use crate::model::table::TableName;
use crate::model::wording::count;

const HOLDS: &str = "backroom_holds";

/// Each hold's name and condition.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Holds(pub Vec<(String, String)>);

impl Holds {
    pub fn on(warehouse: &mut dyn Connection, table: &TableName) -> Result<Self> {
        if !warehouse.has(&HOLDS.into())? {
            return Ok(Self::default());
        }
        let rows = warehouse.rows(
            "select name, coalesce(row_condition, 'true'), target_table from backroom_holds order by name",
            &[],
        )?;
        let own = rows.into_iter().filter(|row| row[2].as_deref().is_some_and(|held| table.may_be(&held.into())));
        Ok(Self(own.filter_map(|row| row[0].clone().zip(row[1].clone())).collect()))
    }

    /// No other can be placed until the transaction ends.
    pub fn settled(warehouse: &mut dyn Connection, table: &TableName) -> Result<Self> {
        lock(warehouse, table)?;
        Self::on(warehouse, table)
    }

    /// True or false for every row, and never NULL.
    pub fn condition(&self) -> String {
        self.0.iter().fold("(false".to_owned(), |all, (_, condition)| format!("{all} or ({condition}\n) is true")) + ")"
    }

    /// Refuses a change to the rows that meet the condition, in which the table is `alias`, if any is held.
    pub fn forbid(
        &self,
        warehouse: &mut dyn Connection,
        (table, alias): (&TableName, &str),
        (condition, params): (&str, &[Param]),
    ) -> Result<()> {
        for (name, held) in &self.0 {
            let sql = format!(
                "select count(*) from (select * from {} where ({held}\n)) as {alias} where {condition}",
                quote_table(table)
            );
            if let Some(rows @ 1..) =
                warehouse.number(&sql, params).map_err(|error| error.within(format!("the hold `{name}`")))?
            {
                return Err(Error::conflict(format!(
                    "the hold `{name}` keeps {} of {table} that this load would overwrite or delete, so nothing was loaded",
                    count(rows, "row")
                )));
            }
        }
        Ok(())
    }
}

/// Gives the number of rows that it holds now.
pub fn place(warehouse: &mut dyn Connection, name: &str, table: &TableName, condition: Option<&str>) -> Result<i64> {
    warehouse.columns_of_existing(table)?;
    structure::ensure_plain(warehouse, table)?;
    warehouse.begin_reading()?;
    let rows = warehouse
        .count(&format!("{} where ({}\n)", quote_table(table), condition.unwrap_or("true")))
        .map_err(|error| error.within("the condition"))?;
    warehouse.run("rollback")?;
    warehouse.begin(&[(HOLDS, Lock::Exclusive)])?;
    lock(warehouse, table)?;
    warehouse.run("create table if not exists backroom_holds (name text not null primary key, target_table text not null, row_condition text)")?;
    let values = [name, table.identity(), condition.unwrap_or_default()].map(Param::text);
    warehouse.execute("insert into backroom_holds (name, target_table, row_condition) values ($1, $2, nullif($3, '')) on conflict do nothing", &values)?;
    if warehouse.number("select count(*) from backroom_holds where name = $1 and target_table = $2 and coalesce(row_condition, '') = $3", &values)? != Some(1) {
        return Err(Error::conflict(format!("the warehouse already has another hold called `{name}`")));
    }
    warehouse.run("commit").map(|_| rows)
}

/// False if there was none.
pub fn lift(warehouse: &mut dyn Connection, name: &str) -> Result<bool> {
    Ok(warehouse.has(&HOLDS.into())?
        && warehouse.execute("delete from backroom_holds where name = $1", &[Param::text(name)])? > 0)
}

/// SQLite's one write lock does the same.
fn lock(warehouse: &mut dyn Connection, table: &TableName) -> Result<()> {
    if warehouse.dialect() == Dialect::Postgres {
        warehouse.execute(
            "select pg_advisory_xact_lock(hashtextextended('backroom hold ' || $1::text, 0))",
            &[Param::text(table.bare())],
        )?;
    }
    Ok(())
}
