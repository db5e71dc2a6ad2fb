//! What the rules that change a query's plan share.

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{Expr, LogicalPlan};

/// Rewrites every part of one node's expressions, innermost first. Its columns keep their names.
pub fn rewrite_expressions(
    node: LogicalPlan,
    rewrite: fn(Expr, &DFSchema) -> Transformed<Expr>,
) -> Result<Transformed<LogicalPlan>> {
    let (inputs, names) = (merge_schema(&node.inputs()), NamePreserver::new(&node));
    let rewritten = node.map_expressions(|expression| {
        let name = names.save(&expression);
        Ok(expression.transform_up(|part| Ok(rewrite(part, &inputs)))?.update_data(|whole| name.restore(whole)))
    })?;
    rewritten.map_data(LogicalPlan::recompute_schema)
}
