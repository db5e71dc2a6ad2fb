//! From a batch ID to all that is known of it: the run, what it ran with, and what it read and wrote.

use std::collections::{BTreeMap, HashSet};

use schemars::JsonSchema;
use serde::Serialize;

use super::step::{Lead, Promotion, Step, Steps};
use super::upstream::{Chain, follow};
use crate::context::Context;
use crate::model::batch_id::BatchId;
use crate::model::error::Result;
use crate::model::param::Values;
use crate::model::report::{Source, Target};
use crate::model::state::RunKind;
use crate::model::table::TableName;
use crate::retention::archives::RecordedArchive;
use crate::runs::history::{self, Run, RunSummary};
use crate::transfers::history::RecordedTransfer;

/// One page of a list. The evidence has more.
const RUNS_LISTED: usize = 50;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Trace {
    pub run: Run,
    /// The batches around the run, from the outermost in.
    pub part_of: Vec<RunSummary>,
    pub params: Values,
    /// Null for a run from the working folder.
    pub release: Option<String>,
    pub promotion: Option<Promotion>,
    /// The definition's file, and its text in the run's snapshot.
    pub file: String,
    pub definition: String,
    /// Null for a batch.
    pub job_version: Option<String>,
    /// For a batch, these five cover all its jobs.
    pub sources: Vec<Traced<Source>>,
    /// Those that brought its sources, and those that it made itself, in the order in which they began.
    pub transfers: Vec<RecordedTransfer>,
    pub reads: Vec<TableName>,
    pub targets: Vec<Traced<Target>>,
    /// The archives that hold its rows, or that it has made.
    pub archives: Vec<RecordedArchive>,
    /// The other runs whose work it has read, and those behind them: the nearest 50.
    pub upstream: Chain,
}

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "Traced{T}")]
pub struct Traced<T> {
    /// The job run that read or wrote it.
    pub batch_id: BatchId,
    pub job: String,
    #[serde(flatten)]
    pub item: T,
}

pub fn trace(context: &Context, id: BatchId) -> Result<Trace> {
    let (part_of, run) = history::show_in_place(context, id)?;
    let (steps, jobs) = (Steps::new(context, &run.environment), jobs_of(&run));
    let first = steps.read_all(jobs.clone())?;
    let mut upstream = follow(&steps, first, Vec::new(), &HashSet::new(), RUNS_LISTED)?;
    let own: Vec<Step> = upstream.runs.drain(..jobs.len()).collect();
    let job_version = own.first().filter(|step| step.batch_id == Some(id)).and_then(|step| step.job_version.clone());
    let (mut sources, mut reads, mut targets) = (Vec::new(), Vec::new(), Vec::new());
    let (mut transfers, mut archives) = (BTreeMap::new(), BTreeMap::new());
    for (batch_id, own, job) in own.into_iter().filter_map(|step| Some((step.batch_id?, step.own?, step.job))) {
        transfers.extend(own.transfers.into_iter().map(|transfer| (transfer.id, transfer)));
        sources.extend(own.sources.into_iter().map(|item| Traced { batch_id, job: job.clone(), item }));
        targets.extend(own.targets.into_iter().map(|item| Traced { batch_id, job: job.clone(), item }));
        reads.extend(own.tables_read);
        archives.extend(own.archives.into_iter().map(|archive| (archive.id, archive)));
    }
    reads.sort();
    reads.dedup();
    let (project, release) = (context.stored(&run.snapshot)?, steps.ask(|db| db.lease(run.root))?.request.0.release);
    let file = project
        .jobs
        .files
        .get(&run.definition)
        .or(project.batches.files.get(&run.definition))
        .cloned()
        .unwrap_or_default();
    Ok(Trace {
        promotion: release.as_ref().map(|version| steps.promotion(version, run.finished_at)).transpose()?.flatten(),
        release: release.map(|version| version.to_string()),
        definition: project.snapshot.text(&file).unwrap_or_default().to_owned(),
        params: run.params.clone(),
        run,
        part_of,
        file,
        job_version,
        sources,
        transfers: transfers.into_values().collect(),
        reads,
        targets,
        archives: archives.into_values().collect(),
        upstream,
    })
}

/// A job run itself, or the job runs within a batch.
pub(super) fn jobs_of(run: &Run) -> Vec<Lead> {
    let link =
        if run.kind == RunKind::Batch { format!("is part of batch {}", run.id) } else { "was asked about".to_owned() };
    run.walk()
        .into_iter()
        .filter(|(_, step)| step.kind != RunKind::Batch)
        .map(|(_, job)| Lead::first(job.id, &link))
        .collect()
}
