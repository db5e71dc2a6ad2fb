//! From a batch ID to all that is known of it: the run, what it ran with, and what it read and wrote.

use schemars::JsonSchema;
use serde::Serialize;

use crate::context::Context;
use crate::model::batch_id::BatchId;
use crate::model::error::Result;
use crate::model::param::Values;
use crate::model::report::{Source, Target};
use crate::model::state::RunKind;
use crate::model::table::TableName;
use crate::runs::history::{self, Run, RunSummary};

#[derive(Debug, Serialize, JsonSchema)]
pub struct Trace {
    pub run: Run,
    /// The batches around the run, from the outermost in.
    pub part_of: Vec<RunSummary>,
    pub params: Values,
    /// Null for a run from the working folder.
    pub release: Option<String>,
    /// The definition's file, and its text in the run's snapshot.
    pub file: String,
    pub definition: String,
    /// For a batch, these three cover all its jobs.
    pub sources: Vec<Traced<Source>>,
    pub reads: Vec<TableName>,
    pub targets: Vec<Traced<Target>>,
    /// The archives that hold its rows.
    pub archives: Vec<String>,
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
    let (mut sources, mut reads, mut targets) = (Vec::new(), Vec::new(), Vec::new());
    for (_, job) in run.walk().into_iter().filter(|(_, run)| run.kind != RunKind::Batch) {
        let lineage = context.repository.read(|db| db.lineage(job.id))?;
        sources.extend(lineage.sources.into_iter().map(|item| Traced {
            batch_id: job.id,
            job: job.name.clone(),
            item,
        }));
        targets.extend(lineage.targets.into_iter().map(|item| Traced {
            batch_id: job.id,
            job: job.name.clone(),
            item,
        }));
        reads.extend(lineage.reads);
    }
    reads.sort();
    reads.dedup();

    let (project, root) = (context.stored(&run.snapshot)?, run.root);
    let file = project
        .jobs
        .files
        .get(&run.definition)
        .or(project.batches.files.get(&run.definition))
        .cloned()
        .unwrap_or_default();
    let definition = project.snapshot.text(&file).unwrap_or_default().to_owned();
    Ok(Trace {
        params: run.params.clone(),
        run,
        part_of,
        release: context.repository.read(|db| db.lease(root))?.request.0.release.map(|version| version.to_string()),
        file,
        definition,
        sources,
        reads,
        targets,
        archives: Vec::new(),
    })
}
