//! The way out when a ledger is ahead of the repository or behind it.

use serde_json::json;

use super::orders::location_of;
use super::surroundings::Surroundings;
use crate::context::{Action, Context};
use crate::model::batch_id::BatchId;
use crate::model::error::Result;
use crate::model::role::Right;
use crate::warehouse::ledger;

/// Takes the ledger as it is, and gives out only higher batch IDs from now on. It changes nothing in the warehouse.
/// Gives the highest batch ID there.
pub fn accept(context: &Context, environment: &str, connection: &str) -> Result<Option<BatchId>> {
    context.require(Right::Administer, Some(environment))?;
    let project = context.live(environment)?;
    let (head, location) = Surroundings::new(context, &project, environment)?
        .in_warehouse(connection, |warehouse, address| Ok((ledger::head(warehouse)?, location_of(address))))?;

    context.change(
        Action { right: Right::Administer, name: "ledger.accept", object: connection, environment: Some(environment) },
        |change| {
            change.detail = json!({ "highest_batch_id": head });
            let through = head.unwrap_or(BatchId(0));
            change.db.skip_batch_ids_through(through)?;
            change.db.set_ledger_mark(&location, head, through)?;
            Ok(head)
        },
    )
}
