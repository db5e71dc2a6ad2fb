//! The way out when a ledger is ahead of the repository or behind it.

use serde_json::json;

use super::orders::location_of;
use super::surroundings::Surroundings;
use crate::context::{Action, Context};
use crate::model::batch_id::BatchId;
use crate::model::connection::Address;
use crate::model::error::Result;
use crate::model::role::Right;
use crate::warehouse::ledger;
use crate::warehouse::open::{Session, open};

/// Takes the ledger as it is, and gives out only higher batch IDs from now on. It changes nothing in the warehouse.
/// Gives the highest batch ID there.
pub fn accept(context: &Context, environment: &str, connection: &str) -> Result<Option<BatchId>> {
    context.require(Right::Administer, Some(environment))?;
    let project = context.live(environment)?;
    let mut surroundings = Surroundings::new(context, &project, environment)?;
    let address = Address::parse(&surroundings.connection(connection)?, &context.folder)?;
    let session = Session { label: "backroom ledger", timezone: "UTC", create: false };
    let head = open(&address, &session).and_then(|mut warehouse| ledger::head(&mut *warehouse));
    let head = head.map_err(|error| surroundings.masked(error))?;

    context.change(
        Action { right: Right::Administer, name: "ledger.accept", object: connection, environment: Some(environment) },
        |change| {
            change.detail = json!({ "highest_batch_id": head });
            let through = head.unwrap_or(BatchId(0));
            change.db.skip_batch_ids_through(through)?;
            change.db.set_ledger_mark(&location_of(&address), head, through)?;
            Ok(head)
        },
    )
}
