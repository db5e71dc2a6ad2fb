//! The latest runs of each step that were done. A process remembers them until the step is done again.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use crate::context::Context;
use crate::model::batch_id::BatchId;
use crate::model::definition::batch::Step;
use crate::model::error::Result;
use crate::model::event::Event;
use crate::model::forecast::durations::Sample;
use crate::model::listing::{MAX_PAGE_SIZE, Paging};
use crate::repository::attempts::AttemptRow;
use crate::repository::db::Db;
use crate::repository::runs::PastRun;

pub const RUNS_REMEMBERED: usize = 60;

#[derive(Clone, Debug)]
pub struct Precedent {
    pub id: BatchId,
    pub root: BatchId,
    /// None for a batch.
    pub sample: Option<Sample>,
    pub rows: i64,
    /// For a load, the share of its time that had passed when it had read its files.
    pub reading_share: Option<f64>,
    /// How many seconds after the outermost run was called for its signal came.
    pub signal_after: Option<f64>,
}

/// Newest first.
type History = Arc<[Precedent]>;

#[derive(Default)]
struct Memory {
    through_event: i64,
    /// By environment and step, and then by job or batch.
    steps: HashMap<(String, String), HashMap<String, History>>,
}

static MEMORY: LazyLock<Mutex<Memory>> = LazyLock::new(Mutex::default);

pub struct Precedents<'a> {
    context: &'a Context,
    environment: &'a str,
    memory: MutexGuard<'static, Memory>,
}

impl<'a> Precedents<'a> {
    pub fn open(context: &'a Context, environment: &'a str) -> Result<Self> {
        let mut memory = MEMORY.lock().unwrap_or_else(PoisonError::into_inner);
        context.repository.read(|db| memory.catch_up(db))?;
        Ok(Self { context, environment, memory })
    }

    pub fn of(&mut self, step: &Step) -> Result<History> {
        let known = self.memory.steps.entry((self.environment.to_owned(), step.name().to_owned())).or_default();
        if !known.contains_key(&step.run) {
            let read = self
                .context
                .repository
                .read(|db| read(db, self.environment, &step.run, Some(step.name()), RUNS_REMEMBERED))?;
            known.insert(step.run.clone(), read.into());
        }
        Ok(Arc::clone(&known[&step.run]))
    }
}

impl Memory {
    fn catch_up(&mut self, db: &mut Db<'_>) -> Result<()> {
        let last = db.last_event()?;
        if self.steps.is_empty() || last - self.through_event > MAX_PAGE_SIZE {
            self.steps.clear();
        } else {
            for published in
                db.events(&Paging { cursor: Some(self.through_event), ..Paging::first(MAX_PAGE_SIZE) })?.items
            {
                if let Event::RunFinished(finish) = published.event {
                    self.steps.remove(&(finish.environment, finish.name));
                }
            }
        }
        self.through_event = last;
        Ok(())
    }
}

/// Newest first.
pub fn read(
    db: &mut Db<'_>,
    environment: &str,
    definition: &str,
    step: Option<&str>,
    most: usize,
) -> Result<Vec<Precedent>> {
    let runs = db.done_runs(environment, definition, step, most as i64)?;
    let attempts = db.attempts_by_run(runs.iter().map(|run| run.id))?;
    Ok(runs.iter().map(|run| precedent(run, attempts.get(&run.id).map_or(&[], Vec::as_slice))).collect())
}

fn precedent(run: &PastRun, attempts: &[AttemptRow]) -> Precedent {
    let seconds = |attempt: &AttemptRow| attempt.seconds(attempt.started_at);
    // The pauses between attempts are left out: one that waited for a person says nothing of the job.
    let sample = attempts.split_last().map(|(last, earlier)| Sample {
        date: run.business_date,
        seconds: seconds(last),
        bytes: last.bytes_read as f64,
        lost: earlier.iter().map(seconds).sum(),
    });
    Precedent {
        id: run.id,
        root: run.root,
        sample,
        rows: attempts.last().map_or(0, |last| last.rows_read.max(last.rows_written)),
        reading_share: attempts
            .last()
            .filter(|last| last.reading_ms > 0)
            .map(|last| (last.reading_ms as f64 / 1000.0 / seconds(last)).min(1.0)),
        signal_after: run.wait.0.came_after_ms.map(|ms| ms as f64 / 1000.0),
    }
}
