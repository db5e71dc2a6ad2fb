//! Parameters by environment.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::start;
use crate::context::Context;
use crate::model::connection::redacted;
use crate::model::error::Result;
use crate::model::listing::{Tabular, cell};
use crate::model::moment::Moment;
use crate::model::overrides::{Override, OverrideKind};
use crate::model::param::{Param, ParamType};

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
    pub expires_at: Option<Moment>,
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
    let overrides = context.repository.read(|db| db.overrides(environment))?.params();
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
    let project = context.shown(environment)?;
    let mut overrides = context.repository.read(|db| db.overrides(environment))?.0;
    overrides.retain(|set| set.kind == OverrideKind::Param);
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
            expires_at: set.and_then(|set| set.expires_at),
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
