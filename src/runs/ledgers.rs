//! The way out when a ledger is ahead of the repository or behind it.

use serde_json::json;

use super::orders::location_of;
use crate::context::{Action, Context};
use crate::model::batch_id::BatchId;
use crate::model::connection::{Address, passwords};
use crate::model::error::{Error, Result};
use crate::model::param::{Values, built_in};
use crate::model::role::Right;
use crate::model::scope::{Inputs, Level, Scope};
use crate::model::secret::{Mask, Secret};
use crate::secrets;
use crate::warehouse::ledger;
use crate::warehouse::open::{Session, open};

/// Takes the ledger as it is, and gives out only higher batch IDs from now on. It changes nothing in the warehouse.
/// Gives the highest batch ID there.
pub fn accept(context: &Context, environment: &str, connection: &str) -> Result<Option<BatchId>> {
    context.require(Right::Administer, Some(environment))?;
    let project = context.live(environment)?;
    let (none, overrides) = (Values::new(), context.repository.read(|db| db.override_values(environment))?);
    let built_in = built_in(environment, context.today(), BatchId(0), &context.folder);
    let secret = |name: &str| secrets::reveal(context, environment, name);
    let inputs = Inputs { built_in: &built_in, given: &none, overrides: &overrides, outputs: &none, secret: &secret };
    let levels = vec![Level { origin: String::new(), params: &project.environment(environment)?.params }];
    let url = Scope { inputs, levels }.render_connection(project.connection(environment, connection)?)?;

    let hidden: Vec<Secret> =
        url.secrets.into_values().chain(passwords(&url.param.value).into_iter().map(Secret::from)).collect();
    let address = Address::parse(&url.param.value, &context.folder)?;
    let session = Session { label: "backroom ledger", timezone: "UTC", create: false };
    let head = open(&address, &session).and_then(|mut warehouse| ledger::head(&mut *warehouse));
    let head = head.map_err(|error| Error::new(error.fault, Mask::new(&hidden).apply(&error.message)))?;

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
