//! Keeps a query's timestamps in microseconds, and by the project's clock when they lose their zone.
//!
//! The engine compares a date with a timestamp in nanoseconds, which end in the year 2262. A warehouse's extracts are
//! full of rows that are valid until 9999-12-31.

use arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, Result};
use datafusion::functions::datetime::to_local_time;
use datafusion::logical_expr::expr::{Cast, TryCast};
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, cast, try_cast};
use datafusion::optimizer::AnalyzerRule;
use datafusion::optimizer::analyzer::type_coercion::TypeCoercion;

use super::rewriting::rewrite_expressions;

#[derive(Debug)]
pub struct Microseconds;

impl AnalyzerRule for Microseconds {
    fn name(&self) -> &str {
        "microseconds"
    }

    fn analyze(&self, plan: LogicalPlan, options: &ConfigOptions) -> Result<LogicalPlan> {
        // A literal table has a fixed schema.
        let rewrite_node = |node| match node {
            LogicalPlan::Values(_) => Ok(Transformed::no(node)),
            _ => rewrite_expressions(node, rewrite),
        };
        let rewritten = plan.transform_up_with_subqueries(rewrite_node)?;
        // The few functions that take only nanoseconds get them back.
        if rewritten.transformed { TypeCoercion::new().analyze(rewritten.data, options) } else { Ok(rewritten.data) }
    }
}

fn rewrite(mut expression: Expr, inputs: &DFSchema) -> Transformed<Expr> {
    if let Expr::Cast(Cast { expr, field }) | Expr::TryCast(TryCast { expr, field }) = &mut expression
        && matches!(
            (expr.get_type(inputs), field.data_type()),
            (Ok(DataType::Timestamp(_, Some(_))), DataType::Timestamp(_, None))
        )
    {
        **expr = to_local_time().call(vec![*expr.clone()]);
        return Transformed::yes(coarsen(expression, inputs).data);
    }
    coarsen(expression, inputs)
}

fn coarsen(expression: Expr, inputs: &DFSchema) -> Transformed<Expr> {
    let Ok(DataType::Timestamp(TimeUnit::Nanosecond, zone)) = expression.get_type(inputs) else {
        return Transformed::no(expression);
    };
    let coarser = DataType::Timestamp(TimeUnit::Microsecond, zone);
    match expression {
        Expr::Cast(Cast { expr, .. }) => Transformed::yes(cast(*expr, coarser)),
        Expr::TryCast(TryCast { expr, .. }) => Transformed::yes(try_cast(*expr, coarser)),
        Expr::ScalarFunction(_) => Transformed::yes(cast(expression, coarser)),
        _ => Transformed::no(expression),
    }
}
