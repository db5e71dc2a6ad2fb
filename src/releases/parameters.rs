//! A target's parameters, as they resolve before and after a release.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use chrono::NaiveDate;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::hard_coded::shown;
use crate::model::batch_id::BatchId;
use crate::model::param::{Param, Values, built_in};
use crate::model::scope::{Inputs, Scope};
use crate::model::window::Window;
use crate::project::contents::Project;
use crate::project::placements::Occasion;

static NOTHING: Values = Values::new();
/// A year that no setting means, so that what came from the date can be told.
const MARK: i32 = 7531;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ParameterEdit {
    pub name: String,
    /// The environment, batch, step or job that declares it.
    pub origin: String,
    pub old: Option<String>,
    pub new: Option<String>,
}

/// No run in particular.
pub fn any_run(environment: &str) -> Occasion<'_> {
    let date = NaiveDate::from_ymd_opt(MARK, 6, 15).unwrap_or_default();
    Occasion { environment, date, project_dir: Path::new("{{ project_dir }}"), stand_ins: &NOTHING }
}

/// What a text comes to in any run. As it is written, if that depends on a date in more than the plain way.
pub fn in_general(scope: &Scope<'_>, written: &str) -> String {
    let resolved =
        scope.render(written).map(|resolved| resolved.shown.replace(&format!("{MARK}-06-15"), "{{ business_date }}"));
    resolved
        .ok()
        .filter(|text| !text.is_empty() && !text.contains(&MARK.to_string()) && !written.contains("signal"))
        .unwrap_or(written.to_owned())
}

pub fn edits(old: Option<&Project>, new: &Project, environment: &str) -> Vec<ParameterEdit> {
    let (old, new) = (old.map(|old| values(old, environment)).unwrap_or_default(), values(new, environment));
    let keys =
        old.keys().chain(new.keys()).collect::<BTreeSet<_>>().into_iter().filter(|key| old.get(*key) != new.get(*key));
    let edit = |key @ (name, origin): &(String, String)| {
        let [old, new] = [&old, &new].map(|values| values.get(key).map(|(value, _)| shown(name, value)));
        ParameterEdit { name: name.clone(), origin: origin.clone(), old, new }
    };
    keys.map(edit).collect()
}

/// With only the environment's own parameters.
pub fn with_environment<T>(project: &Project, environment: &str, work: impl FnOnce(&Scope<'_>) -> T) -> T {
    let Occasion { date, project_dir, .. } = any_run(environment);
    let (built_in, secret) = (built_in(environment, date, Window::of(date), BatchId(0), project_dir), |name: &str| {
        Ok(format!("{{{{ secret.{name} }}}}").into())
    });
    let inputs =
        Inputs { built_in: &built_in, given: &NOTHING, overrides: &NOTHING, outputs: &NOTHING, secret: &secret };
    work(&Scope { inputs, levels: project.declarations(Some(environment)).take(1).collect() })
}

/// By name and origin: the value to show, and what tells a change that it would hide.
fn values(project: &Project, environment: &str) -> BTreeMap<(String, String), (String, String)> {
    let declared = project
        .declarations(Some(environment))
        .flat_map(|level| level.params.iter().map(move |(name, param)| ((name.clone(), level.origin.clone()), param)));
    with_environment(project, environment, |scope| {
        let exact = |param: &Param| {
            format!(
                "{} {}",
                param.kind,
                scope.render(&param.value).map_or(param.value.clone(), |resolved| resolved.shown)
            )
        };
        declared.map(|(key, param)| (key, (in_general(scope, &param.value), exact(param)))).collect()
    })
}
