//! Looks again and again, and tells the signals that can be taken from those that are used, stale or not whole yet.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::files::{self, SignalFile};
use super::rows::{Asker, MAX_ROWS};
use super::source::{Files, Sighting, Source};
use crate::context::Context;
use crate::files::file_path::{FilePath, Locator};
use crate::model::batch_id::BatchId;
use crate::model::definition::signal::Signal;
use crate::model::error::{Error, Result};
use crate::model::moment::Moment;
use crate::model::secret::Mask;
use crate::repository::db::Db;

const FILE_POLL: Duration = Duration::from_millis(100);
const LONGEST_FILE_POLL: Duration = Duration::from_secs(10);
/// A folder of very many files is looked at less often, so that looking takes about a hundredth of the time.
const REST_FOR_EACH_LOOK: u32 = 100;

/// A server that refuses is asked ever less often, so that it does not lock the account.
const LONGEST_BACK_OFF: Duration = Duration::from_secs(120);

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
    /// Of the last look. The path keeps its connection open.
    place: Option<(Files, FilePath)>,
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
            place: None,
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
        let _guise = self.context.as_job_user(&self.consumer.environment)?;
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
            match sighting.file.is_some() && since.elapsed() < self.settle() {
                true => view.is_settling = true,
                false => view.ready.push(sighting),
            }
        }
        (self.consumed, self.unchanged_since) = (consumed, unchanged_since);
        if view.is_settling {
            self.rest = self.rest.min(self.settle().max(FILE_POLL));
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

    fn settle(&self) -> Duration {
        self.signal.settle(self.place.as_ref().is_none_or(|(_, path)| path.is_local()))
    }

    fn list(&mut self, wanted: &Files) -> Result<Vec<SignalFile>> {
        let kept = self
            .place
            .take()
            .filter(|(last, _)| last.address.host == wanted.address.host && last.servers == wanted.servers);
        let locate = || Locator::new(&wanted.servers, &self.context.folder).locate(&wanted.address.text());
        let pattern = kept.map_or_else(locate, |(_, path)| Ok(path.at(&wanted.address.path)))?;
        let began = Instant::now();
        let listed = files::list(&pattern);
        self.rest = match (&listed, pattern.is_local()) {
            (Ok(_), false) => self.signal.every(),
            (Err(_), false) => (self.rest * 2).min(LONGEST_BACK_OFF).max(self.signal.every()),
            (Ok(files), true) if files.len() > 200 => {
                (began.elapsed() * REST_FOR_EACH_LOOK).clamp(FILE_POLL, LONGEST_FILE_POLL)
            }
            (_, true) => FILE_POLL,
        };
        self.place = Some((wanted.clone(), pattern));
        listed.map_err(|error| Error::new(error.fault, Mask::new(&wanted.hidden).apply(&error.message)))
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
        pattern: &Files,
        oldest: Moment,
        is_dated: bool,
        view: &mut View,
    ) -> Result<Vec<Sighting>> {
        let by_arrival = is_dated && self.signal.max_age.is_none();
        let is_stale = |file: &SignalFile| file.modified < oldest && !(by_arrival && file.arrived >= oldest);
        let (stale, fresh): (Vec<_>, Vec<_>) = self.list(pattern)?.into_iter().partition(is_stale);
        let describe = |file: &SignalFile| {
            format!(
                "{} is stale: it is from {}, which `max_age` does not allow",
                file.address.text(),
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
            value: file.address.text(),
            file: Some(file),
            date: None,
        };
        Ok(fresh.into_iter().map(sighting).collect())
    }
}
