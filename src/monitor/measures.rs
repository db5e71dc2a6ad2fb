//! What each finished run of a job took and used.

use chrono::NaiveDate;
use schemars::JsonSchema;
use serde::Serialize;

use crate::context::Context;
use crate::model::batch_id::BatchId;
use crate::model::error::Result;
use crate::model::listing::{Page, Paging, Tabular};
use crate::model::moment::Moment;
use crate::model::state::RunState;
use crate::repository::attempts::AttemptRow;
use crate::repository::runs::{RunFilter, RunRow};

/// The waits are those of all attempts, and the rest is of the last.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Measure {
    pub batch_id: BatchId,
    pub business_date: NaiveDate,
    pub state: RunState,
    pub finished_at: Moment,
    pub seconds: f64,
    pub rows_read_per_second: f64,
    pub rows_written_per_second: f64,
    pub bytes_per_second: f64,
    pub cpu_seconds: f64,
    pub peak_memory_bytes: f64,
    pub io_read_bytes: f64,
    pub io_written_bytes: f64,
    pub slot_wait_seconds: f64,
    pub signal_wait_seconds: f64,
    pub lock_wait_seconds: f64,
}

/// Newest first. A batch has only its duration and its wait for a signal.
pub fn list(context: &Context, environment: &str, name: &str, paging: &Paging) -> Result<Page<Measure>> {
    let project = context.shown(environment)?;
    if !project.is_runnable(name) {
        return Err(project.unknown(name));
    }
    context.repository.read(|db| {
        let Page { items, next } =
            db.runs(environment, &RunFilter { name: Some(name.to_owned()), ..RunFilter::default() }, paging)?;
        let attempts = db.attempts_by_run(items.iter().map(|run| run.id))?;
        let items = items.iter().filter_map(|run| measure(run, attempts.get(&run.id).map_or(&[], Vec::as_slice)));
        Ok(Page { items: items.collect(), next })
    })
}

fn measure(run: &RunRow, attempts: &[AttemptRow]) -> Option<Measure> {
    let (last, finished_at) = (attempts.last(), run.finished_at.filter(|_| run.state.is_finished())?);
    let seconds = last.map_or(finished_at.since(run.started_at?).as_secs_f64(), |last| last.seconds(finished_at));
    let of_last = |field: fn(&AttemptRow) -> i64| last.map_or(0, field) as f64;
    let rate = |field| of_last(field) / seconds.max(0.001);
    let waited = |ms: fn(&AttemptRow) -> i64| attempts.iter().map(ms).sum::<i64>() as f64 / 1000.0;
    let signal_wait = run.wait.0.ended_at.zip(run.wait.0.since).map(|(ended, since)| ended.since(since));
    Some(Measure {
        batch_id: run.id,
        business_date: run.business_date,
        state: run.state,
        finished_at,
        seconds,
        rows_read_per_second: rate(|attempt| attempt.rows_read),
        rows_written_per_second: rate(|attempt| attempt.rows_written),
        bytes_per_second: rate(|attempt| attempt.bytes_read),
        cpu_seconds: of_last(|attempt| attempt.cpu_ms) / 1000.0,
        peak_memory_bytes: of_last(|attempt| attempt.peak_memory_bytes),
        io_read_bytes: of_last(|attempt| attempt.io_read_bytes),
        io_written_bytes: of_last(|attempt| attempt.io_written_bytes),
        slot_wait_seconds: waited(|attempt| attempt.slot_wait_ms),
        signal_wait_seconds: signal_wait.unwrap_or_default().as_secs_f64(),
        lock_wait_seconds: waited(|attempt| attempt.lock_wait_ms),
    })
}

impl Measure {
    /// In the order of the headings.
    pub fn figures(&self) -> [f64; 11] {
        [
            self.seconds,
            self.rows_read_per_second,
            self.rows_written_per_second,
            self.bytes_per_second,
            self.cpu_seconds,
            self.peak_memory_bytes,
            self.io_read_bytes,
            self.io_written_bytes,
            self.slot_wait_seconds,
            self.signal_wait_seconds,
            self.lock_wait_seconds,
        ]
    }
}

impl Tabular for Measure {
    const HEADINGS: &[&str] = &[
        "batch_id",
        "business_date",
        "state",
        "seconds",
        "rows_read_per_second",
        "rows_written_per_second",
        "bytes_per_second",
        "cpu_seconds",
        "peak_memory_bytes",
        "io_read_bytes",
        "io_written_bytes",
        "slot_wait_seconds",
        "signal_wait_seconds",
        "lock_wait_seconds",
    ];

    fn cells(&self) -> Vec<String> {
        let figures = self.figures().map(|figure| ((figure * 1000.0).round() / 1000.0).to_string());
        [self.batch_id.to_string(), self.business_date.to_string(), self.state.to_string()]
            .into_iter()
            .chain(figures)
            .collect()
    }
}
