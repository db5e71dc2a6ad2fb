//! An outermost run, laid over the plan that its batch has now. A step that has been added since counts as done.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use crate::model::batch_id::BatchId;
use crate::model::error::{Error, Result};
use crate::model::flow::{Standing, doomed};
use crate::model::moment::Moment;
use crate::model::plan::Plan;
use crate::model::state::RunState;
use crate::project::contents::Project;
use crate::repository::db::Db;
use crate::repository::leases::Request;
use crate::repository::runs::RunRow;

/// A server would have taken over a run whose lease has been over for this long.
const STALLED_AFTER: Duration = Duration::from_secs(10);

pub struct Underway {
    pub root: RunRow,
    pub request: Request,
    pub plan: Arc<Plan>,
    /// By the plan's nodes, as is `doomed`.
    pub runs: Vec<Option<RunRow>>,
    pub doomed: Vec<bool>,
    /// It has not ended, and nothing is running it.
    pub is_stalled: bool,
}

impl Underway {
    pub fn read(db: &mut Db<'_>, project: &Project, id: BatchId) -> Result<Self> {
        let (lease, rows) = (db.lease(id)?, db.run_tree(id)?);
        let root = rows.first().cloned().ok_or_else(|| Error::internal(format!("run {id} has no rows")))?;
        let plan = project.kept_plan(&root.definition)?;
        let mut by_path: HashMap<String, RunRow> = rows.into_iter().map(|run| (run.path.clone(), run)).collect();
        let runs: Vec<Option<RunRow>> = plan.nodes.iter().map(|node| by_path.remove(&node.path)).collect();
        let added = Standing { state: RunState::Succeeded, waived: false, cancel_requested: false, is_gated: false };
        let doomed =
            doomed(&plan, runs.iter().map(|run| run.as_ref().map_or(added, |run| run.standing(false))).collect());
        let is_stalled =
            lease.held_until.zip(Some(db.now()?)).is_some_and(|(until, now)| now.since(until) > STALLED_AFTER);
        Ok(Self { root, request: lease.request.0, plan, runs, doomed, is_stalled })
    }

    pub fn asked_at(&self) -> Moment {
        self.request.asked_at(&self.root)
    }

    /// The runs that decide when these nodes end: themselves, the batches around them, and all before them.
    pub fn bearing_on(&self, nodes: &[usize]) -> impl Iterator<Item = &RunRow> {
        let all: BTreeSet<usize> = nodes
            .iter()
            .flat_map(|node| self.plan.earlier(*node).into_iter().chain(self.plan.lineage(*node)))
            .collect();
        all.into_iter().filter_map(|node| self.runs[node].as_ref())
    }
}
