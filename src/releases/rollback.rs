//! Returns an environment to the release before, or takes back a promotion that was cut off.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::hard_coded::hide_passwords;
use super::record::{Record, source_of};
use super::{migrations, switch};
use crate::context::{Action, Context};
use crate::model::error::{Error, Result};
use crate::model::param::check_value;
use crate::model::release::MoveKind;
use crate::model::role::Right;
use crate::model::version::Version;
use crate::project::ddl::{down_of, path};
use crate::repository::moves::{MoveDetails, MoveRow};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RollbackRequest {
    /// Leaves the warehouses as they are, and runs no down script.
    pub keep_ddl: bool,
    pub reason: Option<String>,
    /// The release that is meant to go. With it, a request that is sent twice does not go back twice.
    pub from: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct RollbackPlan {
    pub environment: String,
    pub from: Version,
    /// Null if nothing was live before a promotion that was cut off.
    pub to: Option<Version>,
    /// Each down script's path and text, in the order in which they run.
    pub scripts: Vec<(String, String)>,
    /// The tables and columns that they would drop, with their rows.
    pub drops: Vec<String>,
    /// Types that would change, and the earlier release's loads that would not fit their tables.
    pub warnings: Vec<String>,
    pub obstacles: Vec<String>,
    #[serde(skip)]
    state: (i64, Option<i64>),
}

pub fn plan(context: &Context, environment: &str, request: &RollbackRequest) -> Result<RollbackPlan> {
    context.require(Right::Promote, Some(environment))?;
    source_of(context, environment)?;
    switch::wait_for_silence(context, environment)?;
    let record = Record::read(context)?;
    let (from, to) = ends(&record, environment)?;
    if let Some(meant) = request.from.as_deref().map(str::parse::<Version>).transpose()?.filter(|meant| *meant != from)
    {
        return Err(Error::conflict(format!(
            "a rollback in `{environment}` would now take back release {from}, not {meant}"
        )));
    }
    let (project, all) = switch::work_of(context, &record, environment, to.as_ref(), Some((&from, request.keep_ddl)))?;
    let found: BTreeMap<_, _> =
        project.map(|project| migrations::rehearse_all(context, &project, environment, &all)).unwrap_or_default();
    let (scripts, drops, warnings, obstacles) = Default::default();
    let mut plan = RollbackPlan {
        environment: environment.to_owned(),
        from,
        to,
        scripts,
        drops,
        warnings,
        obstacles,
        state: state(&record, environment),
    };
    for (connection, found) in &found {
        let undone = all[connection].undo.iter().rev().filter(|script| found.pending.contains(&script.name));
        plan.scripts.extend(undone.filter_map(|script| {
            Some((down_of(&path(connection, &script.name)), hide_passwords(script.down.as_ref()?.trim())))
        }));
        plan.drops.extend(found.losses.iter().map(|loss| loss.in_words()));
        plan.warnings.extend(
            found.mends.iter().filter_map(|mend| Some(format!("{} would fail: {}", mend.job, mend.misfit.as_ref()?))),
        );
        for (table, column, was, is) in found.before.iter().flat_map(|(table, columns)| {
            columns
                .iter()
                .filter_map(move |(column, was)| Some((table, column, was, found.after.get(table)?.get(column)?)))
        }) {
            plan.warnings.extend(
                (was != is).then(|| format!("{table}.{column} goes from {was} to {is}, which may round its values")),
            );
        }
        let failure = found.failure.as_ref().filter(|_| !all[connection].undo.is_empty());
        plan.obstacles.extend(failure.map(|failure| format!("the DDL of `{connection}` cannot be taken back: {failure}. Keeping the DDL, with --keep-ddl, needs no down script")));
    }
    Ok(plan)
}

/// Holds the environment. `switch::carry_out` does the rest.
pub fn begin(context: &Context, plan: &RollbackPlan, request: &RollbackRequest) -> Result<MoveRow> {
    let RollbackPlan { environment, from, to, .. } = plan;
    plan.obstacles.first().map_or(Ok(()), |obstacle| Err(Error::conflict(obstacle)))?;
    let reason = request.reason.as_deref().map(str::trim).filter(|reason| !reason.is_empty());
    reason.map(check_value).transpose()?;
    context.change(
        Action {
            right: Right::Promote,
            name: "release.rollback",
            object: &format!("release {from}"),
            environment: Some(environment),
        },
        |change| {
            let record = Record::of(change.db)?;
            if state(&record, environment) != plan.state {
                return Err(Error::conflict(format!(
                    "what is live in `{environment}` has changed since the plan was shown; look at it again"
                )));
            }
            change.detail = json!({ "to": to, "reason": reason, "keep_ddl": request.keep_ddl, "drops": plan.drops });
            let details = MoveDetails {
                undoes: Some(from.clone()),
                keeps_ddl: request.keep_ddl,
                reason: reason.map(str::to_owned),
                ..MoveDetails::default()
            };
            switch::hold(context, change.db, &record, (MoveKind::Rollback, environment, to.as_ref()), details)
        },
    )
}

fn state(record: &Record, environment: &str) -> (i64, Option<i64>) {
    (record.basis(environment), record.open(environment).map(|open| open.id))
}

/// The release that goes, and the one that comes back.
fn ends(record: &Record, environment: &str) -> Result<(Version, Option<Version>)> {
    match (record.open(environment), record.live(environment)) {
        (Some(MoveRow { kind: MoveKind::Rollback, details, version, .. }), _) if let Some(from) = &details.0.undoes => {
            Ok((from.clone(), version.clone()))
        }
        (Some(MoveRow { version: Some(version), previous, .. }), _) if previous.as_ref() != Some(version) => {
            Ok((version.clone(), previous.clone()))
        }
        (_, Some(live)) => {
            match record.promotion_of(live, environment).and_then(|promotion| promotion.previous.clone()) {
                None => Err(Error::conflict(format!(
                    "{live} is the first release in `{environment}`, so there is none to return to"
                ))),
                earlier => Ok((live.clone(), earlier)),
            }
        }
        (_, None) => Err(Error::conflict(format!("no release is live in `{environment}`"))),
    }
}
