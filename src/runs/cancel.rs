//! Asks for a run to be cancelled. The dispatcher that holds it does the rest.

use serde_json::json;

use crate::context::{Action, Context};
use crate::model::batch_id::BatchId;
use crate::model::error::{Error, Result};
use crate::model::role::Right;

pub fn cancel(context: &Context, id: BatchId) -> Result<()> {
    let environment = context.repository.read(|db| db.run(id))?.environment;
    let action =
        Action { right: Right::Run, name: "run.cancel", object: &format!("run {id}"), environment: Some(&environment) };
    context.change(action, |change| {
        let run = change.db.run(id)?;
        if run.state.is_finished() {
            return Err(Error::conflict(format!("run {id} has already ended: it is {}", run.state)));
        }
        change.detail = json!({ "name": run.name });
        change.db.request_cancel(id, &context.actor.name)
    })
}
