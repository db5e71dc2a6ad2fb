//! Which rows point to which: by the loads' lookups, and by the warehouse's own foreign keys.

use std::collections::{BTreeMap, BTreeSet};

use super::connection::Connection;
use super::dialect::{Dialect, quote, quote_table};
use crate::model::error::{Error, Result};
use crate::model::retention::Reference;
use crate::model::table::TableName;

/// Each row is a key's ID, its table, its parent, and one pair of their columns. A key to a partition counts for its table.
const POSTGRES_KEYS: &str = "select k.oid::text, replace(k.conrelid::regclass::text, '\"', ''), replace(coalesce(pg_partition_root(k.confrelid), k.confrelid)::regclass::text, '\"', ''), a.attname::text, b.attname::text
    from pg_constraint k cross join unnest(k.conkey, k.confkey) with ordinality as pair (ours, theirs, place)
    join pg_attribute a on a.attrelid = k.conrelid and a.attnum = pair.ours
    join pg_attribute b on b.attrelid = k.confrelid and b.attnum = pair.theirs
    where k.contype = 'f' and k.conparentid = 0 order by k.oid, pair.place";
const SQLITE_KEYS: &str = r#"select t.name || ' ' || k.id, t.name, k."table", lower(k."from"), lower(k."to")
    from sqlite_schema t, pragma_foreign_key_list(t.name) k where t.type = 'table' order by t.name, k.id, k.seq"#;

pub struct References(Vec<Reference>);

impl References {
    /// Leaves out the lookups whose tables or columns are not there.
    pub fn find(warehouse: &mut dyn Connection, lookups: &[Reference]) -> Result<Self> {
        let mut found = BTreeSet::new();
        for (mut reference, is_certain) in foreign_keys(warehouse)?
            .into_iter()
            .map(|key| (key, true))
            .chain(lookups.iter().map(|lookup| (lookup.clone(), false)))
        {
            let (own, theirs) = (warehouse.columns(&reference.table)?, warehouse.columns(&reference.parent)?);
            if reference.parent_columns.is_empty() {
                reference.parent_columns =
                    theirs.iter().filter(|column| column.primary).map(|column| column.name.clone()).collect();
            }
            if reference.columns.is_empty() {
                reference.columns.clone_from(&reference.parent_columns);
            }
            let is_there = !theirs.is_empty()
                && !reference.columns.is_empty()
                && reference.columns.iter().all(|name| own.iter().any(|column| column.name == *name));
            // A key that cannot be followed must stop a purge of its parent, which could cascade.
            if is_there || (is_certain && !theirs.is_empty()) {
                found.insert(reference);
            }
        }
        Ok(Self(found.into_iter().collect()))
    }

    pub fn to<'a>(&'a self, parent: &'a TableName) -> impl Iterator<Item = &'a Reference> {
        self.0.iter().filter(|reference| reference.parent.may_be(parent))
    }

    pub fn from<'a>(&'a self, table: &'a TableName) -> impl Iterator<Item = &'a Reference> {
        self.0.iter().filter(|reference| {
            reference.table.identity() == table.identity() && reference.parent.identity() != table.identity()
        })
    }

    /// Holds for the rows of `parent` that others point to.
    pub fn in_use(&self, parent: &TableName) -> String {
        any(self.to(parent).map(|reference| pointed_to(reference, "true")))
    }

    /// For each table that these rows point to, the condition on its rows.
    pub fn parents(&self, table: &TableName, rows: &str) -> BTreeMap<TableName, String> {
        let of = |parent: &TableName| {
            any(self
                .from(table)
                .filter(|reference| reference.parent.identity() == parent.identity())
                .map(|reference| pointed_to(reference, rows)))
        };
        self.from(table).map(|reference| (reference.parent.identity().into(), of(&reference.parent))).collect()
    }

    /// Parents first, so that deleting from one table frees no row of a later one.
    pub fn in_order(&self, tables: &[TableName]) -> Vec<TableName> {
        let (mut left, mut ordered) = (tables.to_vec(), Vec::new());
        while !left.is_empty() {
            let is_free = |table: &TableName| {
                self.from(table)
                    .all(|reference| left.iter().all(|other| other.identity() != reference.parent.identity()))
            };
            ordered.push(left.remove(left.iter().position(is_free).unwrap_or(0)));
        }
        ordered
    }
}

fn any(conditions: impl Iterator<Item = String>) -> String {
    conditions.fold("(false".to_owned(), |all, one| format!("{all} or {one}")) + ")"
}

/// `distinct` keeps the set as small as the parent, so that PostgreSQL hashes it.
fn pointed_to(reference: &Reference, rows: &str) -> String {
    let list = |names: &[String]| names.iter().map(|name| quote(name)).collect::<Vec<_>>().join(", ");
    format!(
        "(({}) in (select distinct {} from {} where {rows})) is true",
        list(&reference.parent_columns),
        list(&reference.columns),
        quote_table(&reference.table)
    )
}

fn foreign_keys(warehouse: &mut dyn Connection) -> Result<Vec<Reference>> {
    let sql = if warehouse.dialect() == Dialect::Postgres { POSTGRES_KEYS } else { SQLITE_KEYS };
    let rows = warehouse.rows(sql, &[]).map_err(|error: Error| error.within("cannot read the foreign keys"))?;
    let key = |pairs: &[Vec<Option<String>>]| {
        let all = |index: usize| pairs.iter().filter_map(|pair| pair[index].clone()).collect();
        Some(Reference {
            table: pairs[0][1].clone()?.into(),
            columns: all(3),
            parent: pairs[0][2].clone()?.into(),
            parent_columns: all(4),
        })
    };
    Ok(rows.chunk_by(|a, b| a[0] == b[0]).filter_map(key).collect())
}
