//! Takes files of OpenLineage events, and dbt's artifacts. All are read before any is stored.

use std::path::PathBuf;

use serde::Serialize;
use serde_json::json;

use super::backlog;
use super::dbt::Artifacts;
use super::intake::{EVENTS_AT_A_TIME, Taken, store};
use super::parsing::{Received, events_in};
use crate::context::{Action, Context};
use crate::files::text;
use crate::model::error::{Error, Result};
use crate::model::role::Right;

const MAX_FILE_BYTES: u64 = 1 << 30;

#[derive(Debug, Serialize)]
pub struct Imported {
    #[serde(flatten)]
    pub taken: Taken,
    /// What was left out, and why.
    pub notes: Vec<String>,
}

/// `namespace` is for dbt's tables.
pub fn import(context: &Context, environment: &str, files: &[PathBuf], namespace: Option<&str>) -> Result<Imported> {
    context.require(Right::Report, Some(environment))?;
    let (mut events, mut artifacts) = (Vec::<Received>::new(), Artifacts::default());
    for path in files {
        let read = text::read(path, MAX_FILE_BYTES)
            .and_then(|text| if artifacts.take(&text)? { Ok(Vec::new()) } else { events_in(&text) });
        events.extend(read.map_err(|error| Error::invalid(error).within(path.display()))?);
    }
    let mut notes = Vec::new();
    events.extend(artifacts.events(context, environment, namespace, &mut notes)?);

    let events: Vec<_> = events.iter().map(|event| (context.actor.name.as_str(), event)).collect();
    let (first, rest) = events.split_at(events.len().min(EVENTS_AT_A_TIME));
    let mut are_new = context.change(Action { right: Right::Report, name: "lineage.import", object: "lineage", environment: Some(environment) }, |change| {
        change.detail = json!({ "files": files.iter().take(100).map(|path| path.to_string_lossy()).collect::<Vec<_>>(), "events": events.len() });
        store(change.db, environment, first)
    })?;
    for events in rest.chunks(EVENTS_AT_A_TIME) {
        are_new.extend(context.repository.write(|db| store(db, environment, events))?);
    }
    backlog::observe_all(context, &[])?;
    Ok(Imported {
        taken: Taken { events: events.len() as i64, new: are_new.into_iter().filter(|is_new| *is_new).count() as i64 },
        notes,
    })
}
