//! Gives SQLite the forms of `alter table` that only PostgreSQL has, so that one file serves both.

use crate::model::error::Result;
use crate::sql::alter::{Alteration, ColumnChange};
use crate::warehouse::connection::Connection;
use crate::warehouse::connection::find;
use crate::warehouse::dialect::{quote, quote_table};

pub fn on_sqlite(
    warehouse: &mut dyn Connection,
    Alteration { table, if_table_exists, column, change }: &Alteration,
) -> Result<()> {
    let columns = warehouse.columns(table)?;
    let (is_there, table, column) = (find(&columns, column).is_some(), quote_table(table), quote(column));
    let statements = match change {
        _ if columns.is_empty() && *if_table_exists => Vec::new(),
        ColumnChange::Add { if_missing: true, .. } if is_there => Vec::new(),
        ColumnChange::Drop { if_there: true } if !is_there => Vec::new(),
        ColumnChange::Add { definition, .. } => vec![format!("alter table {table} add column {definition}")],
        ColumnChange::Drop { .. } => vec![format!("alter table {table} drop column {column}")],
        ColumnChange::Rename { to } => vec![format!("alter table {table} rename column {column} to {to}")],
        ColumnChange::Retype { declared, using } => vec![
            format!("alter table {table} add column backroom_new {declared}"),
            // SQLite's own cast would turn a date into its year, and text that is no number into zero.
            format!(
                "update {table} set backroom_new = {}",
                using
                    .as_ref()
                    .filter(|using| !using.to_lowercase().starts_with(&format!("cast({column} as")))
                    .unwrap_or(&column)
            ),
            format!("alter table {table} drop column {column}"),
            format!("alter table {table} rename column backroom_new to {column}"),
        ],
    };
    statements.iter().try_for_each(|statement| warehouse.run(statement).map(drop))
}
