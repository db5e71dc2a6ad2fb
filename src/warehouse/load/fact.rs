//! A fact table with a key: a row that is already there is not added again.

use super::shape::Shape;
use super::stage::{self, STAGE, assign, differ, same};
use super::undo::{self, Action};
use crate::model::batch_id::BatchId;
use crate::model::definition::load::OnDuplicate;
use crate::model::error::{Error, Result};
use crate::model::report::Changes;
use crate::warehouse::connection::Connection;
use crate::warehouse::dialect::quote_table;

/// Takes the rows that the table already has out of the stage. Gives their number.
pub fn drop_loaded(warehouse: &mut dyn Connection, shape: &Shape<'_>) -> Result<i64> {
    stage::prepare_for_joins(warehouse, STAGE, &[])?;
    warehouse.run(&format!("delete from {STAGE} as s where {}", is_loaded(shape)))
}

pub fn apply(
    warehouse: &mut dyn Connection,
    shape: &Shape<'_>,
    batch_id: BatchId,
    changes: &mut Changes,
) -> Result<()> {
    let (keys, rule) = (shape.keys(), shape.target.on_duplicate.unwrap_or_default());
    if let Some(duplicates) = stage::duplicates(warehouse, &keys)? {
        if rule == OnDuplicate::Fail {
            return Err(duplicates);
        }
        // A row that is merely repeated loses nothing. Of two that differ, either choice would.
        changes.unchanged +=
            warehouse.count(STAGE)? - stage::replace(warehouse, &format!("select distinct * from {STAGE}"))?;
        if let Some(duplicates) = stage::duplicates(warehouse, &keys)? {
            return Err(Error::invalid(format!("{duplicates}; their rows differ"))
                .or_discreetly("the source has duplicate keys, whose rows differ"));
        }
    }
    let attributes = shape.attributes();
    match rule {
        OnDuplicate::Fail => {
            if let Some(keys) = stage::examples(warehouse, &keys, &format!("{STAGE} s where {}", is_loaded(shape)))? {
                return Err(Error::invalid(format!("{} already has rows with these keys: {keys}", shape.table))
                    .or_discreetly(format!("{} already has rows with some of the keys", shape.table)));
            }
        }
        OnDuplicate::Update if !attributes.is_empty() => {
            stage::prepare_for_joins(warehouse, STAGE, &keys)?;
            let changed = format!("{} and {}", same(&keys), differ(&attributes));
            undo::save(
                warehouse,
                shape,
                batch_id,
                Action::Updated,
                "t",
                (&format!("exists (select 1 from {STAGE} s where {changed})"), &[]),
            )?;
            let table = quote_table(&shape.table);
            changes.updated = warehouse.run(&format!(
                "update {table} as t set {} from {STAGE} s where {changed}",
                assign(&attributes, batch_id)
            ))?;
        }
        OnDuplicate::Update | OnDuplicate::Skip => {}
    }
    changes.unchanged += drop_loaded(warehouse, shape)? - changes.updated;
    changes.inserted = stage::insert_into(warehouse, &shape.table, &shape.stored, batch_id)?;
    Ok(())
}

pub fn is_loaded(shape: &Shape<'_>) -> String {
    format!("exists (select 1 from {} t where {})", quote_table(&shape.table), same(&shape.keys()))
}
