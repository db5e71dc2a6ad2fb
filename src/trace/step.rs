//! One run in a trace, with all that vouches for it.

use std::cell::OnceCell;

use chrono::NaiveDate;
use schemars::JsonSchema;
use serde::Serialize;

use super::records::Records;
use crate::context::Context;
use crate::files::extracts;
use crate::model::backout::Fated;
use crate::model::batch_id::BatchId;
use crate::model::error::{Error, Result};
use crate::model::extract::folder_of;
use crate::model::lineage::name::Name;
use crate::model::lineage::wiring::Wiring;
use crate::model::listing::{MAX_PAGE_SIZE, Paging, cell};
use crate::model::moment::Moment;
use crate::model::release::{Approver, MoveKind};
use crate::model::report::{Source, Target};
use crate::model::state::{RunKind, RunState};
use crate::model::table::TableName;
use crate::model::version::Version;
use crate::repository::archives::ArchiveFilter;
use crate::repository::db::Db;
use crate::repository::job_lineage::Lineage;
use crate::repository::lineage::runs::batch_id_of;
use crate::repository::moves::MoveRow;
use crate::repository::runs::RunRow;
use crate::retention::archives::{self, RecordedArchive};
use crate::transfers::history::RecordedTransfer;

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "TraceStep")]
pub struct Step {
    /// How many runs away it is from what was asked about.
    pub depth: usize,
    /// Why it is in the trace.
    pub link: String,
    /// False where it only wrote or read a table at the right time, so that the data may not have passed through it.
    pub is_certain: bool,
    /// Null for another tool's run.
    pub batch_id: Option<BatchId>,
    /// OpenLineage's.
    pub run_id: Option<String>,
    pub job: String,
    pub job_version: Option<String>,
    pub state: RunState,
    pub started_at: Option<Moment>,
    pub finished_at: Option<Moment>,
    pub reads: Vec<Name>,
    pub writes: Vec<Name>,
    #[serde(flatten)]
    pub own: Option<OwnRun>,
    #[serde(skip)]
    pub(super) wiring: Wiring,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct OwnRun {
    pub kind: RunKind,
    pub business_date: NaiveDate,
    pub started_by: String,
    pub snapshot: String,
    /// What has since become of its work.
    pub fate: Option<Fated>,
    /// Null for a run from the working folder.
    pub release: Option<Promotion>,
    pub sources: Vec<Source>,
    /// Those that brought its sources, and those that it made itself.
    pub transfers: Vec<RecordedTransfer>,
    pub extract: Option<KeptExtract>,
    /// Those that hold its rows, or that it has made.
    pub archives: Vec<RecordedArchive>,
    #[serde(skip)]
    pub(super) tables_read: Vec<TableName>,
    #[serde(skip)]
    pub(super) targets: Vec<Target>,
}

/// How a release came to be live.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Promotion {
    pub version: Version,
    pub promoted_by: String,
    pub promoted_at: Moment,
    pub approvers: Vec<Approver>,
    /// An admin's reason for passing over the scorecard or the approval.
    pub emergency: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct KeptExtract {
    /// The run that took it from the source.
    pub batch_id: BatchId,
    /// Null once it is gone.
    pub path: Option<String>,
}

/// A run that belongs in a trace, by its ID in the graph.
#[derive(Clone)]
pub(super) struct Lead {
    pub run: i64,
    pub depth: usize,
    pub link: String,
    pub is_certain: bool,
}

pub(super) struct Steps<'a> {
    pub context: &'a Context,
    pub environment: &'a str,
    moves: OnceCell<Vec<MoveRow>>,
}

impl Lead {
    pub fn first(id: BatchId, link: impl Into<String>) -> Self {
        Self { run: id.0, depth: 0, link: link.into(), is_certain: true }
    }
}

impl<'a> Steps<'a> {
    pub fn new(context: &'a Context, environment: &'a str) -> Self {
        Self { context, environment, moves: OnceCell::new() }
    }

    pub fn ask<T>(&self, question: impl FnOnce(&mut Db<'_>) -> Result<T>) -> Result<T> {
        self.context.repository.read(question)
    }

    /// With a few statements for all of them, since a trace has hundreds.
    pub fn read_all(&self, leads: Vec<Lead>) -> Result<Vec<Step>> {
        let mut records = self.ask(|db| Records::of(db, leads.iter().map(|lead| lead.run).collect()))?;
        leads.into_iter().map(|lead| self.step(lead, &mut records)).collect()
    }

    fn step(&self, Lead { run: id, depth, link, is_certain }: Lead, records: &mut Records) -> Result<Step> {
        let (observed, row) = (records.observed.remove(&id), records.rows.remove(&BatchId(id)));
        let wired = observed.as_ref().and_then(|run| records.wirings.get(&run.wiring_id?));
        let wiring = wired.map(|wired| wired.wiring.clone()).unwrap_or_default();
        let known = observed.map(|run| run.content.0);
        let (job, state, started_at, finished_at) = match (&row, &known) {
            (Some(row), _) => (row.name.clone(), row.state, row.started_at, row.finished_at),
            (None, Some(run)) => (run.job.to_string(), run.state(), Some(run.started_at), run.ended_at()),
            (None, None) => return Err(missing_run()),
        };
        let (run_id, job_version) = known.map(|run| (run.id, run.version)).unwrap_or_default();
        let [reads, writes] = [false, true].map(|is_output| wiring.side(is_output).iter().cloned().collect());
        let own = row.map(|row| self.own_run(row, records)).transpose()?;
        Ok(Step {
            depth,
            link,
            is_certain,
            batch_id: batch_id_of(id),
            run_id,
            job,
            job_version,
            state,
            started_at,
            finished_at,
            reads,
            writes,
            own,
            wiring,
        })
    }

    pub fn promotion(&self, version: &Version, by: Option<Moment>) -> Result<Option<Promotion>> {
        if self.moves.get().is_none() {
            self.moves.set(self.ask(|db| db.moves())?).ok();
        }
        let own = self
            .moves
            .get()
            .into_iter()
            .flatten()
            .filter(|row| row.environment == self.environment && row.kind == MoveKind::Promotion);
        let last = own
            .filter(|row| row.version.as_ref() == Some(version) && by.is_none_or(|by| row.started_at <= by))
            .max_by_key(|row| row.id);
        Ok(last.map(|row| Promotion {
            version: version.clone(),
            promoted_by: row.actor.clone(),
            promoted_at: row.started_at,
            approvers: row.details.0.approvers.clone(),
            emergency: row.details.0.emergency.clone(),
        }))
    }

    fn own_run(&self, row: RunRow, records: &mut Records) -> Result<OwnRun> {
        let request = records.requests.get(&row.root).ok_or_else(missing_run)?;
        let transfers = records.transfers.remove(&row.id).unwrap_or_default();
        let archives = if records.archived.contains(&row.id) {
            let filter = ArchiveFilter { batch_id: Some(row.id), ..ArchiveFilter::default() };
            archives::list(self.context, &row.environment, &filter, &Paging::first(MAX_PAGE_SIZE))?.items
        } else {
            Vec::new()
        };
        let promotion = request.release.as_ref().map(|version| self.promotion(version, row.finished_at));
        let Lineage { sources, reads, targets } = records.lineages.remove(&row.id).unwrap_or_default();
        Ok(OwnRun {
            release: promotion.transpose()?.flatten(),
            transfers: transfers.into_iter().map(|row| RecordedTransfer::shown_to(self.context, row)).collect(),
            extract: (row.kind == RunKind::Load).then(|| self.extract(&row, request.from_extract)).flatten(),
            archives,
            sources,
            tables_read: reads,
            targets,
            kind: row.kind,
            business_date: row.business_date,
            started_by: row.started_by,
            snapshot: row.snapshot,
            fate: row.fate.0,
        })
    }

    fn extract(&self, load: &RunRow, taken_by: Option<BatchId>) -> Option<KeptExtract> {
        let taken_by = taken_by.unwrap_or(load.id);
        let folder = folder_of(&self.context.folder, &load.environment, taken_by);
        let path = extracts::read(&folder).is_ok_and(|kept| kept.is_some()).then(|| folder.display().to_string());
        (path.is_some() || taken_by != load.id).then_some(KeptExtract { batch_id: taken_by, path })
    }
}

fn missing_run() -> Error {
    Error::internal("a run of the graph is missing")
}

impl Step {
    pub fn title(&self) -> String {
        self.batch_id.map_or_else(|| self.job.clone(), |id| format!("{} ({id})", self.job))
    }

    pub fn fate(&self) -> Option<Fated> {
        self.own.as_ref()?.fate
    }

    pub fn link_in_words(&self) -> String {
        let doubt = if self.is_certain { "" } else { " (possibly)" };
        format!("{}{doubt}{}", self.link, cell(self.fate().map(|fated| format!(", and has been {fated}"))))
    }

    /// Without the files, where those are listed with their hashes.
    pub fn other_reads(&self) -> String {
        listed(self.reads.iter().filter(|name| self.own.is_none() || name.table().is_some()))
    }

    pub fn written(&self) -> String {
        listed(self.writes.iter())
    }
}

impl Promotion {
    pub fn approved_by(&self) -> String {
        self.approvers.iter().map(|approver| approver.name.as_str()).collect::<Vec<_>>().join(", ")
    }

    pub fn in_words(&self) -> String {
        let approval = if self.approvers.is_empty() {
            "with no approval".to_owned()
        } else {
            format!("approved by {}", self.approved_by())
        };
        let emergency = cell(self.emergency.as_ref().map(|reason| format!(", as an emergency: {reason}")));
        format!("{approval}, promoted by {}{emergency}", self.promoted_by)
    }
}

impl KeptExtract {
    pub fn in_words(&self) -> String {
        format!(
            "taken by batch {}, {}",
            self.batch_id,
            self.path.as_ref().map_or("no longer kept".to_owned(), |path| format!("kept in {path}"))
        )
    }
}

fn listed<'a>(names: impl Iterator<Item = &'a Name>) -> String {
    names.map(Name::short).collect::<Vec<_>>().join(", ")
}
