//! Carries each row's place in its file through a query, so that a row that is rejected later can be found again.
//! In a join it is that of the left side. A row that is made of several, as by `group by`, has none.

use std::sync::Arc;

use datafusion::common::ScalarValue;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, Projection, lit};

use super::scan::Table;
use super::source::Source;
use crate::model::error::Result;
use crate::warehouse::load::stage::LINE;

/// The plan with the line as its last column, and whether that is known.
pub fn numbered(plan: LogicalPlan, sources: &[Source]) -> Result<(LogicalPlan, bool)> {
    let own = plan.schema().columns().into_iter().map(Expr::Column);
    let (input, line) = thread(&plan, sources)
        .and_then(|input| Some((line_of(&input)?, input)))
        .map_or((plan.clone(), None), |(line, input)| (input, Some(line)));
    let (is_known, line) = (line.is_some(), line.unwrap_or(lit(ScalarValue::Int64(None)).alias(LINE)));
    Ok((LogicalPlan::Projection(Projection::try_new(own.chain([line]).collect(), input.into())?), is_known))
}

/// Whether each row comes of one record, whatever the others are.
pub fn is_row_by_row(plan: &LogicalPlan) -> bool {
    use LogicalPlan::{Filter, Projection, Sort, SubqueryAlias, TableScan};
    let is_plain = |node: &LogicalPlan| {
        matches!(node, Filter(_) | Projection(_) | SubqueryAlias(_) | TableScan(_))
            || matches!(node, Sort(sort) if sort.fetch.is_none())
    };
    let walked = plan.apply_with_subqueries(|node| {
        Ok(if is_plain(node) { TreeNodeRecursion::Continue } else { TreeNodeRecursion::Stop })
    });
    walked.is_ok_and(|end| end != TreeNodeRecursion::Stop)
}

fn line_of(plan: &LogicalPlan) -> Option<Expr> {
    plan.schema().columns().into_iter().find(|column| column.name == LINE).map(Expr::Column)
}

fn thread(node: &LogicalPlan, sources: &[Source]) -> Option<LogicalPlan> {
    use LogicalPlan::{Filter, Join, Limit, Sort, SubqueryAlias, TableScan, Window};
    match node {
        TableScan(scan) => {
            let source = sources.iter().find(|source| source.name().to_lowercase() == scan.table_name.table())?;
            let table = Table { source: source.clone(), has_lines: true };
            LogicalPlanBuilder::scan(scan.table_name.clone(), provider_as_source(Arc::new(table)), None)
                .and_then(LogicalPlanBuilder::build)
                .ok()
        }
        LogicalPlan::Projection(projection) => {
            let input = thread(&projection.input, sources)?;
            Projection::try_new([&projection.expr[..], &[line_of(&input)?]].concat(), input.into())
                .map(LogicalPlan::Projection)
                .ok()
        }
        Filter(_) | SubqueryAlias(_) | Sort(_) | Limit(_) | Window(_) | Join(_) => {
            let mut inputs: Vec<LogicalPlan> = node.inputs().into_iter().cloned().collect();
            inputs[0] = thread(&inputs[0], sources)?;
            node.with_new_exprs(node.expressions(), inputs).ok()
        }
        _ => None,
    }
}
