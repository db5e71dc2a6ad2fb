//! A lookup, with what its dimension's table says about it.

use super::own::Own;
use crate::model::column::ColumnType;
use crate::model::definition::target::Lookup;
use crate::model::error::{Error, Result};
use crate::model::name::hint;
use crate::model::table::TableName;
use crate::warehouse::connection::{TableColumn, find};
use crate::warehouse::dialect::{Dialect, quote_table};

/// Empty for a table that does not exist.
pub type ColumnsOf<'a> = dyn FnMut(&TableName) -> Result<Vec<TableColumn>> + 'a;

pub struct Join<'a> {
    pub lookup: &'a Lookup,
    pub table: TableName,
    pub own: Own,
    pub surrogate: String,
    pub into: String,
}

impl<'a> Join<'a> {
    pub fn read(dialect: Dialect, columns_of: &mut ColumnsOf<'_>, lookup: &'a Lookup) -> Result<Self> {
        let table = TableName::from(lookup.dimension.as_str());
        let columns = columns_of(&table)?;
        if columns.is_empty() {
            return Err(Error::invalid(format!(
                "the dimension {table} does not exist; load it before the tables that look it up"
            )));
        }
        let surrogate =
            match (&lookup.surrogate, &columns.iter().filter(|column| column.primary).collect::<Vec<_>>()[..]) {
                (Some(named), _) => named.to_string(),
                (None, [primary]) => primary.name.clone(),
                (None, _) => {
                    return Err(Error::invalid(format!(
                        "{table} has no primary key of one column; name the lookup's `surrogate`"
                    )));
                }
            };
        let names = lookup.own_columns.clone().unwrap_or_default();
        let history = lookup.as_of.iter().flat_map(|_| [&*names.valid_from, &*names.valid_to]);
        for needed in lookup.on.values().map(AsRef::as_ref).chain([surrogate.as_str()]).chain(history) {
            if find(&columns, needed).is_none() {
                let hint = hint(needed, columns.iter().map(|column| &column.name));
                return Err(Error::invalid(format!("the lookup needs a column `{needed}` in {table}{hint}")));
            }
        }
        let into = lookup.into.as_ref().map_or_else(|| surrogate.clone(), ToString::to_string);
        Ok(Self { lookup, table, own: Own::new(dialect, &names, columns), surrogate, into })
    }

    /// The table, or for a bridge one row of each group.
    pub fn members(&self) -> String {
        if !self.lookup.bridge {
            return quote_table(&self.table);
        }
        let names = &self.own.names;
        let shared =
            self.lookup.on.values().chain([&names.valid_from, &names.valid_to, &names.is_current]).map(AsRef::as_ref);
        let shared: Vec<&str> = shared.chain([self.surrogate.as_str()]).filter(|name| self.own.has(name)).collect();
        format!("(select distinct {} from {})", super::stage::list("", &shared), quote_table(&self.table))
    }

    /// The warehouses would not agree on what matches, or one would refuse and the other find nothing.
    pub fn check_types(&self, incoming: &[TableColumn]) -> Result<()> {
        let kinds = |ours: &str, theirs: &str| find(incoming, ours)?.kind.zip(self.own.kind(theirs));
        let mismatch = |ours: &str, theirs: &str, (a, b): (ColumnType, ColumnType)| {
            Err(Error::invalid(format!(
                "`{ours}` is {a}, but {}.{theirs} is {b}; a lookup needs the same type on both sides",
                self.table
            )))
        };
        for (ours, theirs) in &self.lookup.on {
            if let Some(pair) = kinds(ours, theirs).filter(|(a, b)| a != b && !(a.is_number() && b.is_number())) {
                return mismatch(ours, theirs, pair);
            }
        }
        match self.lookup.as_of.as_ref().and_then(|ours| Some((ours, kinds(ours, &self.own.names.valid_from)?))) {
            Some((ours, pair)) if mixes_clocks(pair) => mismatch(ours, &self.own.names.valid_from, pair),
            _ => Ok(()),
        }
    }
}

pub fn mixes_clocks(kinds: (ColumnType, ColumnType)) -> bool {
    use ColumnType::{Timestamp, Timestamptz};
    matches!(kinds, (Timestamp, Timestamptz) | (Timestamptz, Timestamp))
}
