//! What the repository has on some runs of a trace, read together.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::model::batch_id::BatchId;
use crate::model::error::Result;
use crate::model::file_transfer::TransferEnd;
use crate::model::report::Source;
use crate::model::state::RunKind;
use crate::repository::db::Db;
use crate::repository::job_lineage::Lineage;
use crate::repository::leases::Request;
use crate::repository::lineage::graph::Wired;
use crate::repository::lineage::runs::{ObservedRun, batch_id_of};
use crate::repository::runs::RunRow;
use crate::repository::transfers::TransferRow;
use crate::transfers::origins::origins;

pub struct Records {
    pub observed: HashMap<i64, ObservedRun>,
    pub wirings: HashMap<i64, Wired>,
    pub rows: HashMap<BatchId, RunRow>,
    /// By the outermost run.
    pub requests: HashMap<BatchId, Request>,
    pub lineages: HashMap<BatchId, Lineage>,
    /// A run's own and those that brought its files, in the order in which they began.
    pub transfers: HashMap<BatchId, Vec<TransferRow>>,
    pub archived: HashSet<BatchId>,
}

impl Records {
    /// By their IDs in the graph.
    pub fn of(db: &mut Db<'_>, runs: Vec<i64>) -> Result<Self> {
        let own: Vec<BatchId> = runs.iter().copied().filter_map(batch_id_of).collect();
        let (observed, rows) = (db.observed_runs(runs)?, db.runs_by_id(own.iter().copied())?);
        let (lineages, mut transfers) = (db.lineages(&own)?, HashMap::<BatchId, Vec<TransferRow>>::new());
        for (run, transfer) in db.transfers_of(&own)?.into_iter().filter_map(|row| Some((row.run_id?, row))) {
            transfers.entry(run).or_default().push(transfer);
        }
        for job in rows.values() {
            let sources = lineages.get(&job.id).map(|lineage| lineage.sources.as_slice()).unwrap_or_default();
            add_origins(db, job, sources, transfers.entry(job.id).or_default())?;
        }
        Ok(Self {
            wirings: db.wirings(observed.iter().filter_map(|run| run.wiring_id).collect::<BTreeSet<_>>())?,
            requests: db.requests(rows.values().map(|row| row.root).collect::<BTreeSet<_>>())?,
            archived: db.archived_runs(&own)?.into_iter().collect(),
            observed: observed.into_iter().map(|run| (run.id, run)).collect(),
            rows,
            lineages,
            transfers,
        })
    }
}

fn add_origins(db: &mut Db<'_>, job: &RunRow, sources: &[Source], steps: &mut Vec<TransferRow>) -> Result<()> {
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
    steps.sort_by_key(|step| step.id);
    steps.dedup_by_key(|step| step.id);
    Ok(())
}
