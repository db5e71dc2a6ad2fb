//! Runs a range of business dates, oldest first.
//!
//! Only the current date's run exists. It carries the later dates, and the transaction that ends it well starts the
//! next. So a failure stops the backfill, and restarting that run goes on with it.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use chrono::NaiveDate;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::start::{Proposal, StartRequest, check_date, propose};
use crate::context::{Action, Context};
use crate::model::backout::Fate;
use crate::model::batch_id::BatchId;
use crate::model::error::{Error, Result};
use crate::model::param::{Values, date, scalars};
use crate::model::role::Right;
use crate::project::contents::Project;
use crate::repository::db::Db;
use crate::repository::leases::{Lease, Request};
use crate::repository::runs::RunRow;

const MAX_DAYS: i64 = 3660;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BackfillRequest {
    /// A job or a batch.
    pub name: String,
    #[serde(deserialize_with = "date")]
    pub first: NaiveDate,
    /// It is included.
    #[serde(deserialize_with = "date")]
    pub last: NaiveDate,
    #[serde(default, deserialize_with = "scalars")]
    #[schemars(with = "BTreeMap<String, serde_json::Value>")]
    pub params: Values,
    /// Also run the dates that are done.
    #[serde(default)]
    pub again: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Backfill {
    /// The first date's run, unless there is nothing to do.
    pub run: Option<BatchId>,
    pub dates: Vec<NaiveDate>,
    /// The dates that are left out because they are done.
    pub done: Vec<NaiveDate>,
}

pub fn backfill(
    context: &Context,
    environment: &str,
    request: &BackfillRequest,
    holder: Option<&str>,
) -> Result<(Backfill, Option<Lease>)> {
    let BackfillRequest { name, first, last, params, again } = request.clone();
    let wanted = StartRequest {
        name: name.clone(),
        environment: Some(environment.to_owned()),
        business_date: Some(first),
        params,
        ..StartRequest::default()
    };
    let Proposal { project, request: Request { given, .. }, .. } = propose(context, &wanted)?;
    let called_for = dates_between(&project, &name, first, last)?;
    let action = Action { right: Right::Run, name: "run.backfill", object: &name, environment: Some(environment) };
    let started = context.change(action, |change| {
        change.db.bar_to_runs(environment, &project.snapshot.id)?.map_or(Ok(()), Err)?;
        let runs = change.db.runs_by_date(environment, first..=last)?.into_iter();
        let undone: HashSet<BatchId> =
            change.db.runs_fated(environment, Fate::BackedOut)?.iter().map(|run| run.root).collect();
        let are_done: HashSet<NaiveDate> = runs
            .filter(|runs| {
                !again
                    && runs.definition == name
                    && runs.state.is_done()
                    && runs.latest.is_none_or(|run| !undone.contains(&run))
            })
            .map(|runs| runs.business_date)
            .collect();
        let (done, dates): (Vec<_>, Vec<_>) = called_for.into_iter().partition(|date| are_done.contains(date));
        refuse_dates_under_way(change.db, environment, &name, &dates)?;
        change.detail = json!({ "first": first, "last": last, "dates": dates.len(), "again": again });
        let lease =
            start_first(change.db, &project, (environment, &name), (given, &dates), &context.actor.name, holder)?;
        Ok((Backfill { run: lease.as_ref().map(|lease| lease.run), dates, done }, lease))
    });
    started.inspect(|_| context.bell.ring())
}

/// For the transaction in which an outermost run ends. Gives the next date's run to the same holder, unless the environment is held.
pub fn go_on(db: &mut Db<'_>, project: &Arc<Project>, ended: &RunRow) -> Result<Option<Lease>> {
    let Lease { request, holder, .. } = db.lease(ended.id)?;
    let mut request = request.0;
    if !ended.state.is_done() || request.later_dates.is_empty() || db.open_move(&ended.environment)?.is_some() {
        return Ok(None);
    }
    let dates = std::mem::take(&mut request.later_dates);
    db.save_request(ended.id, &request)?;
    start_first(
        db,
        project,
        (&ended.environment, &ended.definition),
        (request.given, &dates),
        &ended.started_by,
        holder.as_deref(),
    )
}

fn start_first(
    db: &mut Db<'_>,
    project: &Arc<Project>,
    (environment, name): (&str, &str),
    (given, dates): (Values, &[NaiveDate]),
    started_by: &str,
    holder: Option<&str>,
) -> Result<Option<Lease>> {
    let Some((date, later)) = dates.split_first() else { return Ok(None) };
    let request = Request { given, later_dates: later.to_vec(), ..Request::default() };
    let lease = Proposal::unattended(db, project, environment, name, *date, request)?.start(db, started_by, holder)?;
    db.mark_as_backfill(lease.run).map(|()| Some(lease))
}

fn refuse_dates_under_way(db: &mut Db<'_>, environment: &str, name: &str, dates: &[NaiveDate]) -> Result<()> {
    for run in db.open_runs(environment)?.into_iter().filter(|run| run.definition == name) {
        let later = db.lease(run.id)?.request.0.later_dates;
        if let Some(date) = [run.business_date].iter().chain(&later).find(|date| dates.binary_search(date).is_ok()) {
            return Err(Error::conflict(format!(
                "{date} is under way in run {}, or in its backfill; wait for it, or cancel it",
                run.id
            )));
        }
    }
    Ok(())
}

/// Every day, or for a batch with a schedule the business dates that it has.
fn dates_between(project: &Project, name: &str, first: NaiveDate, last: NaiveDate) -> Result<Vec<NaiveDate>> {
    check_date(last)?;
    match (last - first).num_days() {
        ..0 => return Err(Error::invalid(format!("the first date, {first}, is after the last, {last}"))),
        MAX_DAYS.. => return Err(Error::invalid(format!("a backfill spans at most {MAX_DAYS} days"))),
        _ => {}
    }
    let timetable = project.timetable(name);
    let days = first.iter_days().take_while(|date| *date <= last);
    let dates: Vec<NaiveDate> =
        days.filter(|date| timetable.as_ref().is_none_or(|timetable| timetable.has_business_date(*date))).collect();
    if dates.is_empty() {
        return Err(Error::invalid(format!(
            "the schedule of `{name}` has no business date from {first} to {last}; `run --date` runs any date"
        )));
    }
    Ok(dates)
}
