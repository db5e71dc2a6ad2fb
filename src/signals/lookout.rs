//! Looks again and again, and tells the signals that can be taken from those that are used, stale or not whole yet.

use std::collections::HashMap;
use std::path::Path;
use std::time::{Duration, Instant};

use super::files::{self, SignalFile};
use super::rows::{Asker, MAX_ROWS};
use super::source::{Sighting, Source};
use crate::context::Context;
use crate::model::batch_id::BatchId;
use crate::model::definition::signal::Signal;
use crate::model::error::Result;
use crate::model::moment::Moment;
use crate::repository::db::Db;

const FILE_POLL: Duration = Duration::from_millis(100);
const LONGEST_FILE_POLL: Duration = Duration::from_secs(10);
/// A folder of very many files is looked at less often, so that looking takes about a hundredth of the time.
const REST_FOR_EACH_LOOK: u32 = 100;

/// Whoever takes each signal once.
#[derive(Clone)]
pub struct Consumer {
    pub environment: String,
    pub name: String,
}

pub struct Lookout {
    context: Context,
    consumer: Consumer,
    signal: Signal,
    asker: Asker,
    /// Of the signals at the last look, those that are used up, and since when the others have been as they are.
    consumed: HashMap<String, BatchId>,
    unchanged_since: HashMap<String, Instant>,
    rest: Duration,
}

#[derive(Default)]
pub struct View {
    /// Oldest first. Ask [`Sighting::is_whole`] before taking one.
    pub ready: Vec<Sighting>,
    pub is_settling: bool,
    pub has_too_many_rows: bool,
    /// Why something that is there does not count.
    pub hindrance: Option<String>,
    /// Something that has come and will never count, so that somebody should look at it.
    pub trouble: Option<String>,
}

impl Consumer {
    /// False if somebody else was quicker.
    pub fn may_take(&self, db: &mut Db<'_>, sighting: &Sighting) -> Result<bool> {
        Ok(db.consumed_by(&self.environment, &self.name, &sighting.identity)?.is_none())
    }

    pub fn take(&self, db: &mut Db<'_>, sighting: &Sighting, run: BatchId) -> Result<()> {
        db.consume_signal(&self.environment, &self.name, &sighting.identity, run)
    }
}

impl Lookout {
    pub fn new(context: &Context, consumer: &Consumer, signal: &Signal) -> Self {
        let (asker, consumed, unchanged_since) = Default::default();
        let rest = if signal.file.is_some() { FILE_POLL } else { signal.every() };
        Self {
            context: context.clone(),
            consumer: consumer.clone(),
            signal: signal.clone(),
            asker,
            consumed,
            unchanged_since,
            rest,
        }
    }

    /// A file from before `oldest` is stale. One that is named for its date is as young as its arrival.
    pub fn look<'a>(
        &mut self,
        sources: impl IntoIterator<Item = &'a Source>,
        oldest: Moment,
        is_dated: bool,
    ) -> Result<View> {
        let (mut view, mut found) = (View::default(), Vec::new());
        for source in sources {
            match source {
                Source::Files(pattern) => found.extend(self.fresh_files(pattern, oldest, is_dated, &mut view)?),
                Source::Rows(query) => {
                    let rows = self.asker.sightings(query, self.context.zone().name())?;
                    view.has_too_many_rows |= rows.len() > MAX_ROWS;
                    for row in rows {
                        row.map_or_else(|error| view.trouble = Some(error.message), |sighting| found.push(sighting));
                    }
                }
            }
        }
        let (mut consumed, mut unchanged_since) = (HashMap::new(), HashMap::new());
        for sighting in found {
            let identity = sighting.identity.clone();
            if let Some(run) = self.consumed_by(&identity)? {
                view.hindrance = Some(format!("run {run} has consumed the one that is there"));
                consumed.insert(identity, run);
                continue;
            }
            let since = *unchanged_since
                .entry(identity.clone())
                .or_insert(self.unchanged_since.get(&identity).copied().unwrap_or_else(Instant::now));
            match sighting.file.is_some() && since.elapsed() < self.signal.settle() {
                true => view.is_settling = true,
                false => view.ready.push(sighting),
            }
        }
        (self.consumed, self.unchanged_since) = (consumed, unchanged_since);
        if view.is_settling {
            self.rest = self.rest.min(self.signal.settle().max(FILE_POLL));
        }
        Ok(view)
    }

    /// Has the next look ask the repository about it again.
    pub fn doubt(&mut self, sighting: &Sighting) {
        self.unchanged_since.remove(&sighting.identity);
    }

    /// How long to wait before the next look.
    pub fn rest(&self) -> Duration {
        self.rest
    }

    fn consumed_by(&self, identity: &str) -> Result<Option<BatchId>> {
        match self.consumed.get(identity) {
            None if !self.unchanged_since.contains_key(identity) => self
                .context
                .repository
                .read(|db| db.consumed_by(&self.consumer.environment, &self.consumer.name, identity)),
            known => Ok(known.copied()),
        }
    }

    fn fresh_files(
        &mut self,
        pattern: &Path,
        oldest: Moment,
        is_dated: bool,
        view: &mut View,
    ) -> Result<Vec<Sighting>> {
        let began = Instant::now();
        let by_arrival = is_dated && self.signal.max_age.is_none();
        let is_stale = |file: &SignalFile| file.modified < oldest && !(by_arrival && file.arrived >= oldest);
        let (stale, fresh): (Vec<_>, Vec<_>) = files::list(pattern)?.into_iter().partition(is_stale);
        let is_crowded = stale.len() + fresh.len() > 200;
        self.rest = if is_crowded {
            (began.elapsed() * REST_FOR_EACH_LOOK).clamp(FILE_POLL, LONGEST_FILE_POLL)
        } else {
            FILE_POLL
        };
        let describe = |file: &SignalFile| {
            format!(
                "{} is stale: it is from {}, which `max_age` does not allow",
                file.path.display(),
                file.modified.local(self.context.zone())
            )
        };
        view.hindrance = stale.last().map(describe);
        // Only one that has just come: a file that was taken in its day grows old too.
        let newcomer = stale
            .iter()
            .rfind(|file| file.arrived >= oldest && file.arrived.since(file.modified) > self.signal.max_age());
        view.trouble = newcomer.map(describe);
        let sighting = |file: SignalFile| Sighting {
            identity: file.identity(&self.context.folder),
            value: file.path.display().to_string(),
            file: Some(file),
            date: None,
        };
        Ok(fresh.into_iter().map(sighting).collect())
    }
}
