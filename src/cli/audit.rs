//! `audit`.

use std::path::Path;

use super::arguments::ListOptions;
use super::arguments::audit::{Audit, AuditList};
use super::invocation::{Invocation, Verdict};
use super::terminal::{print_bytes, print_json, table};
use crate::audit::checkpoint::{self, Checkpoint};
use crate::audit::entries::{self, AuditEntry, AuditFilter};
use crate::context::Context;
use crate::crypto::signing;
use crate::files::text;
use crate::model::error::Result;
use crate::model::listing::{Tabular, cell};
use crate::model::spreadsheet;

const MAX_CHECKPOINT_BYTES: u64 = 1 << 20;

pub fn audit(call: &Invocation, command: Audit) -> Result<Verdict> {
    let (context, environment) = call.open()?;
    match command {
        Audit::List(arguments) => list(call, &context, arguments),
        Audit::Verify { checkpoints, signers } => {
            let checkpoints =
                checkpoints.iter().map(|path| read(path, Checkpoint::parse)).collect::<Result<Vec<_>>>()?;
            let signers = signers.map(|path| read(&path, signing::public_keys)).transpose()?.unwrap_or_default();
            let found = checkpoint::verify_against(&context, &checkpoints, &signers)?;
            call.answer(&found, ToString::to_string)?;
            Ok(Verdict::done_if(found.intact))
        }
        Audit::Checkpoint => print_json(&checkpoint::create(&context, &environment)?).map(|()| Verdict::Done),
    }
}

fn list(
    call: &Invocation,
    context: &Context,
    AuditList { actor, action, object, from, to, format, options }: AuditList,
) -> Result<Verdict> {
    let (filter, limit) =
        (AuditFilter { actor, action, object, from, to }, options.limit.or(format.as_ref().map(|_| usize::MAX)));
    let found = call.gather(ListOptions { limit, ..options }, |paging| entries::list(context, &filter, paging))?;
    if format.is_some() {
        print_bytes(
            &[spreadsheet::heading(AuditEntry::HEADINGS)?, spreadsheet::records(found.iter().map(AuditEntry::cells))?]
                .concat(),
        )?;
        return Ok(Verdict::Done);
    }
    let row = |entry: &AuditEntry| {
        let AuditEntry { id, at, actor, action, object, environment, .. } = entry;
        let (at, environment) = (at.local(context.zone()), cell(environment.as_ref()));
        vec![id.to_string(), at, actor.clone(), action.clone(), object.clone(), environment, entry.summary()]
    };
    call.answer(&found[..], |found| match found {
        [] => "No entry is found.".to_owned(),
        _ => table(&["id", "at", "actor", "action", "object", "env", "detail"], found.iter().map(row)),
    })
}

fn read<T>(path: &Path, parse: fn(&str) -> Result<T>) -> Result<T> {
    text::read(path, MAX_CHECKPOINT_BYTES).and_then(|text| parse(&text)).map_err(|error| error.within(path.display()))
}
