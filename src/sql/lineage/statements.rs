//! What statements write, and what a whole script comes to.

use crate::sql::shape::shape;
use sqlparser::ast::{
    self, AlterTableOperation, Assignment, AssignmentTarget, Expr, FromTable, MergeAction, MergeInsertKind,
    MergeUpdateKind, ObjectName, ObjectType, OnConflictAction, OnInsert, RenameTableNameKind, SelectItem, SetExpr,
    TableFactor, TableObject, UpdateTableFromKind,
};

use super::relation::{Relation, Scope, UNNAMED, last_word, unknown, word};
use super::tracer::{Catalog, Described, Findings, Tracer, parse};
use crate::model::lineage::wiring::{Origin, Wiring};
use crate::model::table::TableName;
use crate::sql::script::Statement;

const MOVING_ROWS: [&str; 8] = ["select", "with", "insert", "replace", "update", "delete", "merge", "truncate"];
const OPAQUE: [&str; 5] = ["do", "call", "execute", "copy", "refresh"];

/// As if a query's rows were a table's. Also gives that table's columns, if they are all known.
pub fn of_query(text: &str, output: &TableName, catalog: &mut Catalog<'_>) -> (Wiring<TableName>, Vec<String>) {
    let mut findings = Findings::default();
    let mut tracer = Tracer { findings: &mut findings, catalog, depth: 0 };
    let relation = match parse(text) {
        Some(ast::Statement::Query(query)) => tracer.query(&query, &Scope::default()),
        _ => tracer.gap("the query cannot be read".into()),
    };
    tracer.write(output, &relation);
    (
        findings.finish(),
        relation.columns.into_iter().map(|(name, _)| name).filter(|_| relation.open.is_empty()).collect(),
    )
}

impl Findings {
    /// Before it is run, while the catalog is as the statement finds it.
    pub fn add(&mut self, statement: &Statement, catalog: &mut Catalog<'_>) {
        let (verb, mut tracer) = (statement.verb(), Tracer { findings: self, catalog, depth: 0 });
        let shapes_tables =
            ["create", "drop", "alter"].contains(&verb) && ["table", "view"].contains(&statement.object());
        let parsed = (MOVING_ROWS.contains(&verb) || shapes_tables).then(|| parse(&statement.text));
        let is_opaque = match &parsed {
            // Such a `select` can only be there for what its functions do.
            Some(Some(ast::Statement::Query(query))) => {
                matches!(&*query.body, SetExpr::Select(select) if select.into.is_none()) && verb == "select"
            }
            Some(parsed) => parsed.is_none() && (!shapes_tables || statement.has_word("select")),
            None => OPAQUE.contains(&verb),
        };
        if is_opaque {
            tracer.gap(format!("the `{verb}` on line {} is not followed", statement.line));
        }
        match parsed {
            Some(Some(parsed)) => drop(tracer.statement(&parsed, &Scope::default())),
            Some(None) if is_opaque => tracer.take_names(&statement.text),
            _ => {}
        }
        if !MOVING_ROWS.contains(&verb) || statement.has_word("into") && verb == "select" {
            self.described.clear();
        }
    }

    /// A table that does not outlast the script is passed through.
    pub fn finish(mut self) -> Wiring<TableName> {
        self.transient.clone().iter().for_each(|table| self.pass_through(table));
        let Self { mut wiring, transient, untraced, .. } = self;
        wiring.traced = wiring
            .outputs
            .iter()
            .filter(|table| !untraced.contains(table) && wiring.gaps.is_empty())
            .cloned()
            .collect();
        let read = wiring.links.iter().filter_map(|(_, _, origin)| {
            if let Origin::Column(table, _) = origin { Some(table.clone()) } else { None }
        });
        wiring.inputs.extend(read.collect::<Vec<_>>());
        wiring.map(|table| (!transient.contains(table)).then(|| table.clone()))
    }

    /// What came from its columns comes from their origins, and it has no links of its own any more.
    fn pass_through(&mut self, table: &TableName) {
        let wiring = &mut self.wiring;
        wiring.traced.extend((!self.untraced.remove(table) && wiring.gaps.is_empty()).then(|| table.clone()));
        let is_its = |origin: &Origin<TableName>| matches!(origin, Origin::Column(own, _) if own == table);
        for link in
            wiring.links.iter().filter(|(to, _, origin)| to != table && is_its(origin)).cloned().collect::<Vec<_>>()
        {
            let (mut open, mut seen, mut origins) = (vec![link.2.clone()], Vec::new(), Vec::new());
            while let Some(origin) = open.pop() {
                match &origin {
                    _ if seen.contains(&origin) => continue,
                    Origin::Column(_, column) if is_its(&origin) => open.extend(wiring.origins(table, column)),
                    _ => origins.push(origin.clone()),
                }
                seen.push(origin);
            }
            wiring.links.remove(&link);
            wiring.link(&link.0, &link.1, origins);
        }
        wiring.links.retain(|(to, ..)| to != table);
        wiring.traced.remove(table);
    }
}

impl Tracer<'_, '_> {
    /// Gives what it returns.
    pub(super) fn statement(&mut self, statement: &ast::Statement, outer: &Scope<'_>) -> Relation {
        use ast::Statement as Sql;
        let mut scope = Scope::within(outer);
        let returning = match statement {
            Sql::Query(query) => return self.query(query, outer),
            Sql::Insert(insert) => self.insert(insert, &mut scope),
            Sql::Update(update) => self.update(update, &mut scope),
            Sql::Delete(delete) => self.delete(delete, &mut scope),
            Sql::Merge(merge) => self.merge(merge, &mut scope).and(None),
            other => self.reshape(other).and(None),
        };
        self.project(returning.unwrap_or_default(), &mut scope)
    }

    /// Of a statement that cannot be parsed: its target, and the existing tables that follow `from` or `join`.
    fn take_names(&mut self, text: &str) {
        let shape = shape(text).replace(" if not exists ", " ").replace(['"', '`'], "");
        let words: Vec<&str> = shape.split([' ', '(', ')', ',', ';']).filter(|word| !word.is_empty()).collect();
        let named = |word: &str| ObjectName::from(word.split('.').map(ast::Ident::new).collect::<Vec<_>>());
        let opens_target = |pair: &&[&str]| {
            ["into", "update", "table", "view"].contains(&pair[0]) || (words[0], pair[0]) == ("delete", "from")
        };
        let target = words.windows(2).find(opens_target).map(|pair| self.describe(&named(pair[1])));
        self.findings.wiring.outputs.extend(
            target.filter(|target| words[0] == "create" || !target.columns.is_empty()).map(|target| target.name),
        );
        for pair in words.windows(2).skip(2).filter(|pair| ["from", "join"].contains(&pair[0])) {
            if !self.describe(&named(pair[1])).columns.is_empty() {
                self.read(&named(pair[1]));
            }
        }
    }

    fn insert<'a>(&mut self, insert: &'a ast::Insert, scope: &mut Scope<'_>) -> Option<&'a [SelectItem]> {
        let TableObject::TableName(name) = &insert.table else { return None };
        let rows = insert.source.as_ref().map(|query| self.query(query, scope)).unwrap_or_default();
        let alias = insert.table_alias.as_ref().map_or(last_word(name), |alias| word(&alias.alias));
        let target = self.target(name, alias, scope);
        scope.named.push(("excluded".into(), self.fill(&target, &insert.columns, &rows)));
        if let Some(OnInsert::OnConflict(conflict)) = &insert.on
            && let OnConflictAction::DoUpdate(update) = &conflict.action
        {
            self.assign(&target, &update.assignments, scope);
            self.origins(&update.selection, scope);
        }
        insert.returning.as_deref()
    }

    fn update<'a>(&mut self, update: &'a ast::Update, scope: &mut Scope<'_>) -> Option<&'a [SelectItem]> {
        let target = self.changed(&update.table.relation, scope)?;
        if let Some(UpdateTableFromKind::BeforeSet(from) | UpdateTableFromKind::AfterSet(from)) = &update.from {
            self.add_tables(from, scope);
        }
        self.assign(&target, &update.assignments, scope);
        self.origins(&update.selection, scope);
        update.returning.as_deref()
    }

    fn delete<'a>(&mut self, delete: &'a ast::Delete, scope: &mut Scope<'_>) -> Option<&'a [SelectItem]> {
        let (FromTable::WithFromKeyword(from) | FromTable::WithoutKeyword(from)) = &delete.from;
        let target = self.changed(&from.first()?.relation, scope)?;
        self.add_tables(delete.using.as_deref().unwrap_or_default(), scope);
        self.origins(&delete.selection, scope);
        self.findings.wiring.replaced.extend(
            (delete.selection.is_none() && delete.using.is_none() && delete.limit.is_none()).then_some(target.name),
        );
        delete.returning.as_deref()
    }

    fn merge(&mut self, merge: &ast::Merge, scope: &mut Scope<'_>) -> Option<()> {
        let source = self.factor(&merge.source, scope);
        let target = self.changed(&merge.table, scope)?;
        let both = source.clone().beside(std::mem::take(&mut scope.joined), &[]);
        self.origins(&merge.on, scope);
        for clause in &merge.clauses {
            self.origins(&clause.predicate, scope);
            // A row that is not matched has only the source's columns.
            scope.joined = if matches!(clause.action, MergeAction::Insert(_)) { source.clone() } else { both.clone() };
            match &clause.action {
                MergeAction::Insert(insert) => {
                    let rows = if let MergeInsertKind::Values(values) = &insert.kind {
                        self.values(values, scope)
                    } else {
                        source.clone()
                    };
                    self.fill(&target, &insert.columns, &rows);
                }
                MergeAction::Update(ast::MergeUpdateExpr { kind: MergeUpdateKind::Set(set), .. }) => {
                    self.assign(&target, set, scope)
                }
                MergeAction::Update(_) => self.write(&target.name, &source),
                MergeAction::Delete { .. } | MergeAction::DoNothing { .. } => {}
            }
        }
        Some(())
    }

    fn reshape(&mut self, statement: &ast::Statement) -> Option<()> {
        use ast::Statement as Sql;
        let made = |tracer: &mut Self, query: &ast::Query, names| tracer.query(query, &Scope::default()).renamed(names);
        match statement {
            Sql::CreateTable(table) if table.if_not_exists && !self.describe(&table.name).columns.is_empty() => {}
            Sql::CreateTable(table) => {
                let names = table.columns.iter().map(|column| word(&column.name)).collect();
                let rows = table.query.as_ref().map(|query| made(self, query, names)).unwrap_or_default();
                self.create(&table.name, table.temporary, &rows);
            }
            Sql::CreateView(view) => {
                let rows = made(self, &view.query, view.columns.iter().map(|column| word(&column.name)).collect());
                self.create(&view.name, view.temporary, &rows);
            }
            Sql::Truncate(truncate) => truncate.table_names.iter().for_each(|table| drop(self.empty(&table.name))),
            Sql::Drop {
                object_type: ObjectType::Table | ObjectType::View | ObjectType::MaterializedView,
                names,
                ..
            } => {
                names.iter().for_each(|name| self.remove(name));
            }
            Sql::AlterTable(alter)
                if let Some(AlterTableOperation::RenameColumn { old_column_name: old, new_column_name: new }) =
                    alter.operations.first() =>
            {
                let (table, wiring) = (self.describe(&alter.name).name, &mut self.findings.wiring);
                let links = std::mem::take(&mut wiring.links).into_iter();
                wiring.links = links
                    .map(|(to, column, origin)| {
                        if to == table && column == word(old) { (to, word(new), origin) } else { (to, column, origin) }
                    })
                    .collect();
            }
            Sql::AlterTable(alter) => {
                let AlterTableOperation::RenameTable { table_name } = alter.operations.first()? else { return None };
                let (RenameTableNameKind::To(new) | RenameTableNameKind::As(new)) = table_name;
                let rows = self.read(&alter.name);
                self.create(&ObjectName([alter.name.0.split_last()?.1, &new.0].concat()), false, &rows);
                self.remove(&alter.name);
            }
            _ => {}
        }
        Some(())
    }

    pub(super) fn create(&mut self, name: &ObjectName, is_temporary: bool, rows: &Relation) {
        let table = if is_temporary { last_word(name).into() } else { self.describe(name).name };
        if self.findings.transient.remove(&table) {
            self.findings.pass_through(&table);
        }
        self.write(&table, rows);
        self.findings.wiring.replaced.insert(table.clone());
        self.findings.transient.extend(is_temporary.then(|| table.clone()));
        self.findings.created.insert(table);
    }

    fn remove(&mut self, name: &ObjectName) {
        if self.describe(name).columns.is_empty() {
            return;
        }
        let table = self.empty(name);
        self.findings.transient.extend(self.findings.created.take(&table));
    }

    fn empty(&mut self, name: &ObjectName) -> TableName {
        let table = self.describe(name).name;
        self.findings.wiring.outputs.insert(table.clone());
        self.findings.wiring.replaced.insert(table.clone());
        table
    }

    fn changed(&mut self, table: &TableFactor, scope: &mut Scope<'_>) -> Option<Described> {
        let TableFactor::Table { name, alias, .. } = table else { return None };
        Some(self.target(name, alias.as_ref().map_or(last_word(name), |alias| word(&alias.name)), scope))
    }

    /// It becomes an input too only if a value is taken from it.
    fn target(&mut self, name: &ObjectName, alias: String, scope: &mut Scope<'_>) -> Described {
        let target = self.describe(name);
        self.findings.wiring.outputs.insert(target.name.clone());
        if target.view.is_some() {
            self.gap(format!("what is written through the view {} is not followed", target.name));
        }
        scope.joined = Relation::of_table(&target.name, &target.columns);
        scope.named.push((alias, scope.joined.clone()));
        target
    }

    /// Puts the rows' columns into those that are named, or else into the table's in their order. Gives them by those names.
    fn fill(&mut self, target: &Described, named: &[ObjectName], rows: &Relation) -> Relation {
        let width = if rows.open.is_empty() { rows.columns.len() } else { usize::MAX };
        let names: Vec<String> = if named.is_empty() {
            target.columns.iter().map(|name| name.to_lowercase()).collect()
        } else {
            named.iter().map(last_word).collect()
        };
        let rows = match names.is_empty() {
            true => Relation::computed(unknown()),
            false => rows.clone().renamed(names.into_iter().take(width).collect()),
        };
        self.write(&target.name, &rows);
        rows
    }

    fn assign(&mut self, target: &Described, assignments: &[Assignment], scope: &Scope<'_>) {
        for Assignment { target: columns, value } in assignments {
            let (columns, values) = match (columns, value) {
                (AssignmentTarget::ColumnName(column), _) => {
                    (std::slice::from_ref(column), self.row(std::slice::from_ref(value), scope))
                }
                (AssignmentTarget::Tuple(columns), Expr::Subquery(query)) => (&columns[..], self.query(query, scope)),
                (AssignmentTarget::Tuple(columns), Expr::Tuple(values)) => (&columns[..], self.row(values, scope)),
                (AssignmentTarget::Tuple(columns), _) => (&columns[..], Relation::computed(self.origins(value, scope))),
            };
            self.fill(target, columns, &values);
        }
    }

    fn write(&mut self, table: &TableName, rows: &Relation) {
        let Findings { wiring, untraced, .. } = &mut *self.findings;
        wiring.outputs.insert(table.clone());
        // Each warehouse has its own name for a column that was given none.
        untraced.extend((!rows.open.is_empty() || rows.listed(UNNAMED).is_some()).then(|| table.clone()));
        rows.columns
            .iter()
            .filter(|(name, _)| name != UNNAMED || table.as_str().is_empty())
            .for_each(|(name, origins)| wiring.link(table, name, origins.clone()));
    }
}
