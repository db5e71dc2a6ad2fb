//! A release facing one target: all that its scorecard, its document and its promotion go by.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::approval::Gate;
use super::diff::{self, Change};
use super::impact::{self, Affected};
use super::migrations::{self, Descriptions};
use super::record::{Record, source_of};
use super::{drift, evidence};
use crate::context::Context;
use crate::dispatch::ddl::Site;
use crate::model::batch_id::BatchId;
use crate::model::ddl::{Inspection, Migration, Schema};
use crate::model::definition::environment::DEFAULT_POOL;
use crate::model::error::{Error, Result};
use crate::model::moment::Moment;
use crate::model::release::Handover;
use crate::model::version::Version;
use crate::project::contents::Project;
use crate::repository::db::Db;
use crate::repository::releases::ReleaseRow;

pub struct Candidate<'a> {
    pub context: &'a Context,
    pub record: Record,
    pub release: ReleaseRow,
    pub source: &'a str,
    pub target: &'a str,
    pub gate: Gate,
    pub project: Arc<Project>,
    pub live: Option<(Version, Arc<Project>)>,
    pub changes: Vec<Change>,
    pub affected: Affected,
    /// By job: the batches within which it must have been tested.
    pub within: BTreeMap<String, BTreeSet<String>>,
    /// By job: the run in the source that tested it.
    pub evidence: BTreeMap<String, BatchId>,
    /// By job: a remark on the parameters that its run did not take from the release.
    pub set_by_hand: BTreeMap<String, String>,
    /// For a release that was imported for this target. Its evidence is then of runs on the other installation.
    pub handover: Option<Handover>,
    pub descriptions: Descriptions,
    /// By connection.
    pub migrations: BTreeMap<String, Migration>,
    pub rehearsal: Rehearsal,
    pub drift: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Rehearsal {
    basis: i64,
    pub at: Moment,
    /// By connection.
    pub found: BTreeMap<String, Inspection>,
    /// The source's tables that are under a policy, for those that the target does not have yet.
    pub in_source: Schema,
}

/// A rehearsal locks the tables that its DDL changes, so looking at a page does not repeat one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rehearse {
    Anew,
    IfNeeded,
}

impl<'a> Candidate<'a> {
    pub fn of(context: &'a Context, target: &'a str, version: &Version, rehearse: Rehearse) -> Result<Self> {
        let (source, record) = (source_of(context, target)?, Record::read(context)?);
        let release = record.release(version)?.clone();
        let live = record
            .live(target)
            .map(|live| Ok::<_, Error>((live.clone(), context.stored(&record.release(live)?.snapshot)?)))
            .transpose()?;
        if let Some((live, _)) = live.as_ref().filter(|(live, _)| live >= version) {
            return Err(Error::conflict(format!(
                "release {live} is live in `{target}`, and {version} is not later; `backroom release rollback` goes back"
            )));
        }
        let (project, old) = (context.stored(&release.snapshot)?, live.as_ref().map(|(_, project)| &**project));
        project
            .environment(target)
            .map_err(|_| Error::conflict(format!("release {version} has no environments/{target}.toml")))?;
        if project.settings.before(target) != Some(source) {
            return Err(Error::conflict(format!(
                "backroom.toml has `{source}` before `{target}`, and that of release {version} does not; make a new release, or put the order back"
            )));
        }
        let (gate, changes) = (Gate::of(context, &record, version, target)?, diff::changes(old, &project, target));
        let affected = impact::jobs(old, &project, target, &changes)?;
        let within = impact::given_anew(&project, &changes)?;
        let handover =
            release.origin().map(|origin| origin.handover.clone()).filter(|handover| handover.target == target);
        let (evidence, set_by_hand) = match &handover {
            Some(handover) => {
                let remarks =
                    handover.tests.iter().filter_map(|(job, test)| Some((job.clone(), test.set_by_hand.clone()?)));
                (evidence::told(handover, affected.keys(), &within), remarks.collect())
            }
            None => {
                let runs = evidence::runs(context, &project, source, affected.keys(), &within)?;
                let remarks = evidence::set_by_hand(context, &runs)?;
                (runs, remarks)
            }
        };

        let (version, basis) = (&release.version, record.basis(target));
        let (descriptions, stored) = context
            .repository
            .read(|db| Ok((db.loads_of_release(version)?, db.rehearsal::<Rehearsal>(version, target)?)))?;
        let migrations = migrations::of(context, &project, target, &descriptions)?;
        let rehearsal = match stored.filter(|stored| rehearse == Rehearse::IfNeeded && stored.basis == basis) {
            Some(stored) => stored,
            None => {
                let found = migrations::rehearse_all(context, &project, target, &migrations);
                let told = handover.as_ref().map(|handover| handover.purged_tables.clone());
                let in_source = told.unwrap_or_else(|| purged_tables(context, &project, source, &found));
                let rehearsal = Rehearsal { basis, at: context.repository.read(|db| db.now())?, found, in_source };
                context.repository.write(|db| db.save_rehearsal(version, target, &rehearsal)).map(|()| rehearsal)?
            }
        };
        let (left, overrides) = context.repository.read(|db| {
            Ok((if basis > 0 { db.warehouses_of_move(basis)? } else { BTreeMap::new() }, db.overrides(target)?))
        })?;
        let mut loaded = Vec::new();
        for (connection, load) in
            migrations.iter().flat_map(|(name, own)| own.loads.iter().map(move |load| (name, load)))
        {
            let is_missing = basis > 0
                && rehearsal.found.get(connection).is_some_and(|found| !found.before.contains_key(&load.into.table()));
            let ran_before = |db: &mut Db<'_>| {
                Ok(db
                    .latest_run(target, &load.job)?
                    .is_some_and(|run| run.state.is_done() && run.queued_at < rehearsal.at))
            };
            loaded.extend((is_missing && context.repository.read(ran_before)?).then(|| load.into.table()));
        }
        let drift = drift::find(&left, &rehearsal.found, (&migrations, &loaded), overrides);
        Ok(Self {
            context,
            record,
            release,
            source,
            target,
            gate,
            project,
            live,
            changes,
            affected,
            within,
            set_by_hand,
            handover,
            evidence,
            descriptions,
            migrations,
            rehearsal,
            drift,
        })
    }

    pub fn old(&self) -> Option<&Project> {
        self.live.as_ref().map(|(_, project)| &**project)
    }

    /// None for a run that another installation has.
    pub fn link_to_evidence(&self, run: BatchId) -> Option<String> {
        self.handover.is_none().then(|| format!("/runs/{run}"))
    }

    /// This release, and those in its git history that the target has not had.
    pub fn span(&self) -> Vec<&ReleaseRow> {
        self.record.span(&self.release.version, self.target)
    }

    /// Where the project runs: as `[about]` says, or else as its executor does, or else here.
    pub fn program_location(&self, environment: &str) -> String {
        let mut about = self.project.environments.items.get(environment).into_iter().flat_map(|own| &own.about);
        let elsewhere = self
            .context
            .settings
            .executor_for(environment, DEFAULT_POOL)
            .and_then(|(_, executor)| executor.project_dir.as_ref());
        match about.find(|(key, _)| key.ends_with("program_location")) {
            Some((_, text)) => text.clone(),
            None if !self.context.settings.hosts(environment) => {
                "the project's folder on its own installation".to_owned()
            }
            None => elsewhere.unwrap_or(&self.context.folder).display().to_string(),
        }
    }

    pub fn steps(&self) -> Vec<String> {
        super::notes::of_all(&self.span(), |notes| &notes.steps)
    }

    /// The batches that start by themselves, and did not before.
    pub fn new_schedules(&self) -> Vec<String> {
        let is_new = |change: &&Change| change.kind == diff::Kind::Schedule && change.how == diff::How::Added;
        self.changes.iter().filter(is_new).map(|change| change.name.clone()).collect()
    }
}

pub(super) fn purged_tables(
    context: &Context,
    project: &Arc<Project>,
    source: &str,
    in_target: &BTreeMap<String, Inspection>,
) -> Schema {
    let policies =
        project.jobs.items.values().filter_map(|job| project.policies.items.get(&job.purge.as_ref()?.policy));
    let tables: Vec<_> = policies
        .flat_map(|policy| policy.tables.clone())
        .filter(|table| in_target.values().all(|found| !found.after.contains_key(table)))
        .collect();
    let connections = project
        .environments
        .items
        .get(source)
        .into_iter()
        .flat_map(|own| own.connections.databases.keys())
        .filter(|_| !tables.is_empty());
    let inspect = |connection: &String| {
        Site { context, project, environment: source, connection }
            .rehearse(Migration { tables: tables.clone(), ..Migration::default() })
    };
    connections.flat_map(inspect).flat_map(|found| found.before).collect()
}
