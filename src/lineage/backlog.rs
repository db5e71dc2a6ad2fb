//! Adds the events that have been stored to the graph. Many at a time write far fewer pages than each alone would, so
//! this is put off while events pour in. Whoever is about to read does it first.

use std::collections::HashMap;

use super::parsing::{Received, events_in};
use crate::context::Context;
use crate::model::error::{Fault, Result};
use crate::repository::db::Db;

/// Keeps other writers from waiting long.
pub(super) const OBSERVED_AT_A_TIME: usize = 1000;

/// What cannot be done now is done by the next caller, so a failure is only logged.
pub fn catch_up(context: &Context) {
    catch_up_knowing(context, &[]);
}

/// Those that have been read already need not be read again.
pub(super) fn catch_up_knowing(context: &Context, known: &[Received]) {
    if let Err(error) = observe_all(context, known) {
        tracing::warn!("some OpenLineage events are not in the graph yet, because {error}");
    }
}

pub(super) fn observe_all(context: &Context, known: &[Received]) -> Result<()> {
    let (mut at_a_time, known) = (OBSERVED_AT_A_TIME, known.iter().map(|event| (event.text.as_str(), event)).collect());
    while let Some((first, ..)) = context.repository.read(|db| db.unobserved_events(1))?.pop() {
        match context.repository.write(|db| observe(db, at_a_time, &known)) {
            // Events that come meanwhile are not this caller's to wait for.
            Ok(observed) if observed < at_a_time => break,
            Ok(_) => {}
            Err(_) if at_a_time > 1 => at_a_time = 1,
            Err(error) if error.fault == Fault::Unavailable => return Err(error),
            // One that can never be added must not hold up the rest.
            Err(error) => context.repository.write(|db| db.mark_observed_through(first)).map(|()| {
                tracing::error!("the OpenLineage event {first} is kept, and is not in the graph, because {error}")
            })?,
        }
    }
    Ok(())
}

fn observe(db: &mut Db<'_>, most: usize, known: &HashMap<&str, &Received>) -> Result<usize> {
    let stored = db.unobserved_events(most)?;
    for same in stored.chunk_by(|a, b| a.1 == b.1) {
        let read = |text: &String| if known.contains_key(text.as_str()) { Ok(Vec::new()) } else { events_in(text) };
        let read = same.iter().map(|(_, _, text)| read(text)).collect::<Result<Vec<_>>>()?;
        let events: Vec<&Received> = same
            .iter()
            .zip(&read)
            .flat_map(|((_, _, text), read)| known.get(text.as_str()).copied().into_iter().chain(read))
            .collect();
        // A run of our own that has come back is no other run.
        let own = db.observed_runs(events.iter().filter_map(|event| Some(event.batch_id?.0)))?;
        let is_own = |event: &Received| {
            own.iter().any(|run| run.content.0.id.as_ref() == event.observation.run.as_ref().map(|run| &run.id))
        };
        db.observe(
            &same[0].1,
            &events.iter().filter(|event| !is_own(event)).map(|event| &event.observation).collect::<Vec<_>>(),
        )?;
    }
    stored.last().map_or(Ok(()), |(id, ..)| db.mark_observed_through(*id)).map(|()| stored.len())
}
