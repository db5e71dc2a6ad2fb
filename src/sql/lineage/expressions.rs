//! The origins of one expression.

use std::ops::ControlFlow;

use sqlparser::ast::{
    Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Query, Visit, Visitor, WindowType,
};

use super::relation::{Origins, Relation, Scope, last_word, unknown, word};
use super::tracer::Tracer;

/// What the parser takes for a column's name, in `values (default)` or `datediff(day, a, b)`.
const BARE_WORDS: [&str; 13] = [
    "default",
    "year",
    "quarter",
    "month",
    "week",
    "day",
    "hour",
    "minute",
    "second",
    "current_role",
    "current_schema",
    "rowid",
    "ctid",
];

struct Gatherer<'a, 'b, 'c> {
    tracer: &'a mut Tracer<'b, 'c>,
    scope: &'a Scope<'a>,
    origins: Origins,
    /// How many subqueries the visit is in. The outermost has been traced as a whole.
    depth: usize,
    /// Whether the next subquery is only asked if it has rows.
    is_in_exists: bool,
}

impl Tracer<'_, '_> {
    /// Also notes the tables that its subqueries read.
    pub(super) fn origins(&mut self, tree: &impl Visit, scope: &Scope<'_>) -> Origins {
        let mut gatherer = Gatherer { tracer: self, scope, origins: Origins::new(), depth: 0, is_in_exists: false };
        let _ = tree.visit(&mut gatherer);
        let origins = gatherer.origins;
        self.findings.mentioned.extend(origins.iter().cloned());
        origins
    }
}

impl Gatherer<'_, '_, '_> {
    /// What a call uses besides its expressions: a named window, or a whole row.
    fn add_call(&mut self, function: &Function) {
        let window = function.over.as_ref().and_then(|over| match over {
            WindowType::NamedWindow(name) => Some(name),
            WindowType::WindowSpec(spec) => spec.window_name.as_ref(),
        });
        if let Some(named) = self.scope.windows.iter().find(|named| window.map(word) == Some(word(&named.0))) {
            self.origins.extend(self.tracer.origins(&named.1, &Scope::within(self.scope)));
        }
        let FunctionArguments::List(list) = &function.args else { return };
        for argument in &list.args {
            if let FunctionArg::Unnamed(FunctionArgExpr::QualifiedWildcard(alias)) = argument {
                self.origins.extend(self.scope.relation(&last_word(alias)).map_or_else(unknown, Relation::everything));
            }
        }
    }
}

impl Visitor for Gatherer<'_, '_, '_> {
    type Break = ();

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        if self.depth == 0 {
            let relation = self.tracer.query(query, self.scope);
            if !std::mem::take(&mut self.is_in_exists) {
                self.origins.extend(relation.everything());
            }
        }
        self.depth += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expression: &Expr) -> ControlFlow<()> {
        let scope = self.scope;
        match expression {
            _ if self.depth > 0 => {}
            Expr::Exists { .. } => self.is_in_exists = true,
            Expr::Function(function) => self.add_call(function),
            Expr::Identifier(name) if BARE_WORDS.contains(&word(name).as_str()) => {
                self.origins.extend(scope.listed(&word(name)).unwrap_or_default())
            }
            Expr::Identifier(name) => self.origins.extend(scope.column(&word(name)).unwrap_or_else(unknown)),
            Expr::CompoundIdentifier(parts) => {
                // A table may have a schema before it, and a column a field after it.
                let qualified =
                    parts.windows(2).find_map(|pair| scope.relation(&word(&pair[0]))?.column(&word(&pair[1])));
                self.origins.extend(qualified.or_else(|| scope.listed(&word(parts.first()?))).unwrap_or_else(unknown));
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }
}
