//! A warehouse's tables, views and indexes.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use crate::model::lineage::name::short_table_name;
use crate::model::table::TableName;

/// Names are without a default schema.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Inventory {
    pub is_postgres: bool,
    pub tables: BTreeMap<TableName, Listed>,
    pub indexes: BTreeMap<TableName, Index>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Listed {
    /// A materialized view is a table that has a definition.
    pub is_view: bool,
    pub definition: Option<String>,
    pub columns: Vec<String>,
    pub primary_key: Vec<String>,
    pub partitions: Vec<TableName>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Index {
    pub table: TableName,
    /// Such an index does its work without being read.
    pub is_constraint: bool,
}

/// Finds the table that a query means, without knowing its search path.
pub struct Finder<'a> {
    pub inventory: &'a Inventory,
    /// Each name, and the table that it counts for.
    by_bare_name: HashMap<&'a str, Vec<(&'a TableName, &'a TableName)>>,
}

/// Of the database itself, or of Backroom.
pub fn is_internal(table: &TableName) -> bool {
    let (schema, bare) = (table.schema().unwrap_or_default(), table.bare());
    ["information_schema", "sys"].contains(&schema)
        || ["", "dual"].contains(&table.as_str())
        || [schema, bare].iter().any(|part| ["pg_", "sqlite_", "backroom_"].iter().any(|start| part.starts_with(start)))
}

impl<'a> Finder<'a> {
    pub fn new(inventory: &'a Inventory) -> Self {
        let mut by_bare_name = HashMap::<_, Vec<_>>::new();
        for (table, listed) in &inventory.tables {
            for name in listed.partitions.iter().chain([table]) {
                by_bare_name.entry(name.bare()).or_default().push((name, table));
            }
        }
        Self { inventory, by_bare_name }
    }

    /// In any schema.
    pub fn called(&self, bare: &str) -> impl Iterator<Item = &'a TableName> {
        self.by_bare_name.get(bare).into_iter().flatten().map(|(_, table)| *table)
    }

    /// One that is not listed keeps its name.
    pub fn find(&self, written: &TableName) -> TableName {
        let name = short_table_name(written.as_str());
        let namesakes = self.by_bare_name.get(name.bare()).map_or(&[][..], Vec::as_slice);
        // SQLite has no schemas, so one in a query is another warehouse's for the same table.
        let is_open = written.schema().is_none() || !self.inventory.is_postgres;
        let only = namesakes.first().filter(|_| is_open && namesakes.len() == 1);
        namesakes.iter().find(|(own, _)| **own == name).or(only).map_or(name, |(_, table)| (*table).clone())
    }
}
