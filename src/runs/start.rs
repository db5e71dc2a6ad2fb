//! Queues a run.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use chrono::{Datelike, NaiveDate};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::context::{Action, Context};
use crate::model::batch_id::BatchId;
use crate::model::connection::redacted;
use crate::model::error::{Error, Result};
use crate::model::event::Event;
use crate::model::name::hint;
use crate::model::param::{BUILT_IN, Values, check_value, optional_date, scalars};
use crate::model::plan::Plan;
use crate::model::role::Right;
use crate::project::check::params::gaps;
use crate::project::contents::Project;
use crate::repository::db::Db;
use crate::repository::leases::{Lease, Request};
use crate::repository::runs::{NewRun, RunRow};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StartRequest {
    /// A job or a batch.
    pub name: String,
    /// By default the first.
    #[serde(alias = "env")]
    pub environment: Option<String>,
    /// By default today, in the project's time zone.
    #[serde(alias = "date", default, deserialize_with = "optional_date")]
    pub business_date: Option<NaiveDate>,
    /// Each value is text, a number, or true or false.
    #[serde(default, deserialize_with = "scalars")]
    #[schemars(with = "BTreeMap<String, serde_json::Value>")]
    pub params: Values,
}

/// A request that has been found good.
pub struct Proposal {
    pub project: Arc<Project>,
    pub plan: Plan,
    pub environment: String,
    pub business_date: NaiveDate,
    pub request: Request,
}

/// With a `holder`, the run is that dispatcher's from the start, and no other takes it.
pub fn start(context: &Context, request: &StartRequest, holder: Option<&str>) -> Result<Lease> {
    let Proposal { project, plan, environment, business_date, request: began_with } = propose(context, request)?;
    let action = Action { right: Right::Run, name: "run.start", object: "", environment: Some(&environment) };
    context.change(action, |change| {
        change.db.store_snapshot(&project.snapshot)?;
        let origin = Origin { project: &project, environment: &environment, business_date, started_by: &context.actor.name };
        let mut ids = Vec::new();
        for node in 0..plan.nodes.len() {
            ids.push(origin.insert(change.db, &plan, node, &ids)?);
        }
        change.object = format!("run {}", ids[0]);
        let params: Values = request.params.iter().map(|(name, value)| (name.clone(), redacted(value))).collect();
        change.detail = json!({ "name": request.name, "business_date": business_date, "params": params, "snapshot": project.snapshot.id });
        change.db.insert_lease(ids[0], &began_with)?;
        let root = change.db.run(ids[0])?;
        queue(change.db, &root, holder)
    })
}

pub fn propose(context: &Context, request: &StartRequest) -> Result<Proposal> {
    let environment = context.settings.environment(request.environment.as_deref())?;
    context.require(Right::Run, Some(&environment))?;
    let project = context.live(&environment)?;
    let plan = project.plan(&request.name)?;
    let business_date = request.business_date.unwrap_or_else(|| context.today());
    if !(1000..9999).contains(&business_date.year()) {
        return Err(Error::invalid(format!("the business date {business_date} is not in the years 1000 to 9998")));
    }
    let known = settable(&project, &plan, &environment);
    for (name, value) in &request.params {
        check_value(value).map_err(|error| error.within(format!("the parameter `{name}`")))?;
        if BUILT_IN.contains(&name.as_str()) {
            return Err(Error::invalid(format!("`{name}` is built in, and cannot be set")));
        } else if !known.contains(name.as_str()) {
            return Err(Error::invalid(format!(
                "nothing in `{}` declares a parameter `{name}`{}",
                request.name,
                hint(name, &known)
            )));
        }
    }
    let request = Request {
        given: request.params.clone(),
        overrides: context.repository.read(|db| db.override_values(&environment))?,
    };
    ensure_complete(&project, &plan, &environment, &request)?;
    Ok(Proposal { project, plan, environment, business_date, request })
}

/// The parameters that can be given when this plan is started.
pub(super) fn settable<'a>(project: &'a Project, plan: &'a Plan, environment: &str) -> BTreeSet<&'a str> {
    let levels = (0..plan.nodes.len()).flat_map(|node| project.levels(environment, plan, node));
    let declared = levels.flat_map(|level| level.params.keys());
    let used = plan
        .nodes
        .iter()
        .filter_map(|node| project.facts.get(&node.step.run))
        .flat_map(|facts| &facts.uses)
        .map(|used| &used.name);
    declared.chain(used).map(String::as_str).filter(|name| !BUILT_IN.contains(name)).collect()
}

pub(super) fn ensure_complete(project: &Project, plan: &Plan, environment: &str, request: &Request) -> Result<()> {
    match gaps(project, plan, environment, &request.given, &request.overrides).into_iter().next() {
        Some(gap) => Err(gap.error.within(format!("`{}` cannot run", gap.job))),
        None => Ok(()),
    }
}

pub(super) fn queue(db: &mut Db<'_>, root: &RunRow, holder: Option<&str>) -> Result<Lease> {
    let RunRow { id: batch_id, name, environment, business_date, .. } = root.clone();
    db.publish(&Event::RunQueued { batch_id, name, environment, business_date })?;
    db.assign_lease(batch_id, holder)
}

/// What all the runs of one tree share.
pub(super) struct Origin<'a> {
    pub project: &'a Project,
    pub environment: &'a str,
    pub business_date: NaiveDate,
    pub started_by: &'a str,
}

impl Origin<'_> {
    /// `ids` holds the batch IDs of the nodes before this one.
    pub fn insert(&self, db: &mut Db<'_>, plan: &Plan, position: usize, ids: &[BatchId]) -> Result<BatchId> {
        let node = &plan.nodes[position];
        db.insert_run(&NewRun {
            inside: node.parent.map(|parent| (ids[0], ids[parent])),
            path: &node.path,
            position,
            name: node.name(),
            definition: &node.step.run,
            kind: self.project.kind_of(&node.step.run),
            environment: self.environment,
            business_date: self.business_date,
            snapshot: &self.project.snapshot.id,
            started_by: self.started_by,
        })
    }
}
