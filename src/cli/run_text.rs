//! Runs, dry runs and traces as text.

use chrono_tz::Tz;

use super::terminal::table;
use crate::dispatch::dry_run::Trial;
use crate::model::assay::{Assay, CheckResult, Stage};
use crate::model::batch_id::BatchId;
use crate::model::listing::cell;
use crate::model::report::Source;
use crate::model::state::{RunKind, RunState};
use crate::model::wording::{bytes, count, duration, excerpt, number};
use crate::retention::archives::RecordedArchive;
use crate::runs::history::{Attempt, Run, RunSummary};
use crate::trace::batch::Trace;
use crate::transfers::history::RecordedTransfer;

pub fn ending(state: RunState) -> String {
    match state {
        RunState::Failed | RunState::Succeeded | RunState::Warned => state.to_string(),
        RunState::Cancelled | RunState::Skipped => format!("was {state}"),
        RunState::Queued | RunState::Waiting | RunState::Running => format!("is {state}"),
    }
}

pub fn list(runs: &[RunSummary], zone: Tz) -> String {
    let row = |run: &RunSummary| {
        let what = [run.id.to_string(), run.name.clone(), standing(run), run.business_date.to_string()];
        [&what[..], &[cell(run.started_at.map(|at| at.local(zone)))], &figures(run)].concat()
    };
    table(&["id", "name", "state", "date", "started", "took", "read", "written", "rejected"], runs.iter().map(row))
}

pub fn run(run: &Run, zone: Tz) -> String {
    let steps = run.walk();
    let row = |(depth, step): &(usize, &Run)| {
        let what = [step.id.to_string(), format!("{}{}", "  ".repeat(*depth), step.name), standing(step)];
        [&what[..], &figures(step)].concat()
    };
    let tree = table(&["id", "name", "state", "took", "read", "written", "rejected"], steps.iter().map(row));
    let telling = steps.iter().filter(|(_, step)| step.has_own_remark());
    let remarks = telling.map(|(_, step)| format!("{} ({}): {}", step.name, step.id, step.remark()));
    let overrides = run.overrides.iter().map(|set| {
        format!(
            "The {} `{}` was overridden with `{}` by {}{}",
            set.kind.noun(),
            set.name,
            set.value,
            set.set_by,
            cell(set.reason.as_ref().map(|why| format!(": {why}")))
        )
    });
    paragraphs([heading(run, zone), tree, remarks.chain(overrides).collect::<Vec<_>>().join("\n")])
}

/// A job's attempts and a run's parameters as well.
pub fn run_in_full(shown: &Run, zone: Tz) -> String {
    let attempt = |attempt: &Attempt| {
        vec![
            attempt.number.to_string(),
            attempt.state.to_string(),
            attempt.started_at.local(zone),
            cell(attempt.duration().map(duration)),
            bytes(attempt.counts.bytes_read),
            duration(attempt.usage.cpu()),
            bytes(attempt.usage.peak_memory_bytes),
            cell(attempt.error.as_ref()),
        ]
    };
    let headings = ["attempt", "state", "started", "took", "size", "cpu", "memory", "error"];
    let outputs = shown.outputs.iter().map(|(name, value)| vec![name.clone(), value.clone()]);
    let Assay { stages, checks } = shown.assay.clone().unwrap_or_default();
    let stage = |stage: &Stage| {
        vec![stage.title().to_owned(), number(stage.rows_in), number(stage.rows_out), duration(stage.duration())]
    };
    let check = |check: &CheckResult| {
        vec![check.name.clone(), check.kind.to_string(), number(check.failures), cell(check.detail.as_ref())]
    };
    paragraphs([
        run(shown, zone),
        table_if_any(&["stage", "rows_in", "rows_out", "took"], stages.iter().map(stage)),
        table_if_any(&["check", "kind", "failures", "detail"], checks.iter().map(check)),
        table_if_any(&headings, shown.attempts.iter().map(attempt)),
        parameters(shown),
        table_if_any(&["output", "value"], outputs),
    ])
}

pub fn trace(trace: &Trace, zone: Tz) -> String {
    let around: Vec<String> = trace.part_of.iter().map(|run| format!("{} ({})", run.name, run.id)).collect();
    let part_of = if around.is_empty() { String::new() } else { format!("\nPart of {}.", around.join(" > ")) };
    let version = cell(trace.job_version.as_ref().map(|version| format!(", version {version},")));
    let release =
        cell(trace.promotion.as_ref().map(|release| format!("\nRelease {}, {}.", release.version, release.in_words())));
    let defined = format!("Defined by {}{version} in snapshot {:.12}.{release}", trace.file, trace.run.snapshot);
    let upstream =
        trace.upstream.runs.iter().map(|step| format!("Upstream: {} {}", step.title(), step.link_in_words()));
    let upstream = upstream.chain(
        trace
            .upstream
            .is_cut_short
            .then(|| "These are the newest writers of each table; --format html or csv has more.".to_owned()),
    );
    let sources = trace.sources.iter().map(|file| source(&file.item, file.batch_id));
    let reads = trace.reads.iter().map(|table| format!("Read the table {table}"));
    let targets = trace.targets.iter().map(|target| {
        let changes = cell(target.item.changes.map(|changes| format!(": {changes}")));
        format!("Wrote {} in batch {}{changes}", target.item.table, target.batch_id)
    });
    let transfers = trace.transfers.iter().map(transfer);
    let archives = trace.archives.iter().map(archive);
    let lineage = transfers.chain(sources).chain(reads).chain(targets).chain(archives).collect::<Vec<_>>().join("\n");
    paragraphs([
        format!("{}{part_of}\n{defined}", heading(&trace.run, zone)),
        lineage,
        upstream.collect::<Vec<_>>().join("\n"),
        parameters(&trace.run),
    ])
}

pub fn source(file: &Source, batch_id: BatchId) -> String {
    let counts = format!("{}, {}", count(file.rows_read, "row"), bytes(file.bytes));
    let stored =
        cell(file.stored_sha256.as_ref().map(|stored| format!(" of its content\n  SHA-256 {stored} as stored")));
    format!("Read {} ({counts}) in batch {batch_id}\n  SHA-256 {}{stored}", file.name, file.sha256)
}

pub fn transfer(step: &RecordedTransfer) -> String {
    let file = &step.file;
    format!(
        "Transfer {} by {} {}: {} → {}, {}",
        step.id,
        step.maker(),
        file.state,
        file.from.name,
        file.to.name,
        file.treatment()
    )
}

pub fn archive(archive: &RecordedArchive) -> String {
    let place = archive.path.as_ref().unwrap_or(&archive.deposit.name);
    format!("Archive {} of {} is {}: {place}", archive.id, archive.deposit.table, archive.state)
}

pub fn trial(trial: &Trial) -> String {
    paragraphs([trial_steps(trial), "This was a dry run: nothing was written.".to_owned()])
}

fn trial_steps(trial: &Trial) -> String {
    if trial.kind == RunKind::Batch {
        return paragraphs(trial.children.iter().map(trial_steps));
    }
    let remark = cell(trial.error.as_ref().or(trial.note.as_ref()).map(|remark| format!(": {remark}")));
    let mut lines = vec![format!("{} {}{remark}", trial.name, ending(trial.state))];
    lines.extend(trial.sources.iter().map(|file| format!("Read {} from {}", count(file.rows_read, "row"), file.name)));
    lines.extend(
        trial.targets.iter().filter_map(|target| Some(format!("Would offer {} {}", target.table, target.changes?))),
    );
    lines.extend(trial.preview.iter().map(|preview| {
        let value = |value: &Option<String>| value.as_deref().map_or("NULL".to_owned(), excerpt);
        table_if_any(&preview.columns, preview.rows.iter().map(|row| row.iter().map(value).collect()))
    }));
    lines.join("\n")
}

fn heading(run: &Run, zone: Tz) -> String {
    let what =
        format!("Run {}: {} for {} in {} {}.", run.id, run.name, run.business_date, run.environment, ending(run.state));
    let cause = run
        .scheduled_at
        .map(|at| format!(", for its slot at {}", at.local(zone)))
        .or(run.signal.as_ref().map(|signal| format!(", on the signal {signal}")));
    format!(
        "{what}{}\nStarted by {} at {}{}.",
        cell(run.fate.map(|fated| format!(" It has been {fated}."))),
        run.started_by,
        run.started_at.unwrap_or(run.queued_at).local(zone),
        cell(cause)
    )
}

fn standing(run: &RunSummary) -> String {
    format!("{}{}", run.state, cell(run.fate.map(|fated| format!(", {fated}"))))
}

fn figures(run: &RunSummary) -> [String; 4] {
    let rows = |rows| if run.counts_rows() { number(rows) } else { String::new() };
    [cell(run.duration().map(duration)), rows(run.rows_read), rows(run.rows_written), rows(run.rows_rejected)]
}

fn parameters(run: &Run) -> String {
    let row = |(name, value): (&String, &String)| vec![name.clone(), value.clone(), cell(run.param_origins.get(name))];
    table_if_any(&["parameter", "value", "from"], run.params.iter().map(row))
}

fn table_if_any(headings: &[impl AsRef<str>], rows: impl ExactSizeIterator<Item = Vec<String>>) -> String {
    if rows.len() == 0 { String::new() } else { table(headings, rows) }
}

pub fn paragraphs(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}
