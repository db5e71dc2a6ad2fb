//! Backs out a job's or a batch's loads: the plan that people agree to, and the runs that carry it out.

use std::collections::{BTreeMap, BTreeSet};

use chrono::NaiveDate;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::dispatch::preview;
use crate::model::backout::{Backout, Fate, Fated, Reversal};
use crate::model::batch_id::BatchId;
use crate::model::error::{Error, Result};
use crate::model::retention::Errand;
use crate::model::role::Right;
use crate::model::state::RunKind;
use crate::repository::leases::Request;
use crate::repository::runs::RunRow;
use crate::runs::start::Proposal;
use crate::runs::{aftermath, again};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct BackoutRequest {
    /// Also back out the later loads that depend on it.
    pub cascade: bool,
    /// The batch IDs of the plan that was seen. If they are no longer the plan's, nothing is done.
    pub agreed: Option<BTreeSet<BatchId>>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "BackoutPlan")]
pub struct Plan {
    pub batch_id: BatchId,
    pub name: String,
    pub environment: String,
    pub business_date: NaiveDate,
    #[serde(flatten)]
    pub reversal: Reversal,
    /// The steps whose work stays.
    pub cannot_be_undone: Vec<Kept>,
    /// The `sql` and `shell` jobs that have used the rows.
    pub stale: Vec<Stale>,
    /// The marts whose arrival for these dates is withdrawn.
    pub marts: BTreeMap<String, BTreeSet<NaiveDate>>,
    /// One for each warehouse.
    #[serde(skip)]
    proposals: Vec<Proposal>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "KeptStep")]
pub struct Kept {
    pub batch_id: BatchId,
    pub name: String,
    pub reason: String,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "StaleRun")]
pub struct Stale {
    pub batch_id: BatchId,
    pub name: String,
    pub business_date: NaiveDate,
    /// Whether it can simply be run again.
    pub idempotent: bool,
}

pub fn plan(context: &Context, id: BatchId) -> Result<Plan> {
    let (run, steps, began_with) = context.repository.read(|db| {
        let run = db.run(id)?;
        Ok((run.clone(), db.run_tree(run.root)?, db.lease(run.root)?.request.0))
    })?;
    let RunRow { name, environment, business_date, .. } = run.clone();
    context.require(Right::Run, Some(&environment))?;
    if !run.state.is_finished() {
        return Err(Error::conflict(format!("run {id} has not ended; wait for it, or cancel it")));
    }
    let (loads, cannot_be_undone) = sort_out(context, &run, steps)?;
    let (project, mut reversal, mut proposals) = (context.live(&environment)?, Reversal::default(), Vec::new());
    for (connection, batch_ids) in loads {
        project.connection(&environment, &connection)?;
        let mut backout = Backout { batch_ids, cascade: false, agreed: Reversal::default() };
        let request = Request { errand: Some(Errand::Backout(backout.clone())), ..Request::default() };
        let chore = RunKind::Backout.chore(&connection);
        let mut proposal = context
            .repository
            .read(|db| Proposal::unattended(db, &project, &environment, &chore, business_date, request.clone()))?;
        // The rows are where the load has put them, whatever is overridden today.
        proposal.request.overrides = began_with.overrides.clone();
        backout.agreed = preview::backout(&proposal.book(context))?;
        reversal.add(backout.agreed.clone());
        if !backout.agreed.steps.is_empty() {
            proposal.request.errand = Some(Errand::Backout(backout));
            proposals.push(proposal);
        }
    }
    if proposals.is_empty() {
        return Err(Error::conflict(match (run.fate.0, &cannot_be_undone[..]) {
            (Some(fated), _) if fated.fate != Fate::Stale => {
                format!("run {id} has already been {} by run {}", fated.in_words(), fated.by)
            }
            (_, [only]) if only.batch_id == id => format!("run {id} ({name}) cannot be undone: {}", only.reason),
            (_, [first, ..]) => format!(
                "run {id} has no load to back out, and {} ({}) cannot be undone: {}",
                first.name, first.batch_id, first.reason
            ),
            (_, []) => format!("run {id} has nothing in the warehouse to back out"),
        }));
    }
    let mut marts: BTreeMap<String, BTreeSet<NaiveDate>> = BTreeMap::new();
    for step in reversal.steps.iter().filter(|step| step.revived.is_empty()) {
        let concerned =
            project.marts.items.iter().filter(|(_, mart)| mart.tables.iter().any(|table| table.may_be(&step.table)));
        concerned.for_each(|(mart, _)| _ = marts.entry(mart.clone()).or_default().insert(step.business_date));
    }
    let stale = described(context, context.repository.read(|db| aftermath::stale(db, &environment, &reversal))?)?;
    Ok(Plan { batch_id: id, name, environment, business_date, reversal, cannot_be_undone, stale, marts, proposals })
}

impl Plan {
    /// The runs to start.
    pub fn proposals(self, request: &BackoutRequest) -> Result<Vec<Proposal>> {
        if request.agreed.as_ref().is_some_and(|agreed| *agreed != self.reversal.batch_ids()) {
            return Err(Error::conflict(
                "the plan has changed since it was shown, so nothing was done; look at it again",
            ));
        }
        self.reversal.ensure_possible(request.cascade)?;
        let mut proposals = self.proposals;
        for errand in proposals.iter_mut().flat_map(|proposal| &mut proposal.request.errand) {
            if let Errand::Backout(backout) = errand {
                backout.cascade = request.cascade;
            }
        }
        Ok(proposals)
    }
}

/// Those that a back-out or a reload has made stale, and that have not been run again. In the order in which they ended.
pub fn still_stale(context: &Context, environment: &str, by: BatchId) -> Result<Vec<Stale>> {
    let mut runs = context.repository.read(|db| db.runs_fated(environment, Fate::Stale))?;
    runs.retain(|run| run.fate.0 == Some(Fated { fate: Fate::Stale, by }));
    runs.sort_by_key(|run| run.finished_at);
    described(context, runs)
}

fn described(context: &Context, runs: Vec<RunRow>) -> Result<Vec<Stale>> {
    let stale = |run: RunRow| {
        Ok(Stale {
            idempotent: again::is_idempotent(context, &run)?,
            batch_id: run.id,
            business_date: run.business_date,
            name: run.name,
        })
    };
    runs.into_iter().map(stale).collect()
}

type ByConnection = BTreeMap<String, Vec<BatchId>>;

/// The loads into tables that are in the run, and its other jobs that have begun.
fn sort_out(context: &Context, run: &RunRow, tree: Vec<RunRow>) -> Result<(ByConnection, Vec<Kept>)> {
    let (mut loads, mut kept, mut inside) = (ByConnection::new(), Vec::new(), BTreeSet::from([run.id]));
    for step in tree {
        inside.extend(step.parent.filter(|parent| inside.contains(parent)).map(|_| step.id));
        if !inside.contains(&step.id) || step.kind == RunKind::Batch || step.attempts == 0 {
            continue;
        }
        let project = context.stored(&step.snapshot)?;
        let reason = match (step.kind, project.job(&step.definition)?.0.connection()) {
            (RunKind::Load, Some(connection)) => {
                loads.entry(connection.to_owned()).or_default().push(step.id);
                continue;
            }
            (RunKind::Load | RunKind::Transfer, _) => "it has written files, which stay".to_owned(),
            (RunKind::Purge, _) => {
                "its rows come back only from their archive, with `backroom archive restore`".to_owned()
            }
            (RunKind::Ddl, _) => "DDL is taken back with `backroom release rollback`".to_owned(),
            (RunKind::Backout, _) => "run the loads again".to_owned(),
            (kind, _) => format!("Backroom does not know what a {kind} job has changed"),
        };
        kept.push(Kept { batch_id: step.id, name: step.name, reason });
    }
    Ok((loads, kept))
}
