//! Applies one connection's DDL in one transaction, or rehearses it.

use super::attempt::{Attempt, Failure};
use super::transaction;
use crate::model::ddl::Migration;
use crate::model::report::{Body, Outcome};
use crate::warehouse::ddl::rehearsal::rehearse;
use crate::warehouse::ddl::scripts::{self, Direction};

pub fn run(attempt: &Attempt, migration: &Migration) -> Result<Outcome, Failure> {
    let order = &attempt.order;
    let warehouse = &mut *transaction::connect(order)?;
    if order.dry_run {
        attempt.reporter.send(Body::Inspection(rehearse(warehouse, order, migration)?.into()));
        return Ok(Outcome::default());
    }
    if let Some(recorded) = transaction::begin(warehouse, attempt)? {
        return Ok(recorded);
    }
    let (steps, mut done) = (scripts::pending(migration, &scripts::applied(warehouse, order)?)?, Vec::new());
    let mut session = scripts::Session::new(warehouse, order, &migration.loads);
    for step @ (direction, script) in steps {
        session.run(step)?;
        done.push(format!("{} {}", if direction == Direction::Up { "applied" } else { "took back" }, script.name));
    }
    done.iter().for_each(|line| attempt.reporter.log(line));
    let note = if done.is_empty() { "nothing was pending".to_owned() } else { done.join(", ") };
    transaction::commit(warehouse, attempt, Outcome { note: Some(note), ..Outcome::default() })
}
