//! Legal holds, which live beside the rows that they keep.
//!
//! Whatever deletes or overwrites rows reads a table's holds under a lock that placing one needs too. So once a hold has
//! been placed, nothing that has not seen it can commit.

use std::collections::BTreeMap;

use super::connection::{Connection, Lock};
use super::dialect::{Dialect, quote, quote_table};
use super::references::References;
use super::structure;
use crate::model::error::{Error, Result};
use crate::model::param::Param;
use crate::model::retention::{HeldRows, Reference};
use crate::model::table::TableName;
use crate::model::wording::count;
use crate::sql::query::{columns_in, parse_condition};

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
    fn forbid(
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

/// Refuses a load's change to the rows that meet the condition, in which the table is `alias`, if one of them is held.
/// A delete also reaches the rows that point to them by a foreign key, since that may cascade.
pub fn guard(
    warehouse: &mut dyn Connection,
    (table, alias): (&TableName, &str),
    (condition, params): (&str, &[Param]),
    is_delete: bool,
) -> Result<()> {
    let root = match warehouse.dialect() {
        Dialect::Postgres => warehouse.value(
            "select replace(pg_partition_root(to_regclass($1::text))::text, '\"', '')",
            &[Param::text(quote_table(table))],
        )?,
        Dialect::Sqlite => None,
    };
    let root = root.map_or(table.clone(), TableName::from);
    Holds::settled(warehouse, &root)?.forbid(warehouse, (table, alias), (condition, params))?;
    if !is_delete || !warehouse.has(&HOLDS.into())? {
        return Ok(());
    }
    let references = References::find(warehouse, &[])?;
    let mut open = vec![(vec![root], format!("{} as {alias} where {condition}", quote_table(table)))];
    while let Some((path, rows)) = open.pop() {
        for Reference { table, columns, parent_columns, .. } in
            references.to(&path[0]).filter(|key| !path.contains(&key.table))
        {
            let [own, theirs] = [columns, parent_columns]
                .map(|names| names.iter().map(|name| quote(name)).collect::<Vec<_>>().join(", "));
            let pointing = format!("({own}) in (select {theirs} from {rows})");
            Holds::settled(warehouse, table)?.forbid(warehouse, (table, "pointing"), (&pointing, params))?;
            open.push((
                [std::slice::from_ref(table), &path].concat(),
                format!("{} where {pointing}", quote_table(table)),
            ));
        }
    }
    Ok(())
}

/// By name.
pub fn all(warehouse: &mut dyn Connection) -> Result<BTreeMap<String, HeldRows>> {
    if !warehouse.has(&HOLDS.into())? {
        return Ok(BTreeMap::new());
    }
    let rows = warehouse.rows("select name, target_table, row_condition from backroom_holds", &[])?;
    Ok(rows
        .into_iter()
        .filter_map(|row| {
            Some((row[0].clone()?, HeldRows { table: row[1].clone()?.into(), condition: row[2].clone() }))
        })
        .collect())
}

/// Whether the hold's table is there without it.
pub fn is_lost(warehouse: &mut dyn Connection, name: &str, rows: &HeldRows) -> Result<bool> {
    Ok(all(warehouse)?.get(name) != Some(rows) && warehouse.has(&rows.table)?)
}

pub fn rename(warehouse: &mut dyn Connection, old: &str, new: &str) -> Result<()> {
    warehouse.execute("update backroom_holds set name = $1 where name = $2", &[new, old].map(Param::text)).map(drop)
}

/// A table that has been renamed would otherwise lose its hold.
pub fn ensure_none_is_adrift(warehouse: &mut dyn Connection) -> Result<()> {
    for (name, HeldRows { table, .. }) in all(warehouse)? {
        if !warehouse.has(&table)? {
            return Err(Error::conflict(format!(
                "the hold `{name}` is on {table}, which no longer exists, so nothing is purged. If the table has another name now, place a hold on that; then lift this one"
            )));
        }
    }
    Ok(())
}

/// Gives the number of rows that it holds now.
pub fn place(warehouse: &mut dyn Connection, name: &str, table: &TableName, condition: Option<&str>) -> Result<i64> {
    let columns = warehouse.columns_of_existing(table)?;
    // SQLite takes an unknown name in double quotes for a text, and the hold would never match.
    for name in condition.map(parse_condition).transpose()?.iter().flat_map(columns_in) {
        if condition.is_some_and(|text| text.contains(&quote(&name)))
            && !columns.iter().any(|column| column.name.eq_ignore_ascii_case(&name))
        {
            return Err(Error::invalid(format!("the condition: {table} has no column `{name}`")));
        }
    }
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
