//! Runs a `sql` job.

use super::attempt::{Attempt, Failure};
use super::lineage;
use super::transaction;
use crate::model::error::{Error, Result};
use crate::model::report::{Outcome, Target};
use crate::model::wording::count;
use crate::sql::lineage::tracer::Findings;
use crate::sql::script::{Statement, split};
use crate::warehouse::connection::Connection;
use crate::warehouse::ledger;

pub fn run(attempt: &Attempt, script: &str, in_transaction: bool) -> Result<Outcome, Failure> {
    let statements =
        split(script).map_err(|(line, reason)| Error::invalid(format!("line {line} of the script: {reason}")))?;
    if let Some(statement) = statements.iter().find(|statement| in_transaction && statement.controls_transaction()) {
        return Err(
            Error::invalid(format!("line {} of the script would end the job's transaction", statement.line)).into()
        );
    }
    let order = &attempt.order;
    let warehouse = &mut *transaction::connect(order)?;
    if let Some(recorded) = transaction::begin(warehouse, attempt)? {
        return Ok(recorded);
    }
    // Without a transaction, the ledger is consulted before the work and gets its row after it.
    if !in_transaction {
        ledger::roll_back(warehouse)?;
    }
    let mut findings = Findings::default();
    for statement in &statements {
        lineage::follow(&mut findings, warehouse, statement)
            .and_then(|()| execute(warehouse, attempt, statement))
            .map_err(|error| error.within(format!("line {} of the script", statement.line)))?;
    }
    let derived = lineage::of_script(attempt, warehouse, &statements, findings)?;
    if !in_transaction {
        ledger::reset_session(warehouse)?;
        if let Some(recorded) = transaction::begin(warehouse, attempt)? {
            return Ok(recorded);
        }
    }
    let connection = Some(order.warehouse()?.connection.clone());
    let targets =
        order.writes.iter().map(|table| Target { connection: connection.clone(), table: table.clone(), changes: None });
    let outcome =
        Outcome { derived, reads: order.reads.clone(), targets: targets.collect(), ..attempt.found().clone() };
    transaction::commit(warehouse, attempt, outcome)
}

fn execute(warehouse: &mut dyn Connection, attempt: &Attempt, statement: &Statement) -> Result<()> {
    let (sql, params) = statement.bind(&attempt.order.params, warehouse.dialect().keeps_times_as_text())?;
    let rows = warehouse.execute(&sql, &params)?;
    if statement.writes_rows() {
        attempt.found().counts.rows_written += rows;
    }
    let counted = statement.writes_rows() || statement.verb() == "delete";
    let rows = if counted { format!(", {}", count(rows, "row")) } else { String::new() };
    attempt.reporter.log(format!("line {}: {}{rows}", statement.line, statement.verb()));
    Ok(())
}
