//! Pauses and resumes a batch's schedule and trigger. Runs that have started go on.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::overview::{self, Scheduled};
use crate::context::{Action, Context};
use crate::model::error::{Error, Result};
use crate::model::param::check_value;
use crate::model::role::Right;
use crate::repository::moves::MoveRow;
use crate::repository::schedules::Pause;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PauseRequest {
    pub reason: Option<String>,
}

/// Pausing twice changes nothing.
pub fn pause(context: &Context, environment: &str, name: &str, request: &PauseRequest) -> Result<Scheduled> {
    let reason = request.reason.as_deref().map(str::trim).filter(|reason| !reason.is_empty());
    reason.map(check_value).transpose()?;
    overview::show(context, environment, name)?;
    context.change(action("schedule.pause", name, environment), |change| {
        let mut row = change.db.schedule(environment, name)?;
        row.pause.0.get_or_insert(Pause {
            by: context.actor.name.clone(),
            at: change.db.now()?,
            reason: reason.map(str::to_owned),
        });
        change.detail = json!({ "reason": reason });
        change.db.save_schedule(&row)
    })?;
    overview::show(context, environment, name)
}

/// The slots of the pause stay skipped. Signals that came during it are taken.
pub fn resume(context: &Context, environment: &str, name: &str) -> Result<Scheduled> {
    overview::show(context, environment, name)?;
    context.change(action("schedule.resume", name, environment), |change| {
        let mut row = change.db.schedule(environment, name)?;
        let waits = |promotion: &MoveRow| {
            promotion.environment == environment && promotion.details.0.paused.iter().any(|paused| paused == name)
        };
        if let Some(version) = change.db.moves()?.into_iter().find(waits).and_then(|promotion| promotion.version) {
            return Err(Error::conflict(format!(
                "`{name}` waits for the one-time steps of release {version}; tick them off with `backroom release tick`"
            )));
        }
        if row.pause.0.take().is_some() {
            row.resumed_at = Some(change.db.now()?);
        }
        change.db.save_schedule(&row)
    })?;
    overview::show(context, environment, name)
}

fn action<'a>(name: &'a str, batch: &'a str, environment: &'a str) -> Action<'a> {
    Action { right: Right::Run, name, object: batch, environment: Some(environment) }
}
