//! The columns that a query gives, each with its origins.

use sqlparser::ast::{
    Cte, ExcludeSelectItem, Expr, Ident, JoinConstraint, JoinOperator, ObjectName, OrderBy, Query, RenameSelectItem,
    Select, SelectItem, SelectItemQualifiedWildcardKind, SetExpr, SetOperator, SetQuantifier, TableAlias, TableFactor,
    TableWithJoins, Values, Visit, WildcardAdditionalOptions,
};

use super::relation::{Origins, Relation, Scope, UNNAMED, last_word, unknown, word};
use super::tracer::Tracer;
use crate::sql::tables::read_by;

/// How the functions begin whose rows come from their arguments alone.
const PURE_FUNCTIONS: [&str; 7] = ["generate_s", "unnest", "json", "regexp_", "string_to_table", "range", "flatten"];
/// A value moves on by one column in each round of a recursion.
const MOST_ROUNDS: usize = 20;

impl Tracer<'_, '_> {
    pub(super) fn query(&mut self, query: &Query, outer: &Scope<'_>) -> Relation {
        let mut scope = Scope::within(outer);
        for (with, table) in query.with.iter().flat_map(|with| with.cte_tables.iter().map(move |table| (with, table))) {
            let relation = self.common_table(table, with.recursive, &scope);
            scope.common_tables.push((word(&table.alias.name), relation));
        }
        let relation = match &*query.body {
            SetExpr::Select(select) => self.select(select, &query.order_by, &scope),
            body => {
                scope.joined = self.set(body, &scope);
                self.origins(&query.order_by, &scope);
                scope.joined.clone()
            }
        };
        self.origins(&query.limit_clause, &scope);
        relation
    }

    fn common_table(&mut self, Cte { alias, query, .. }: &Cte, is_recursive: bool, outer: &Scope<'_>) -> Relation {
        let (name, names) = (word(&alias.name), column_names(Some(alias)));
        // SQLite needs no `recursive`.
        let refers_to_itself = read_by(query).contains(&name.as_str().into())
            && (is_recursive
                || self.describe(&vec![alias.name.clone()].into()).columns.is_empty()
                    && matches!(*query.body, SetExpr::SetOperation { .. }));
        if !refers_to_itself {
            return self.query(query, outer).renamed(names);
        }
        let mut relation = Relation::computed(Origins::new());
        for _ in 0..MOST_ROUNDS {
            let scope = Scope { common_tables: vec![(name.clone(), relation.clone())], ..Scope::within(outer) };
            let next = self.query(query, &scope).renamed(names.clone());
            if std::mem::replace(&mut relation, next) == relation {
                break;
            }
        }
        relation
    }

    fn set(&mut self, mut body: &SetExpr, scope: &Scope<'_>) -> Relation {
        // A chain of unions can be thousands long.
        let mut later = Vec::new();
        while let SetExpr::SetOperation { left, op, set_quantifier, right } = body {
            later.push((op, set_quantifier, right));
            body = left;
        }
        let first = match body {
            SetExpr::Select(select) => self.select(select, &None, scope),
            SetExpr::Query(query) => self.query(query, scope),
            SetExpr::Values(values) => self.values(values, scope),
            SetExpr::Insert(statement)
            | SetExpr::Update(statement)
            | SetExpr::Delete(statement)
            | SetExpr::Merge(statement) => self.statement(statement, scope),
            SetExpr::Table(table) => self.table(
                &[&table.schema_name, &table.table_name]
                    .into_iter()
                    .flatten()
                    .map(Ident::new)
                    .collect::<Vec<_>>()
                    .into(),
                scope,
            ),
            SetExpr::SetOperation { .. } => Relation::default(),
        };
        later.into_iter().rev().fold(first, |all, (operator, quantifier, next)| {
            let next = self.set(next, scope);
            let is_by_name =
                matches!(quantifier, SetQuantifier::ByName | SetQuantifier::AllByName | SetQuantifier::DistinctByName);
            if matches!(operator, SetOperator::Except | SetOperator::Minus) {
                all
            } else {
                all.stacked(&next, is_by_name)
            }
        })
    }

    pub(super) fn values(&mut self, values: &Values, scope: &Scope<'_>) -> Relation {
        let rows = values.rows.iter().map(|row| self.row(&row.content, scope));
        rows.reduce(|all, row| all.stacked(&row, false)).unwrap_or_default()
    }

    pub(super) fn row(&mut self, values: &[Expr], scope: &Scope<'_>) -> Relation {
        let columns = (1..).zip(values).map(|(number, value)| (format!("column{number}"), self.origins(value, scope)));
        Relation { columns: columns.collect(), open: Vec::new() }
    }

    fn select(&mut self, select: &Select, order: &Option<OrderBy>, outer: &Scope<'_>) -> Relation {
        let mut scope = Scope { windows: &select.named_window, ..Scope::within(outer) };
        self.add_tables(&select.from, &mut scope);
        let relation = self.project(&select.projection, &mut scope);
        for condition in [&select.selection, &select.having, &select.qualify] {
            self.origins(condition, &scope);
        }
        self.origins(&select.group_by, &scope);
        self.origins(&select.distinct, &scope);
        self.origins(order, &scope);
        if let Some(into) = &select.into {
            let parts = match into.targets.first() {
                Some(Expr::Identifier(name)) => vec![name.clone()],
                Some(Expr::CompoundIdentifier(parts)) => parts.clone(),
                _ => return relation,
            };
            self.create(&parts.into(), into.temporary, &relation);
        }
        relation
    }

    pub(super) fn project(&mut self, items: &[SelectItem], scope: &mut Scope<'_>) -> Relation {
        let mut all = Relation::default();
        for item in items {
            let single = |name, origins| Relation { columns: vec![(name, origins)], open: Vec::new() };
            let part = match item {
                SelectItem::UnnamedExpr(value) => single(label(value), self.origins(value, scope)),
                SelectItem::ExprWithAlias { expr, alias } => {
                    let origins = self.origins(expr, scope);
                    scope.earlier.push((word(alias), origins.clone()));
                    single(word(alias), origins)
                }
                SelectItem::ExprWithAliases { expr, aliases } => {
                    Relation::computed(self.origins(expr, scope)).renamed(aliases.iter().map(word).collect())
                }
                SelectItem::Wildcard(options) => self.star(scope.joined.clone(), options, scope),
                SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(alias), options) => self
                    .star(
                        scope.relation(&last_word(alias)).cloned().unwrap_or(Relation::computed(unknown())),
                        options,
                        scope,
                    ),
                SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::Expr(value), _) => {
                    Relation::computed(self.origins(value, scope))
                }
            };
            all = all.beside(part, &[]);
        }
        all
    }

    fn star(&mut self, mut all: Relation, options: &WildcardAdditionalOptions, scope: &Scope<'_>) -> Relation {
        let mut left_out: Vec<String> = match &options.opt_exclude {
            Some(ExcludeSelectItem::Single(name)) => vec![last_word(name)],
            Some(ExcludeSelectItem::Multiple(names)) => names.iter().map(last_word).collect(),
            None => Vec::new(),
        };
        left_out.extend(
            options
                .opt_except
                .iter()
                .flat_map(|except| [&except.first_element].into_iter().chain(&except.additional_elements))
                .map(word),
        );
        all.columns.retain(|(name, _)| !left_out.contains(name));
        let renames = match &options.opt_rename {
            Some(RenameSelectItem::Single(one)) => std::slice::from_ref(one),
            Some(RenameSelectItem::Multiple(several)) => several,
            None => &[],
        };
        for (name, origins) in &mut all.columns {
            if let Some(new) = options
                .opt_replace
                .iter()
                .flat_map(|replace| &replace.items)
                .find(|new| word(&new.column_name) == *name)
            {
                *origins = self.origins(&new.expr, scope);
            }
            if let Some(new) = renames.iter().find(|new| word(&new.ident) == *name) {
                *name = word(&new.alias);
            }
        }
        all
    }

    pub(super) fn add_tables(&mut self, tables: &[TableWithJoins], scope: &mut Scope<'_>) {
        for table in tables {
            let joined = self.joins(table, scope);
            scope.joined = std::mem::take(&mut scope.joined).beside(joined, &[]);
        }
    }

    fn joins(&mut self, TableWithJoins { relation, joins }: &TableWithJoins, scope: &mut Scope<'_>) -> Relation {
        let mut left = self.factor(relation, scope);
        for join in joins {
            // What is lateral sees the tables before it.
            let before = scope.joined.clone();
            scope.joined = before.clone().beside(left.clone(), &[]);
            let right = self.factor(&join.relation, scope);
            scope.joined = std::mem::take(&mut scope.joined).beside(right.clone(), &[]);
            self.origins(&join.join_operator, scope);
            scope.joined = before;
            let shared = match constraint(&join.join_operator) {
                Some(JoinConstraint::Using(names)) => names.iter().map(last_word).collect(),
                Some(JoinConstraint::Natural) => left
                    .columns
                    .iter()
                    .map(|(name, _)| name.clone())
                    .filter(|name| right.listed(name).is_some())
                    .collect(),
                _ => Vec::new(),
            };
            left = left.beside(right, &shared);
            self.findings.mentioned.extend(shared.iter().filter_map(|name| left.listed(name)).flatten());
        }
        left
    }

    pub(super) fn factor(&mut self, factor: &TableFactor, scope: &mut Scope<'_>) -> Relation {
        let (relation, own_name, alias) = match factor {
            TableFactor::Table { name, args: None, alias, .. } => (self.table(name, scope), last_word(name), alias),
            TableFactor::Table { name, args, alias, .. } => (self.function(name, args, scope), last_word(name), alias),
            TableFactor::Function { name, args, alias, .. } => {
                (self.function(name, args, scope), last_word(name), alias)
            }
            TableFactor::Derived { subquery, alias, .. } => (self.query(subquery, scope), String::new(), alias),
            TableFactor::NestedJoin { table_with_joins, alias } => {
                (self.joins(table_with_joins, scope), String::new(), alias)
            }
            TableFactor::UNNEST { array_exprs, alias, .. } => {
                (Relation::computed(self.origins(array_exprs, scope)), "unnest".into(), alias)
            }
            TableFactor::Pivot { table, alias, .. } | TableFactor::Unpivot { table, alias, .. } => {
                self.factor(table, &mut Scope::within(scope));
                (self.gap("a pivot is not followed".into()), String::new(), alias)
            }
            _ => (
                self.gap("a table that is made of XML, JSON or a pattern is not followed".into()),
                String::new(),
                &None,
            ),
        };
        let relation = relation.renamed(column_names(alias.as_ref()));
        scope.named.push((alias.as_ref().map_or(own_name, |alias| word(&alias.name)), relation.clone()));
        relation
    }

    fn table(&mut self, name: &ObjectName, scope: &Scope<'_>) -> Relation {
        scope.common_table(&last_word(name)).filter(|_| name.0.len() == 1).cloned().unwrap_or_else(|| self.read(name))
    }

    fn function(&mut self, name: &ObjectName, arguments: &impl Visit, scope: &Scope<'_>) -> Relation {
        let (name, origins) = (last_word(name), self.origins(arguments, scope));
        match PURE_FUNCTIONS.iter().any(|start| name.starts_with(start)) {
            true => Relation::computed(origins),
            false => self.gap(format!("what the function {name} reads is not known")),
        }
    }
}

fn column_names(alias: Option<&TableAlias>) -> Vec<String> {
    alias.iter().flat_map(|alias| &alias.columns).map(|column| word(&column.name)).collect()
}

/// The name that a column gets without `as`.
fn label(value: &Expr) -> String {
    match value {
        Expr::Identifier(name) => word(name),
        Expr::CompoundIdentifier(parts) => parts.last().map(word).unwrap_or_default(),
        Expr::Nested(inner) | Expr::Cast { expr: inner, .. } | Expr::Collate { expr: inner, .. } => label(inner),
        Expr::Function(function) => last_word(&function.name),
        _ => UNNAMED.into(),
    }
}

fn constraint(operator: &JoinOperator) -> Option<&JoinConstraint> {
    use JoinOperator::{FullOuter, Inner, Join, Left, LeftOuter, Right, RightOuter};
    match operator {
        Join(on) | Inner(on) | Left(on) | LeftOuter(on) | Right(on) | RightOuter(on) | FullOuter(on) => Some(on),
        _ => None,
    }
}
