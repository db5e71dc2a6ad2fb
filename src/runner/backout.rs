//! Plans a back-out, or carries out one that has been agreed to.

use super::attempt::{Attempt, Failure};
use super::transaction;
use crate::model::backout::Backout;
use crate::model::error::Error;
use crate::model::report::Outcome;
use crate::warehouse::backout::Plan;
use crate::warehouse::ledger;

pub fn run(attempt: &Attempt, backout: &Backout) -> Result<Outcome, Failure> {
    let (order, warehouse) = (&attempt.order, &mut *transaction::connect(&attempt.order)?);
    if order.dry_run {
        warehouse.begin_reading()?;
        let plan =
            if ledger::exists(warehouse)? { Plan::make(warehouse, &backout.batch_ids)? } else { Plan::default() };
        return Ok(Outcome { reversal: Some(plan.reversal.into()), ..Outcome::default() });
    }
    if let Some(recorded) = transaction::begin(warehouse, attempt)? {
        return Ok(recorded);
    }
    let plan = Plan::make(warehouse, &backout.batch_ids)?;
    let reversal = &plan.reversal;
    reversal.ensure_possible(backout.cascade)?;
    // The locks that it holds are those of the plan that was agreed to.
    if (&reversal.steps, &reversal.aggregates) != (&backout.agreed.steps, &backout.agreed.aggregates) {
        return Err(Error::conflict("the tables have been loaded or backed out since the plan was made, so nothing was done; ask for the back-out again").into());
    }
    plan.carry_out(warehouse, order)?;
    for step in &reversal.steps {
        attempt.reporter.log(format!("batch {} in {}: {}", step.batch_id, step.table, step.in_words()));
    }
    reversal.aggregates.iter().for_each(|table| attempt.reporter.log(format!("computed {table} again")));
    let ids: Vec<String> = reversal.batch_ids().iter().map(ToString::to_string).collect();
    let note = std::iter::once(format!("backed out batch {}", ids.join(", ")))
        .chain(reversal.caveats.clone())
        .collect::<Vec<_>>()
        .join("; ");
    transaction::commit(
        warehouse,
        attempt,
        Outcome { note: Some(note), reversal: Some(plan.reversal.into()), ..Outcome::default() },
    )
}
