//! Reads an `alter table` that changes one column, in PostgreSQL's words.

use sqlparser::ast::{self, AlterColumnOperation, AlterTableOperation};
use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::parser::Parser;

use super::tables::table_name;
use crate::model::table::TableName;

pub struct Alteration {
    pub table: TableName,
    pub if_table_exists: bool,
    /// In lower case.
    pub column: String,
    pub change: ColumnChange,
}

pub enum ColumnChange {
    Add { definition: String, if_missing: bool },
    Drop { if_there: bool },
    Rename { to: String },
    Retype { declared: String, using: Option<String> },
}

/// None for any other statement.
pub fn alteration(text: &str) -> Option<Alteration> {
    let ast::Statement::AlterTable(alter) = Parser::parse_sql(&PostgreSqlDialect {}, text).ok()?.pop()? else {
        return None;
    };
    let (column, change) = match &alter.operations[..] {
        [AlterTableOperation::AddColumn { if_not_exists, column_def, .. }] => {
            (&column_def.name, ColumnChange::Add { definition: column_def.to_string(), if_missing: *if_not_exists })
        }
        [AlterTableOperation::DropColumn { column_names, if_exists, .. }] if column_names.len() == 1 => {
            (&column_names[0], ColumnChange::Drop { if_there: *if_exists })
        }
        [
            AlterTableOperation::AlterColumn {
                column_name,
                op: AlterColumnOperation::SetDataType { data_type, using, .. },
            },
        ] => (
            column_name,
            ColumnChange::Retype { declared: data_type.to_string(), using: using.as_ref().map(ToString::to_string) },
        ),
        [AlterTableOperation::RenameColumn { old_column_name, new_column_name }] => {
            (old_column_name, ColumnChange::Rename { to: new_column_name.to_string() })
        }
        _ => return None,
    };
    Some(Alteration {
        table: table_name(&alter.name),
        if_table_exists: alter.if_exists,
        column: column.value.to_lowercase(),
        change,
    })
}
