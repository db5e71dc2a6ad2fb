//! Gives a user a further role, in one environment or in all, for good or for a time.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::credentials::action;
use super::users;
use crate::context::{Action, Context};
use crate::model::error::{Error, Result};
use crate::model::listing::{Tabular, cell};
use crate::model::param::check_value;
use crate::model::role::{Assignment, Right, Role};
pub use crate::repository::grants::Grant;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GrantRequest {
    pub user: String,
    pub role: Role,
    /// By default every one.
    pub environment: Option<String>,
    /// A length of time such as "4h", or a date and a time. By default never.
    pub expires: Option<String>,
    pub reason: Option<String>,
}

pub fn create(context: &Context, request: &GrantRequest) -> Result<Grant> {
    let GrantRequest { user, role, environment, expires, reason } = request;
    let action = Action { environment: environment.as_deref(), ..action(Right::Administer, "grant.create", user) };
    // An admin of one environment does not manage accounts.
    context.require(Right::Administer, None)?;
    let environment = environment.as_deref().map(|name| context.settings.environment(Some(name))).transpose()?;
    reason.as_deref().map(check_value).transpose()?;
    context.change(action, |change| {
        let (user, now) = (users::existing(change.db, user)?.name, change.db.now()?);
        users::refuse_own(context, &user)?;
        let expires_at = expires.as_deref().map(|text| now.expiry(text, context.zone())).transpose()?;
        let (assignment, why) = (Assignment { role: *role, environment }, (&*context.actor.name, reason.as_deref()));
        let grant = change.db.insert_grant(&user, &assignment, why, expires_at)?;
        change.detail = json!({ "id": grant.id, "role": role, "expires_at": expires_at, "reason": reason });
        Ok(grant)
    })
}

pub fn revoke(context: &Context, id: i64) -> Result<Grant> {
    context.change(action(Right::Administer, "grant.revoke", ""), |change| {
        let grant = change.db.grants(None)?.into_iter().find(|grant| grant.id == id);
        let grant = grant.ok_or_else(|| Error::not_found(format!("no grant {id} is in force")))?;
        change.object.clone_from(&grant.user);
        change.detail = json!({ "id": id, "role": grant.assignment().to_string() });
        change.db.remove_grant(id).map(|()| grant)
    })
}

pub fn list(context: &Context) -> Result<Vec<Grant>> {
    users::require_reading(context)?;
    context.repository.read(|db| db.grants(None))
}

impl Tabular for Grant {
    const HEADINGS: &[&str] = &["id", "user", "role", "environment", "expires_at", "granted_by", "reason"];

    fn cells(&self) -> Vec<String> {
        vec![
            self.id.to_string(),
            self.user.clone(),
            self.role.to_string(),
            self.environment.clone().unwrap_or("(all)".to_owned()),
            cell(self.expires_at),
            self.granted_by.clone(),
            cell(self.reason.as_ref()),
        ]
    }
}
