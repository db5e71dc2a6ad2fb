//! What has been found so far, and the catalog that is asked about tables.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use regex::Regex;
use sqlparser::ast::{self, ObjectName};
use sqlparser::dialect::{Dialect, GenericDialect, PostgreSqlDialect, SQLiteDialect};
use sqlparser::parser::Parser;

use super::relation::{Origins, Relation, Scope, unknown};
use crate::model::lineage::wiring::Wiring;
use crate::model::table::TableName;
use crate::sql::tables::table_name;

/// Of views on views.
const DEEPEST: usize = 40;

#[derive(Clone, Debug)]
pub struct Described {
    /// Its one name, however the SQL spells it.
    pub name: TableName,
    /// Empty where they are not known.
    pub columns: Vec<String>,
    /// A view's query, or the statement that made it.
    pub view: Option<String>,
}

pub type Catalog<'a> = dyn FnMut(&TableName) -> Described + 'a;

/// What lasts from one statement of a script to the next.
#[derive(Default)]
pub struct Findings {
    pub(super) wiring: Wiring<TableName>,
    pub(super) described: HashMap<TableName, Described>,
    pub(super) created: BTreeSet<TableName>,
    /// Those that are gone when the script ends.
    pub(super) transient: BTreeSet<TableName>,
    /// Those that are written in columns whose names are not known.
    pub(super) untraced: BTreeSet<TableName>,
    /// The origins of every expression, also of those that only filter, join or sort.
    pub(super) mentioned: Origins,
}

pub(super) struct Tracer<'a, 'b> {
    pub findings: &'a mut Findings,
    pub catalog: &'a mut Catalog<'b>,
    pub depth: usize,
}

pub(super) fn parse(text: &str) -> Option<ast::Statement> {
    let dialects: [&dyn Dialect; 3] = [&PostgreSqlDialect {}, &SQLiteDialect {}, &GenericDialect {}];
    // The parser would take PostgreSQL's `only` for a table's name.
    static ONLY: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"(?i)\b(from|join|update|into|using)\s+only\s").ok());
    let text = ONLY.as_ref()?.replace_all(text, "$1 ");
    dialects.into_iter().find_map(|dialect| Parser::parse_sql(dialect, &text).ok())?.pop()
}

impl Tracer<'_, '_> {
    pub fn describe(&mut self, name: &ObjectName) -> Described {
        self.findings.described.entry(table_name(name)).or_insert_with_key(&mut *self.catalog).clone()
    }

    /// A view's values come from its tables, as they are when it is read.
    pub fn read(&mut self, name: &ObjectName) -> Relation {
        let Described { name, columns, view } = self.describe(name);
        self.findings.wiring.inputs.insert(name.clone());
        let Some(definition) = view else { return Relation::of_table(&name, &columns) };
        self.depth += 1;
        let relation = match parse(&definition).filter(|_| self.depth < DEEPEST) {
            Some(ast::Statement::Query(query) | ast::Statement::CreateView(ast::CreateView { query, .. })) => {
                self.query(&query, &Scope::default())
            }
            _ => self.gap(format!("the view {name} cannot be read")),
        };
        self.depth -= 1;
        relation.renamed(columns.iter().map(|name| name.to_lowercase()).collect())
    }

    pub fn gap(&mut self, what: String) -> Relation {
        self.findings.wiring.gaps.insert(what);
        Relation::computed(unknown())
    }
}
