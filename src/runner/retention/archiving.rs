//! `archive create`: archives rows, and leaves them in their table.

use super::packer::{Packer, Rows};
use crate::archive::reading::deposit;
use crate::model::error::Error;
use crate::model::receipt::Receipt;
use crate::model::report::{Counts, Outcome};
use crate::model::retention::Archiving;
use crate::model::wording::count;
use crate::runner::attempt::{Attempt, Failure};
use crate::runner::transaction;
use crate::warehouse::references::References;
use crate::warehouse::{expiry, ledger};

pub fn run(attempt: &Attempt, work: &Archiving) -> Result<Outcome, Failure> {
    let (warehouse, table) = (&mut *transaction::connect(&attempt.order)?, &work.table);
    if let Some(recorded) = ledger::committed(warehouse, &attempt.order)? {
        return Ok(recorded);
    }
    let packer = Packer::new(attempt, &work.packing)?;
    warehouse.begin_reading()?;
    let (columns, references) = (warehouse.columns_of_existing(table)?, References::find(warehouse, &work.references)?);
    let date_column = work.date_column.as_ref().and_then(|name| expiry::date_column(table, &columns, name).ok());
    let rows = Rows {
        table,
        condition: &format!("({}\n)", work.condition.as_deref().unwrap_or("true")),
        date_column: date_column.map(|column| column.name.as_str()),
        in_words: work
            .condition
            .as_ref()
            .map_or("all that the table had".into(), |condition| format!("those where {condition}")),
    };
    let copies = packer.pack(warehouse, &rows, &references)?;
    let begun = deposit(&copies).and_then(|deposit| {
        ledger::roll_back(warehouse)?;
        Ok::<_, Error>((deposit, transaction::begin(warehouse, attempt)?))
    });
    let deposit = match begun {
        Ok((deposit, None)) => deposit,
        Ok((_, Some(recorded))) => {
            packer.discard(&copies);
            return Ok(recorded);
        }
        Err(error) => {
            packer.discard(&copies);
            return Err(error.into());
        }
    };
    packer.tidy_up(table, &copies);
    let outcome = Outcome {
        note: Some(format!("archived {} of {table} in {}", count(deposit.rows, "row"), copies[0])),
        counts: Counts { rows_read: deposit.rows, ..Counts::default() },
        reads: vec![table.clone()],
        receipt: Some(Receipt { archives: vec![deposit], ..Receipt::default() }.into()),
        ..Outcome::default()
    };
    transaction::commit(warehouse, attempt, outcome)
}
