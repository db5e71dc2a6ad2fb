//! `audit`.

use super::arguments::Audit;
use super::invocation::{Invocation, Verdict};
use super::terminal::table;
use crate::audit::{self, AuditEntry};
use crate::model::error::Result;
use crate::model::listing::cell;

pub fn audit(call: &Invocation, command: Audit) -> Result<Verdict> {
    let (context, _) = call.open()?;
    match command {
        Audit::List(window) => {
            let row = |entry: &AuditEntry| {
                let AuditEntry { id, at, actor, action, object, environment, .. } = entry;
                let (at, environment) = (at.local(context.zone()), cell(environment.as_ref()));
                vec![id.to_string(), at, actor.clone(), action.clone(), object.clone(), environment, entry.summary()]
            };
            call.answer(&call.gather(window, |paging| audit::list(&context, paging))?, |entries| {
                table(&["id", "at", "actor", "action", "object", "env", "detail"], entries.iter().map(row))
            })
        }
        Audit::Verify => {
            let found = audit::verify(&context)?;
            call.answer(&found, ToString::to_string)?;
            Ok(Verdict::done_if(found.intact))
        }
    }
}
