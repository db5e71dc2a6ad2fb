//! Which tables a statement reads and writes, as far as it can be parsed.

use std::ops::ControlFlow;

use sqlparser::ast::{self, FromTable, ObjectName, Query, TableFactor, TableObject, Visit, Visitor};
use sqlparser::dialect::{Dialect, PostgreSqlDialect, SQLiteDialect};
use sqlparser::parser::Parser;

use crate::model::table::TableName;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Touched {
    pub reads: Vec<TableName>,
    pub writes: Vec<TableName>,
    /// Common table expressions and temporary tables, which no other job can see.
    private: Vec<TableName>,
}

/// A statement that neither dialect can parse adds nothing: the job's `reads` and `writes` are for those.
pub fn touched<'a>(statements: impl IntoIterator<Item = &'a str>) -> Touched {
    let mut touched = Touched::default();
    for text in statements {
        let dialects: [&dyn Dialect; 2] = [&PostgreSqlDialect {}, &SQLiteDialect {}];
        if let Some(parsed) = dialects.into_iter().find_map(|dialect| Parser::parse_sql(dialect, text).ok()) {
            let _ = parsed.visit(&mut touched);
        }
    }
    touched.finish()
}

pub fn read_by(query: &Query) -> Vec<TableName> {
    let mut touched = Touched::default();
    let _ = query.visit(&mut touched);
    touched.finish().reads
}

impl Touched {
    fn finish(mut self) -> Self {
        for tables in [&mut self.reads, &mut self.writes] {
            tables.retain(|table| !self.private.contains(table));
            tables.sort();
            tables.dedup();
        }
        self
    }
}

impl Visitor for Touched {
    type Break = ();

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        for cte in query.with.iter().flat_map(|with| &with.cte_tables) {
            let name = TableName::from(cte.alias.name.value.as_str());
            // `with sales as (select … from sales)` still reads the table.
            if query.with.as_ref().is_some_and(|with| with.recursive) || !read_by(&cte.query).contains(&name) {
                self.private.push(name);
            }
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<()> {
        self.reads.extend(table_of(factor));
        ControlFlow::Continue(())
    }

    fn post_visit_statement(&mut self, statement: &ast::Statement) -> ControlFlow<()> {
        use ast::Statement as Sql;
        match statement {
            Sql::Insert(ast::Insert { table: TableObject::TableName(name), .. }) => self.writes.push(table_name(name)),
            Sql::Update(update) => self.writes.extend(table_of(&update.table.relation)),
            Sql::Merge(merge) => self.writes.extend(table_of(&merge.table)),
            Sql::Delete(ast::Delete {
                from: FromTable::WithFromKeyword(from) | FromTable::WithoutKeyword(from),
                ..
            }) => {
                self.writes.extend(from.first().and_then(|table| table_of(&table.relation)));
            }
            Sql::CreateTable(create) if create.temporary => self.private.push(table_name(&create.name)),
            Sql::CreateTable(create) => self.writes.push(table_name(&create.name)),
            Sql::CreateView(create) => self.writes.push(table_name(&create.name)),
            Sql::AlterTable(alter) => self.writes.push(table_name(&alter.name)),
            Sql::Truncate(truncate) => {
                self.writes.extend(truncate.table_names.iter().map(|table| table_name(&table.name)))
            }
            Sql::Drop { object_type: ast::ObjectType::Table | ast::ObjectType::View, names, .. } => {
                self.writes.extend(names.iter().map(table_name));
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }
}

fn table_of(factor: &TableFactor) -> Option<TableName> {
    match factor {
        TableFactor::Table { name, args: None, .. } => Some(table_name(name)),
        _ => None,
    }
}

pub(super) fn table_name(name: &ObjectName) -> TableName {
    let parts: Vec<&str> = name.0.iter().filter_map(|part| Some(part.as_ident()?.value.as_str())).collect();
    parts.join(".").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sees_through_subqueries_ctes_and_temporary_tables() {
        let touched = touched([
            "create temp table work as select * from Staging.Orders",
            "with big as (select * from work) insert into totals select * from big where id in (select id from \"Keep\")",
            "insert or replace into marks select * from generate_series(1, 3)",
        ]);
        assert_eq!(touched.reads, ["keep".into(), "staging.orders".into()]);
        assert_eq!(touched.writes, ["marks".into(), "totals".into()]);
    }
}
