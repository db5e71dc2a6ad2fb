//! Shows a run while it goes: a bar on a terminal, and a line for each change anywhere else.

use std::collections::HashMap;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::terminal::{inert, note};
use crate::model::batch_id::BatchId;
use crate::model::report::Counts;
use crate::model::state::{RunKind, RunState};
use crate::model::wording::{bytes, count, duration};
use crate::runs::history::Run;

const RUNNING_JOBS_SHOWN: usize = 8;

pub struct Progress {
    bar: ProgressBar,
    seen: HashMap<BatchId, RunState>,
    notes: HashMap<BatchId, String>,
}

impl Progress {
    pub fn begin(run: &Run) -> Self {
        note(format!("Run {}: {} for {} in {}", run.id, run.name, run.business_date, run.environment));
        let style = ProgressStyle::with_template("{spinner} [{bar:30}] {pos} of {len} jobs, {elapsed}\n{msg}");
        let style = style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("=> ");
        let bar = ProgressBar::new(jobs(run).count() as u64).with_style(style).with_finish(ProgressFinish::AndClear);
        bar.enable_steady_tick(Duration::from_millis(100));
        Self { bar, notes: HashMap::new(), seen: jobs(run).map(|job| (job.id, job.state)).collect() }
    }

    pub fn say(&self, line: &str) {
        self.bar.suspend(|| note(line));
    }

    pub fn show(&mut self, run: &Run) {
        for (_, held) in
            run.walk().into_iter().filter(|(_, part)| matches!(part.state, RunState::Queued | RunState::Waiting))
        {
            let note = [&held.note, &held.error].into_iter().flatten().cloned().collect::<Vec<_>>().join("; ");
            if !note.is_empty() && self.notes.insert(held.id, note.clone()).as_ref() != Some(&note) {
                self.say(&format!("  {} ({}): {note}", held.name, held.id));
            }
        }
        for job in jobs(run) {
            let changed = self.seen.insert(job.id, job.state) != Some(job.state);
            if changed && (job.state.is_finished() || (job.state == RunState::Running && self.bar.is_hidden())) {
                let took = job.duration().map(|took| format!(" after {}", duration(took))).unwrap_or_default();
                self.say(&format!("  {} ({}) {}{took}", job.name, job.id, job.state));
            }
        }
        let running = jobs(run).filter(|job| job.state == RunState::Running).take(RUNNING_JOBS_SHOWN);
        let line = |job: &Run| {
            let how = match job.attempts.last().map(|attempt| attempt.counts).unwrap_or_default() {
                Counts { rows_read: rows @ 1.., .. } => format!("has read {}", count(rows, "row")),
                Counts { bytes_read: read @ 1.., bytes_to_read, .. } => {
                    format!("has read {} of {}", bytes(read), bytes(bytes_to_read.max(read)))
                }
                _ => "running".to_owned(),
            };
            format!("  {} ({}) {how}", job.name, job.id)
        };
        self.bar.set_message(inert(&running.map(line).collect::<Vec<_>>().join("\n")));
        self.bar.set_position(jobs(run).filter(|job| job.state.is_finished()).count() as u64);
    }
}

fn jobs(run: &Run) -> impl Iterator<Item = &Run> {
    run.walk().into_iter().map(|(_, run)| run).filter(|run| run.kind != RunKind::Batch)
}
