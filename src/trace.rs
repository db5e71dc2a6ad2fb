//! From a batch ID to all that is known of it: the run, what it ran with, and what it read and wrote.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use crate::context::Context;
use crate::custody::archives::{self, RecordedArchive};
use crate::model::batch_id::BatchId;
use crate::model::error::Result;
use crate::model::file_transfer::TransferEnd;
use crate::model::listing::{MAX_PAGE_SIZE, Paging};
use crate::model::param::Values;
use crate::model::report::{Source, Target};
use crate::model::state::RunKind;
use crate::model::table::TableName;
use crate::repository::archives::ArchiveFilter;
use crate::repository::db::Db;
use crate::repository::transfers::TransferRow;
use crate::runs::history::{self, Run, RunSummary};
use crate::transfers::history::RecordedTransfer;
use crate::transfers::origins::origins;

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
    /// For a batch, these four cover all its jobs.
    pub sources: Vec<Traced<Source>>,
    /// Those that brought its sources, and those that it made itself, in the order in which they began.
    pub transfers: Vec<RecordedTransfer>,
    pub reads: Vec<TableName>,
    pub targets: Vec<Traced<Target>>,
    /// The archives that hold its rows, or that it has made.
    pub archives: Vec<RecordedArchive>,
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
    let (mut transfers, mut archives) = (BTreeMap::new(), BTreeMap::new());
    for (_, job) in run.walk().into_iter().filter(|(_, run)| run.kind != RunKind::Batch) {
        let lineage = context.repository.read(|db| db.lineage(job.id))?;
        let steps = context.repository.read(|db| transfers_behind(db, job, &lineage.sources))?;
        transfers.extend(steps.into_iter().map(|row| (row.id, RecordedTransfer::shown_to(context, row))));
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
        let holding = archives::list(
            context,
            &job.environment,
            &ArchiveFilter { batch: Some(job.id), ..ArchiveFilter::default() },
            &Paging::first(MAX_PAGE_SIZE),
        )?;
        archives.extend(holding.items.into_iter().map(|archive| (archive.id, archive)));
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
        transfers: transfers.into_values().collect(),
        reads,
        targets,
        archives: archives.into_values().collect(),
    })
}

fn transfers_behind(db: &mut Db<'_>, job: &Run, sources: &[Source]) -> Result<Vec<TransferRow>> {
    let mut steps = db.transfers_of(job.id)?;
    let as_read = |source: &Source| TransferEnd {
        name: source.name.clone(),
        bytes: source.bytes,
        sha256: source.stored_sha256.clone().or(Some(source.sha256.clone())),
    };
    let copied = steps.iter().map(|own| own.content.0.from.clone()).filter(|_| job.kind == RunKind::Transfer);
    let at = job.finished_at.map_or_else(|| db.now(), Ok)?;
    for file in sources.iter().map(as_read).chain(copied).collect::<Vec<_>>() {
        steps.extend(origins(db, file, at)?);
    }
    Ok(steps)
}
