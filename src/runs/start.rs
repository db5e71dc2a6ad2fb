//! Queues a run.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use chrono::{Datelike, NaiveDate};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::orders::OrderBook;
use crate::context::{Action, Context};
use crate::model::batch_id::BatchId;
use crate::model::connection::redacted;
use crate::model::definition::signal::SIGNAL_PARAM;
use crate::model::error::{Error, Result};
use crate::model::event::Event;
use crate::model::name::hint;
use crate::model::param::{BUILT_IN, Values, check_value, optional_date, scalars};
use crate::model::plan::Plan;
use crate::model::retention::Errand;
use crate::model::role::Right;
use crate::model::state::RunKind;
use crate::model::window::Window;
use crate::project::check::params::gaps;
use crate::project::contents::Project;
use crate::repository::db::Db;
use crate::repository::leases::{Lease, Request};
use crate::repository::runs::{NewRun, RunRow};

const STARTING: &str = "run.start";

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
    /// The batch ID of an earlier run of this load. Its kept extract is read, for its business date.
    pub from_extract: Option<BatchId>,
    /// Replace what `append` and `fact` loads have loaded for this date.
    #[serde(default)]
    pub reload: bool,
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
    start_proposed(context, &propose(context, request)?, holder)
}

pub fn start_proposed(context: &Context, proposal: &Proposal, holder: Option<&str>) -> Result<Lease> {
    let right =
        if matches!(proposal.request.errand, Some(Errand::Restore { .. })) { Right::OpenArchives } else { Right::Run };
    let action = Action { right, name: STARTING, object: "", environment: Some(&proposal.environment) };
    let started = context.change(action, |change| {
        change.db.bar_to_runs(&proposal.environment, &proposal.project.snapshot.id)?.map_or(Ok(()), Err)?;
        let lease = proposal.insert(change.db, &context.actor.name, holder)?;
        (change.object, change.detail) = (format!("run {}", lease.run), proposal.for_the_audit_log());
        Ok(lease)
    });
    started.inspect(|_| context.bell.ring())
}

impl Proposal {
    /// With the overrides of the moment. A parameter that has no value will fail its job, so that somebody hears of it.
    pub fn unattended(
        db: &mut Db<'_>,
        project: &Arc<Project>,
        environment: &str,
        name: &str,
        business_date: NaiveDate,
        request: Request,
    ) -> Result<Self> {
        let window = request.window.or_else(|| usual_window(project, name, business_date));
        let request = Request { overrides: db.overrides(environment)?, window, ..request };
        Ok(Self {
            project: Arc::clone(project),
            plan: project.plan(name)?,
            environment: environment.to_owned(),
            business_date,
            request,
        })
    }

    pub fn book<'a>(&'a self, context: &'a Context) -> OrderBook<'a> {
        let Self { project, plan, environment, business_date, request } = self;
        OrderBook { context, project, plan, environment, business_date: *business_date, request }
    }

    /// For a start that nobody is there to ask for, in the transaction that decides on it.
    pub fn start(&self, db: &mut Db<'_>, started_by: &str, holder: Option<&str>) -> Result<Lease> {
        let lease = self.insert(db, started_by, holder)?;
        db.append_audit(
            started_by,
            STARTING,
            &format!("run {}", lease.run),
            Some(&self.environment),
            &self.for_the_audit_log(),
        )?;
        Ok(lease)
    }

    fn insert(&self, db: &mut Db<'_>, started_by: &str, holder: Option<&str>) -> Result<Lease> {
        let Self { project, plan, environment, business_date, request } = self;
        db.store_snapshot(&project.snapshot)?;
        let origin = Origin { project, environment, business_date: *business_date, started_by };
        let mut ids = Vec::new();
        for node in 0..plan.nodes.len() {
            ids.push(origin.insert(db, plan, node, &ids)?);
        }
        let release = request.release.clone().or(db.adoption(environment)?.release);
        db.insert_lease(ids[0], &Request { release, ..request.clone() })?;
        let root = db.run(ids[0])?;
        queue(db, &root, holder)
    }

    fn for_the_audit_log(&self) -> Value {
        let params: Values = self.request.given.iter().map(|(name, value)| (name.clone(), redacted(value))).collect();
        let mut detail = json!({ "name": self.plan.nodes[0].step.run, "business_date": self.business_date, "params": params, "snapshot": self.project.snapshot.id });
        self.request.errand.iter().for_each(|errand| detail["errand"] = json!(errand));
        self.request.from_extract.iter().for_each(|id| detail["from_extract"] = json!(id));
        self.request.resubmits.iter().for_each(|id| detail["resubmits"] = json!(id));
        self.request.reload.then(|| detail["reload"] = json!(true));
        detail
    }
}

fn usual_window(project: &Project, name: &str, business_date: NaiveDate) -> Option<Window> {
    project.timetable(name).map(|timetable| timetable.window_for(business_date))
}

pub fn check_date(business_date: NaiveDate) -> Result<()> {
    match business_date.year() {
        1000..9999 => Ok(()),
        _ => Err(Error::invalid(format!("the business date {business_date} is not in the years 1000 to 9998"))),
    }
}

pub fn propose(context: &Context, request: &StartRequest) -> Result<Proposal> {
    let environment = context.settings.environment(request.environment.as_deref())?;
    context.require(Right::Run, Some(&environment))?;
    let project = context.live(&environment)?;
    let plan = if project.is_runnable(&request.name) {
        project.plan(&request.name)?
    } else {
        return Err(project.unknown(&request.name));
    };
    let earlier = request.from_extract.map(|id| context.repository.read(|db| db.run(id))).transpose()?;
    if let Some(run) = earlier
        .as_ref()
        .filter(|run| (run.kind, &run.definition, &run.environment) != (RunKind::Load, &request.name, &environment))
    {
        return Err(Error::invalid(format!(
            "run {} is of `{}` in {}; give the batch ID of the load `{}` itself, in {environment}",
            run.id, run.definition, run.environment, request.name
        )));
    }
    let business_date =
        request.business_date.or(earlier.map(|run| run.business_date)).unwrap_or_else(|| context.today());
    check_date(business_date)?;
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
        from_extract: request.from_extract,
        reload: request.reload,
        overrides: context.repository.read(|db| db.overrides(&environment))?,
        window: usual_window(&project, &request.name, business_date),
        ..Request::default()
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
    let signal = project.trigger_of(&plan.nodes[0].step.run).map(|_| SIGNAL_PARAM);
    declared.chain(used).map(String::as_str).chain(signal).filter(|name| !BUILT_IN.contains(name)).collect()
}

pub(super) fn ensure_complete(project: &Project, plan: &Plan, environment: &str, request: &Request) -> Result<()> {
    match gaps(project, plan, environment, &request.given, &request.overrides.params(), request.signal.is_some())
        .into_iter()
        .next()
    {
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
