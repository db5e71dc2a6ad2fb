//! Operators' overrides of parameters, connections and routes.
//!
//! A run takes those in force when it is queued, and keeps them. A route's counts from the next try at a delivery.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::context::{Action, Context};
use crate::model::connection::{Address, redacted};
use crate::model::definition::notify::mailboxes;
use crate::model::error::{Error, Result};
use crate::model::name::hint;
use crate::model::overrides::{NOBODY, Override, OverrideKind};
use crate::model::param::{Param, check_value, scalar};
use crate::model::role::Right;
use crate::model::template;
use crate::project::contents::Project;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OverrideRequest {
    /// For a route: e-mail addresses, another route's name, or `nobody`.
    #[serde(deserialize_with = "scalar")]
    pub value: String,
    pub reason: Option<String>,
    /// A length of time such as `4h`, or a date and time. A protected environment needs it, and the reason.
    pub expires: Option<String>,
}

/// Those in force.
pub fn list(context: &Context, environment: &str) -> Result<Vec<Override>> {
    Ok(context.repository.read(|db| db.overrides(environment))?.0.into_iter().map(Override::redacted).collect())
}

/// The names that can be overridden here.
pub fn open_to(context: &Context, project: &Project, environment: &str, kind: OverrideKind) -> BTreeSet<String> {
    let mut names = project.names_to_override(environment, kind);
    if context.settings.is_protected(environment) {
        names.retain(|name| project.environment(environment).is_ok_and(|own| own.overridable.of(kind).contains(name)));
    }
    names
}

pub fn set(
    context: &Context,
    environment: &str,
    kind: OverrideKind,
    name: &str,
    request: &OverrideRequest,
) -> Result<Override> {
    context.require(Right::Override, Some(environment))?;
    let project = context.standing(environment)?;
    let known = project.names_to_override(environment, kind);
    if !known.contains(name) {
        return Err(Error::not_found(format!(
            "nothing in `{environment}` declares a {} `{name}`{}",
            kind.noun(),
            hint(name, known)
        )));
    }
    if !open_to(context, &project, environment, kind).contains(name) {
        return Err(Error::conflict(format!(
            "`{environment}` is protected, and `{name}` is not among its overridable {kind}s; a release can list it under [overridable]"
        )));
    }
    let filled =
        |text: &Option<String>| text.as_deref().map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned);
    let (reason, expires, is_protected) =
        (filled(&request.reason), filled(&request.expires), context.settings.is_protected(environment));
    if is_protected && (reason.is_none() || expires.is_none()) {
        return Err(Error::invalid(format!(
            "`{environment}` is protected, so an override needs a reason and an expiry"
        )));
    }
    reason.iter().chain([&request.value]).try_for_each(|text| check_value(text))?;
    let value = if kind == OverrideKind::Param { &request.value } else { request.value.trim() };
    match kind {
        OverrideKind::Param => check_param(&project, environment, name, value),
        OverrideKind::Connection => check_connection(project.connection(environment, name)?, value, is_protected),
        OverrideKind::Route => check_route(&project, environment, name, value),
    }
    .map_err(|error| error.within(format!("the {} `{name}`", kind.noun())))?;

    context.change(action(&format!("{kind}.set"), name, environment), |change| {
        let set_at = change.db.now()?;
        let expires_at = expires.map(|text| set_at.expiry(&text, context.zone())).transpose()?;
        let set = Override {
            kind,
            name: name.to_owned(),
            value: value.to_owned(),
            reason,
            set_by: context.actor.name.clone(),
            set_at,
            expires_at,
        };
        change.db.set_override(environment, &set)?;
        let set = set.redacted();
        change.detail = json!({ "value": set.value, "reason": set.reason, "expires_at": expires_at });
        Ok(set)
    })
}

pub fn remove(context: &Context, environment: &str, kind: OverrideKind, name: &str) -> Result<Override> {
    context.change(action(&format!("{kind}.unset"), name, environment), |change| {
        match change.db.overrides(environment)?.get(kind, name) {
            Some(set) => change.db.remove_override(environment, kind, name).map(|()| set.clone()),
            None => Err(Error::not_found(format!("`{name}` is not overridden in `{environment}`"))),
        }
    })
}

fn action<'a>(name: &'a str, object: &'a str, environment: &'a str) -> Action<'a> {
    Action { right: Right::Override, name, object, environment: Some(environment) }
}

fn check_param(project: &Project, environment: &str, name: &str, value: &str) -> Result<()> {
    let mut declared = project.declarations(Some(environment)).filter_map(|level| level.params.get(name));
    declared.try_for_each(|param| Param::parse(param.kind, value).map(drop))
}

fn check_connection(declared: &str, value: &str, is_protected: bool) -> Result<()> {
    if redacted(value) != value {
        return Err(Error::invalid(
            "an override is shown to everyone; store the password as a secret, and write `{{ secret.name }}`",
        ));
    }
    let (own, wanted) = (template::references(declared)?, template::references(value)?);
    // Marking it overridable trusts operators with its own secrets, but not with all the others.
    if is_protected && !(wanted.secrets.is_subset(&own.secrets) && wanted.params.is_subset(&own.params)) {
        return Err(Error::conflict(
            "in a protected environment it may use only the secrets and parameters that the declared one uses",
        ));
    }
    if value.starts_with("{{") { Ok(()) } else { Address::parse(value, "".as_ref()).map(drop) }
}

fn check_route(project: &Project, environment: &str, name: &str, value: &str) -> Result<()> {
    let own = project.environment(environment)?;
    if value == NOBODY || (value != name && own.route(value).is_some()) {
        return Ok(());
    }
    if template::is_template(value) || mailboxes(value).is_err() {
        let others = own.routes().map(|(other, _)| other).filter(|other| other != name);
        return Err(Error::invalid(format!(
            "give e-mail addresses, `{NOBODY}`, or another route{}",
            hint(value, others)
        )));
    }
    own.smtp
        .as_ref()
        .map(drop)
        .ok_or_else(|| Error::invalid(format!("`{environment}` has no [smtp], so it cannot send mail")))
}
