//! Takes other tools' events. Those that come together share one commit, and so one wait for the disk.

use std::io::Read;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;

use super::backlog;
use super::parsing::{MAX_EVENT_BYTES, Received, events_in, too_large};
use crate::context::Context;
use crate::model::error::{Error, Fault, Result};
use crate::model::listing::{Page, Paging, Tabular};
use crate::model::role::Right;
use crate::repository::db::Db;
pub use crate::repository::lineage::events::ReceivedEvent;

/// Keeps other writers from waiting long.
pub(super) const EVENTS_AT_A_TIME: usize = 250;
/// They are added to the graph when so many have come, or none has for so long.
const MOST_BEHIND: usize = backlog::OBSERVED_AT_A_TIME - EVENTS_AT_A_TIME / 2;
const LULL: Duration = Duration::from_millis(20);

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Taken {
    pub events: i64,
    /// Those that had not come before.
    pub new: i64,
}

struct Parcel {
    context: Context,
    environment: String,
    events: Vec<Received>,
    answer: Sender<Result<Taken>>,
}

static PARCELS: LazyLock<Sender<Parcel>> = LazyLock::new(|| {
    let (sender, parcels) = mpsc::channel();
    std::thread::spawn(move || while catch_unwind(AssertUnwindSafe(|| store_as_they_come(&parcels))).is_err() {});
    sender
});

/// They are all on disk when this returns, or else none is.
pub fn receive(context: &Context, environment: &str, body: impl Read, is_gzipped: bool) -> Result<Taken> {
    context.require(Right::Report, Some(environment))?;
    let mut bytes = within_limit(body, "it cannot be read")?;
    if is_gzipped {
        bytes = within_limit(
            flate2::read::MultiGzDecoder::new(&bytes[..]),
            "it is not the gzip that its Content-Encoding says",
        )?;
    }
    let text =
        std::str::from_utf8(&bytes).map_err(|error| Error::invalid(format!("it is not JSON in UTF-8: {error}")))?;
    let (events, (answer, outcome)) = (events_in(text.trim_start_matches('\u{feff}'))?, mpsc::channel());
    PARCELS
        .send(Parcel { context: context.clone(), environment: environment.to_owned(), events, answer })
        .map_err(Error::internal)?;
    outcome.recv().map_err(Error::internal)?
}

/// As they came, oldest first. They can quote SQL and its values, as logs can.
pub fn received(context: &Context, environment: &str, paging: &Paging) -> Result<Page<ReceivedEvent>> {
    context.require(Right::ReadLogs, Some(environment))?;
    context.repository.read(|db| db.lineage_events(environment, paging))
}

/// Each event is with its sender. Says of each whether it is new.
pub(super) fn store(db: &mut Db<'_>, environment: &str, events: &[(&str, &Received)]) -> Result<Vec<bool>> {
    let mut are_new = Vec::new();
    for events in events.chunks(EVENTS_AT_A_TIME) {
        let texts: Vec<(&str, &str)> = events.iter().map(|(sender, event)| (*sender, event.text.as_str())).collect();
        are_new.extend(db.keep_lineage_events(environment, &texts)?);
    }
    Ok(are_new)
}

fn within_limit(stream: impl Read, problem: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    stream
        .take(MAX_EVENT_BYTES as u64 + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| Error::invalid(format!("{problem}: {error}")))?;
    if bytes.len() > MAX_EVENT_BYTES { Err(too_large()) } else { Ok(bytes) }
}

fn store_as_they_come(parcels: &Receiver<Parcel>) {
    while let Ok(first) = parcels.recv() {
        let (context, mut next, mut behind) = (first.context.clone(), Some(first), Vec::new());
        while let Some(first) = next {
            let mut waiting: Vec<Parcel> =
                [first].into_iter().chain(parcels.try_iter().take(EVENTS_AT_A_TIME)).collect();
            waiting.sort_by(|a, b| a.environment.cmp(&b.environment));
            waiting.chunk_by(|a, b| a.environment == b.environment).for_each(store_together);
            behind.extend(waiting.into_iter().flat_map(|parcel| parcel.events));
            next = if behind.len() < MOST_BEHIND { parcels.recv_timeout(LULL).ok() } else { None };
        }
        backlog::catch_up_knowing(&context, &behind);
    }
}

fn store_together(parcels: &[Parcel]) {
    let events: Vec<_> = parcels
        .iter()
        .flat_map(|parcel| parcel.events.iter().map(|event| (parcel.context.actor.name.as_str(), event)))
        .collect();
    match parcels[0].context.repository.write(|db| store(db, &parcels[0].environment, &events)) {
        Ok(are_new) => {
            let mut are_new = are_new.into_iter();
            for Parcel { events, answer, .. } in parcels {
                let new = are_new.by_ref().take(events.len()).filter(|is_new| *is_new).count();
                let _ = answer.send(Ok(Taken { events: events.len() as i64, new: new as i64 }));
            }
        }
        // One that cannot be stored must not take the others with it.
        Err(error) if parcels.len() > 1 && error.fault != Fault::Unavailable => {
            parcels.chunks(1).for_each(store_together)
        }
        Err(error) => parcels.iter().for_each(|parcel| drop(parcel.answer.send(Err(error.clone())))),
    }
}

impl Tabular for ReceivedEvent {
    const HEADINGS: &[&str] = &["id", "received_at", "sender", "content"];

    fn cells(&self) -> Vec<String> {
        vec![self.id.to_string(), self.received_at.to_string(), self.sender.clone(), self.content.clone()]
    }
}
