//! Single sign-on: keeps an account in step with what the provider says of its owner, and signs them in.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::credentials::action;
use super::provider::{Flow, Provider, claim};
use super::{sessions, users};
use crate::context::Context;
use crate::model::definition::sign_on::SignOn;
use crate::model::error::{Error, Result};
use crate::model::role::{Actor, Assignment, Right, Role};
use crate::model::secret::Secret;
use crate::model::wording::excerpt;
use crate::repository::db::Db;
use crate::repository::users::{CredentialKind, UserRow};

/// Who has made such an account, and granted its roles.
pub const PROVIDER: &str = "(single sign-on)";

struct Person {
    subject: String,
    name: String,
    email: Option<String>,
    groups: Vec<String>,
}

/// Gives a session.
pub fn sign_in(context: &Context, flow: &Flow<'_>, code: &str) -> Result<Secret> {
    let provider = Provider::discover(context)?;
    let (settings, claims) = (provider.settings, provider.claims(flow, code)?);
    if !claims["_claim_names"][settings.groups_claim()].is_null() {
        return Err(Error::forbidden(
            "the provider has left your groups out, since they are too many; an admin has it send only those that are assigned to Backroom",
        ));
    }
    let person = Person::of(&claims, settings);
    let (roles, subject) = (settings.roles_of(&person.groups), settings.subject(&person.subject));
    let no_role = || {
        Error::forbidden(format!(
            "{} is in no group that has a role here; the provider's claim `{}` names {}",
            excerpt(&person.name),
            settings.groups_claim(),
            if person.groups.is_empty() { "none".to_owned() } else { format!("{:.500}", person.groups.join(", ")) }
        ))
    };
    if roles.is_empty() && context.repository.read(|db| db.user_by_subject(&subject))?.is_none() {
        return Err(no_role());
    }
    let name = context.acting_as(Actor::new(PROVIDER, Role::Admin)).change(
        action(Right::Administer, "user.sync", ""),
        |change| {
            let user = change.db.user_by_subject(&subject)?.map_or_else(|| person.enrol(change.db, &subject), Ok)?;
            change.object.clone_from(&user.name);
            change.detail =
                json!({ "roles": Vec::from_iter(roles.iter().map(Assignment::to_string)), "email": person.email });
            person.update(change.db, &user, &roles).map(|()| user.name)
        },
    )?;
    if roles.is_empty() { Err(no_role()) } else { sessions::start(context, &name) }
}

impl Person {
    fn of(claims: &Value, settings: &SignOn) -> Self {
        let text = |value: &Value| value.as_str().map(|text| text.replace('\0', ""));
        let names =
            settings.name_claim.as_deref().map_or(vec!["preferred_username", "email", "sub"], |name| vec![name]);
        Self {
            subject: text(&claims["sub"]).unwrap_or_default(),
            name: names.into_iter().find_map(|name| text(claim(claims, name))).unwrap_or_default(),
            email: text(&claims["email"])
                .filter(|_| claims["email_verified"] != false && claims["email_verified"] != "false")
                .and_then(|email| users::valid_email(&email).ok()),
            groups: match claim(claims, settings.groups_claim()) {
                Value::Array(groups) => groups.iter().filter_map(text).collect(),
                one => text(one).into_iter().collect(),
            },
        }
    }

    /// A name is no proof, since many providers let people choose theirs.
    fn enrol(&self, db: &mut Db<'_>, subject: &str) -> Result<UserRow> {
        let plain = self.name.trim().replace(|c: char| !c.is_alphanumeric() && !"._-@+".contains(c), "_");
        let name = users::valid_name(&plain).map_err(|error| {
            Error::forbidden(format!(
                "the provider calls you `{}`, and {error}; an admin sets `name_claim`",
                excerpt(&self.name)
            ))
        })?;
        if db.user(&name)?.is_some() {
            return Err(Error::forbidden(format!(
                "there is an account `{name}` already; if it is yours, an admin links it to your subject, `{}`, with `backroom user link`",
                self.subject
            )));
        }
        users::insert(db, &name, Role::Viewer, None, PROVIDER)?;
        db.set_subject(&name, subject)?;
        users::existing(db, &name)
    }

    fn update(&self, db: &mut Db<'_>, user: &UserRow, roles: &BTreeSet<Assignment>) -> Result<()> {
        let own = roles.iter().filter(|one| one.environment.is_none()).max();
        db.set_role(&user.name, own.map_or(Role::Viewer, |own| own.role))?;
        for earlier in db.grants(Some(&user.name))?.iter().filter(|grant| grant.granted_by == PROVIDER) {
            db.remove_grant(earlier.id)?;
        }
        for other in roles.iter().filter(|one| Some(*one) != own && one.role != Role::Viewer) {
            db.insert_grant(&user.name, other, (PROVIDER, None), None)?;
        }
        if let Some(email) = &self.email {
            db.set_email(&user.name, email)?;
            // An earlier address stays, so that their earlier commits stay theirs.
            let new = Some(email.to_lowercase()).filter(|email| !user.git_emails.0.contains(email));
            db.set_git_emails(&user.name, &Vec::from_iter(user.git_emails.0.iter().cloned().chain(new)))?;
        }
        if roles.is_empty() {
            [CredentialKind::Session, CredentialKind::Token, CredentialKind::Feed]
                .into_iter()
                .try_for_each(|kind| db.remove_credentials_of(kind, Some(&user.name)))?;
        }
        Ok(())
    }
}
