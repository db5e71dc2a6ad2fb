//! All that is known of one table, file or job: its columns, who has written and read it, and how it is kept.

use std::collections::HashMap;

use chrono::NaiveDate;
use schemars::JsonSchema;
use serde::Serialize;

use crate::context::Context;
use crate::lineage::catalog::{Entry, ReportedRun, find};
use crate::model::error::Result;
use crate::model::lineage::name::{Name, NodeId, NodeKind, short_table_name};
use crate::model::lineage::wiring::Origin;
use crate::model::listing::Paging;
use crate::model::moment::Moment;
use crate::model::wording::distinct;
use crate::repository::archives::ArchiveFilter;
use crate::repository::db::Db;
use crate::repository::lineage::runs::UseFilter;
use crate::retention::archives::{self, RecordedArchive};
use crate::retention::policies::{self, TablePolicy};

const RUNS_SHOWN: usize = 20;
const JOBS_SHOWN: usize = 100;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Profile {
    #[serde(flatten)]
    pub entry: Entry,
    /// For each of its columns, where its present writers take that from.
    pub origins: Vec<Vec<String>>,
    /// Past ones too, the latest first.
    pub writers: Vec<Tied>,
    pub readers: Vec<Tied>,
    /// The latest runs that have written a dataset, or the latest of a job.
    pub runs: Vec<Load>,
    /// The latest business date that this project has loaded.
    pub data_as_of: Option<NaiveDate>,
    pub marts: Vec<String>,
    pub policy: Option<TablePolicy>,
    /// The latest.
    pub archives: Vec<RecordedArchive>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Tied {
    pub id: NodeId,
    pub job: Name,
    /// The last of its versions that had the dataset.
    pub version: Option<String>,
    pub first_at: Moment,
    pub last_at: Moment,
    /// Whether the job, as it last ran, no longer has it.
    pub is_past: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "DatasetLoad")]
pub struct Load {
    #[serde(flatten)]
    pub run: ReportedRun,
    pub rows_written: Option<i64>,
}

pub fn profile(context: &Context, environment: &str, name: &str, namespace: Option<&str>) -> Result<Profile> {
    let mut profile = context.repository.read(|db| {
        let entry = find(db, environment, name, namespace)?;
        let ((writers, origins), (readers, _)) = (tied(db, &entry, true)?, tied(db, &entry, false)?);
        let runs = runs(context, environment, db, &entry)?;
        Ok(Profile {
            entry,
            origins,
            writers,
            readers,
            runs,
            data_as_of: None,
            marts: Vec::new(),
            policy: None,
            archives: Vec::new(),
        })
    })?;
    let Some(table) = profile.entry.table.clone() else { return Ok(profile) };
    let project = context.shown(environment)?;
    let marts = project
        .marts
        .items
        .iter()
        .filter(|(_, mart)| mart.tables.iter().any(|own| short_table_name(own.as_str()) == table));
    profile.marts = marts.map(|(name, _)| name.clone()).collect();
    if profile.entry.own.is_some() || !profile.marts.is_empty() {
        profile.data_as_of = context
            .repository
            .read(|db| db.freshness(environment, [&table]))?
            .get(table.identity())
            .map(|latest| latest.business_date);
        profile.policy =
            policies::list(context, environment)?.into_iter().find(|line| line.table == table && line.policy.is_some());
        let filter = ArchiveFilter { table: Some(table), ..ArchiveFilter::default() };
        profile.archives = archives::list(context, environment, &filter, &Paging::first(RUNS_SHOWN as i64))?.items;
    }
    Ok(profile)
}

impl Profile {
    pub fn written_at(&self) -> Option<Moment> {
        self.runs.iter().filter_map(|load| load.run.finished_at).max()
    }
}

/// Also gives the origins of its columns.
fn tied(db: &mut Db<'_>, entry: &Entry, is_output: bool) -> Result<(Vec<Tied>, Vec<Vec<String>>)> {
    let mut ties = db.ties([entry.id.0], is_output)?;
    ties.truncate(JOBS_SHOWN);
    let (last, mut present) = (
        db.wirings(ties.iter().map(|tie| tie.wiring_id))?,
        db.wirings_in_force(ties.iter().map(|tie| tie.job_id), None)?,
    );
    present.retain(|_, wired| wired.wiring.side(is_output).contains(&entry.name));
    let tied = ties.iter().filter_map(|tie| {
        let (wired, (first_at, last_at)) = (last.get(&tie.wiring_id)?, tie.period());
        Some(Tied {
            id: NodeId(tie.job_id),
            job: wired.job.clone(),
            version: wired.version.clone(),
            first_at,
            last_at,
            is_past: !present.contains_key(&tie.job_id),
        })
    });
    let writers: Vec<_> = ties.iter().filter_map(|tie| present.get(&tie.job_id)).filter(|_| is_output).collect();
    let origins = entry.columns.iter().map(|field| {
        distinct(writers.iter().flat_map(|wired| {
            wired.wiring.origins(&entry.name, &field.name).into_iter().map(|origin| match origin {
                Origin::Column(dataset, column) => format!("{}: {column}", dataset.short()),
                Origin::Job => format!("made by {}", wired.job.name),
                Origin::Unknown => "unknown".to_owned(),
            })
        }))
    });
    Ok((tied.collect(), origins.collect()))
}

fn runs(context: &Context, environment: &str, db: &mut Db<'_>, entry: &Entry) -> Result<Vec<Load>> {
    let writes = db.dataset_uses(&[entry.id.0], &UseFilter { is_output: true, ..UseFilter::default() }, RUNS_SHOWN)?;
    let rows: HashMap<i64, Option<i64>> = writes.iter().map(|used| (used.run_id, used.rows_written)).collect();
    let mut found = match entry.kind {
        NodeKind::Dataset => db.observed_runs(rows.keys().copied())?,
        NodeKind::Job => db.observed_runs_of(entry.id.0, RUNS_SHOWN as i64)?,
    };
    found.sort_by_key(|run| std::cmp::Reverse(run.content.0.heard_at));
    let loads = found.into_iter().filter_map(|run| {
        let in_all = || run.content.0.rows_written.iter().map(|(_, rows)| *rows).reduce(i64::saturating_add);
        Some(Load {
            rows_written: rows.get(&run.id).copied().unwrap_or_else(in_all),
            run: ReportedRun::shown_to(context, environment, run)?,
        })
    });
    Ok(loads.collect())
}
