//! Tries a load that has not been saved on its first rows, and rolls it back.

use super::place::Place;
use super::saving::{Step, tried};
use crate::context::{Action, Context};
use crate::dispatch::dry_run::{self, Glimpse};
use crate::model::error::{Error, Result};
use crate::model::role::Right;
use crate::repository::leases::Request;
use crate::runs::orders::OrderBook;

pub fn preview(context: &Context, path: &str, text: &str) -> Result<Glimpse> {
    let environment = context.settings.first_environment();
    context.require(Right::Edit, None).and_then(|()| context.require(Right::Run, Some(environment)))?;
    let (place, project) =
        (Place::of(context, path)?, tried(context, &[Step::over_anything(context, path, Some(text))?])?);
    if project.jobs.files.get(place.name()) != Some(&place.path) || project.job(place.name())?.0.load.is_none() {
        return Err(Error::invalid("only a load has a preview"));
    }
    // It may run a command that is in no commit, so the log has the text.
    let action =
        Action { right: Right::Edit, name: "definition.preview", object: path, environment: Some(environment) };
    let overrides = context.change(action, |change| {
        change.detail =
            serde_json::json!({ "text": crate::releases::hard_coded::hide_passwords(&format!("{text:.20000}")) });
        change.db.overrides(environment)
    })?;
    let (plan, request) = (project.plan(place.name())?, Request { overrides, ..Request::default() });
    dry_run::glimpse(&OrderBook {
        context,
        project: &project,
        plan: &plan,
        environment,
        business_date: context.today(),
        request: &request,
    })
}
