//! Parameters by environment, and operators' overrides of them.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::start;
use crate::context::{Action, Context};
use crate::model::connection::redacted;
use crate::model::error::{Error, Result};
use crate::model::listing::{Tabular, cell};
use crate::model::moment::Moment;
use crate::model::name::hint;
use crate::model::param::{Param, ParamType, check_value, scalar};
use crate::model::role::Right;
use crate::repository::overrides::Override;

/// One declaration of a parameter.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Parameter {
    pub name: String,
    /// The override if there is one, and otherwise the declared value.
    pub value: String,
    #[serde(rename = "type")]
    pub kind: ParamType,
    /// As written, with its templates. None for an override of something that is no longer declared.
    pub declared: Option<String>,
    /// The environment, batch, step or job that declares it.
    pub origin: String,
    pub overridden_by: Option<String>,
    pub overridden_at: Option<Moment>,
    pub reason: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OverrideRequest {
    #[serde(deserialize_with = "scalar")]
    pub value: String,
    pub reason: Option<String>,
}

/// A parameter that can be given when a run starts.
pub struct Settable {
    pub name: String,
    /// What it is otherwise. Several steps may each have their own, and an output of a step has none.
    pub usual: Vec<String>,
}

pub fn settable(context: &Context, environment: &str, name: &str) -> Result<Vec<Settable>> {
    let project = context.live(environment)?;
    let plan = project.plan(name)?;
    let overrides = context.repository.read(|db| db.override_values(environment))?;
    let jobs = || (0..plan.nodes.len()).filter(|node| !plan.nodes[*node].is_batch);
    let describe = |name: &str| {
        let declared = |node| {
            Some(&project.levels(environment, &plan, node).into_iter().find_map(|level| level.params.get(name))?.value)
        };
        let usual: BTreeSet<&String> =
            overrides.get(name).map_or_else(|| jobs().filter_map(declared).collect(), |set| [set].into());
        Settable { name: name.to_owned(), usual: usual.into_iter().map(|value| redacted(value)).collect() }
    };
    Ok(start::settable(&project, &plan, environment).into_iter().map(describe).collect())
}

pub fn list(context: &Context, environment: &str) -> Result<Vec<Parameter>> {
    let project = context.working()?;
    let overrides = context.repository.read(|db| db.overrides(environment))?;
    let parameter = |name: &String, declared: Option<&Param>, origin: &str| {
        let set = overrides.iter().find(|set| set.name == *name);
        let written = declared.map(|param| redacted(&param.value));
        Parameter {
            name: name.clone(),
            value: set.map(|set| redacted(&set.value)).or(written.clone()).unwrap_or_default(),
            kind: declared.map_or(ParamType::Text, |param| param.kind),
            declared: written,
            origin: origin.to_owned(),
            overridden_by: set.map(|set| set.set_by.clone()),
            overridden_at: set.map(|set| set.set_at),
            reason: set.and_then(|set| set.reason.clone()),
        }
    };
    let mut all = Vec::new();
    for level in project.declarations(Some(environment)) {
        all.extend(level.params.iter().map(|(name, param)| parameter(name, Some(param), &level.origin)));
    }
    let stray: Vec<&Override> = overrides.iter().filter(|set| all.iter().all(|known| known.name != set.name)).collect();
    all.extend(stray.into_iter().map(|set| parameter(&set.name, None, "override")));
    all.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(all)
}

/// Runs that start from now on get the value. Those that have started keep what they began with.
pub fn set_override(context: &Context, environment: &str, name: &str, request: &OverrideRequest) -> Result<()> {
    context.require(Right::Override, Some(environment))?;
    if context.settings.is_protected(environment) {
        return Err(Error::conflict(format!("`{environment}` is protected, so its parameters cannot be overridden")));
    }
    let project = context.working()?;
    project.ensure_valid()?;
    let declared: Vec<(&String, &Param)> =
        project.declarations(Some(environment)).flat_map(|level| level.params).collect();
    if !declared.iter().any(|(known, _)| *known == name) {
        return Err(Error::not_found(format!(
            "nothing in `{environment}` declares a parameter `{name}`{}",
            hint(name, declared.iter().map(|(known, _)| known))
        )));
    }
    for (_, param) in declared.iter().filter(|(known, _)| *known == name) {
        Param::parse(param.kind, &request.value).map_err(|error| error.within(format!("the parameter `{name}`")))?;
    }
    let reason = request.reason.clone().filter(|reason| !reason.trim().is_empty());
    reason.as_deref().map(check_value).transpose()?;
    context.change(action("param.set", name, environment), |change| {
        change.detail = json!({ "value": redacted(&request.value), "reason": reason });
        let set = Override {
            name: name.to_owned(),
            value: request.value.clone(),
            reason,
            set_by: context.actor.name.clone(),
            set_at: change.db.now()?,
        };
        change.db.set_override(environment, &set)
    })
}

pub fn remove_override(context: &Context, environment: &str, name: &str) -> Result<()> {
    context.change(action("param.unset", name, environment), |change| {
        match change.db.remove_override(environment, name)? {
            true => Ok(()),
            false => Err(Error::not_found(format!("`{name}` is not overridden in `{environment}`"))),
        }
    })
}

fn action<'a>(name: &'a str, parameter: &'a str, environment: &'a str) -> Action<'a> {
    Action { right: Right::Override, name, object: parameter, environment: Some(environment) }
}

impl Parameter {
    /// The value that this declaration has among another environment's parameters.
    pub fn value_among<'a>(&self, others: &'a [Self]) -> Option<&'a str> {
        let is_environments = |parameter: &Self| parameter.origin.starts_with("environment ");
        let is_same = |other: &&Self| {
            other.name == self.name
                && (other.origin == self.origin || (is_environments(other) && is_environments(self)))
        };
        others.iter().find(is_same).map(|other| other.value.as_str())
    }
}

impl Tabular for Parameter {
    const HEADINGS: &[&str] = &["name", "value", "type", "origin", "overridden_by", "reason"];

    fn cells(&self) -> Vec<String> {
        let Self { name, value, kind, origin, overridden_by, reason, .. } = self;
        vec![
            name.clone(),
            value.clone(),
            kind.to_string(),
            origin.clone(),
            cell(overridden_by.as_ref()),
            cell(reason.as_ref()),
        ]
    }
}
