//! One-time links that set a password. There is no default password: the first admin is made through one too.

use std::time::Duration;

use serde_json::json;

use super::credentials::{self, action};
use super::{sessions, users};
use crate::context::Context;
use crate::model::error::{Error, Result};
use crate::model::role::{Actor, Right, Role};
use crate::model::secret::Secret;
use crate::repository::db::Db;
use crate::repository::users::CredentialKind::{Invitation, Session};
use crate::repository::users::{Credential, UserRow};

const LIFE: Duration = Duration::from_secs(3 * 24 * 3600);

/// For a user who has no password yet, or has forgotten it. It replaces any earlier one.
pub fn invite(context: &Context, user: &str) -> Result<Secret> {
    context.change(action(Right::Administer, "user.invite", user), |change| {
        let user = users::existing(change.db, user)?;
        sessions::ensure_passwords_count(context)?;
        if user.subject.is_some() {
            return Err(Error::conflict(format!("{} signs in through the provider, and needs no password", user.name)));
        }
        change.db.set_disabled(&user.name, false)?;
        replace(change.db, Some(&user.name))
    })
}

/// None once an admin can sign in.
pub fn invite_first_admin(context: &Context) -> Result<Option<Secret>> {
    if !context.settings.takes_passwords() || context.repository.read(has_admin)? {
        return Ok(None);
    }
    context.change(action(Right::Administer, "user.invite", "the first admin"), |change| {
        replace(change.db, None).map(Some)
    })
}

/// Whose password the link sets. None if it creates the first admin.
pub fn invitee(context: &Context, link: &Secret) -> Result<Option<String>> {
    Ok(context.repository.read(|db| good(db, link))?.user)
}

/// Uses the link up, and gives a session. `name` counts only for the first admin.
pub fn accept(context: &Context, link: &Secret, name: &str, password: &Secret) -> Result<Secret> {
    sessions::ensure_passwords_count(context)?;
    let actor = match invitee(context, link)? {
        Some(name) => {
            context.repository.read(|db| users::existing(db, &name)).map(|user| Actor::new(name, user.role))?
        }
        None => Actor::new(users::valid_name(name)?, Role::Admin),
    };
    let hash = users::hash_of_valid(password)?;
    context.acting_as(actor.clone()).change(action(Right::OwnAccount, "user.password", &actor.name), |change| {
        let invitation = good(change.db, link)?;
        if invitation.user.is_none() {
            change.detail = json!({ "created": "as the first admin" });
            users::insert(change.db, &actor.name, actor.role, None, "backroom:serve")?;
        }
        change.db.remove_credential(&invitation.hash)?;
        change.db.remove_credentials_of(Session, Some(&actor.name))?;
        change.db.set_password_hash(&actor.name, Some(&hash))
    })?;
    sessions::start(context, &actor.name)
}

fn good(db: &mut Db<'_>, link: &Secret) -> Result<Credential> {
    match credentials::find(db, Invitation, link)? {
        Some(invitation) if invitation.user.is_some() || !has_admin(db)? => Ok(invitation),
        _ => Err(Error::not_found(
            "this link has been used or has expired; an admin makes a new one with `backroom user invite NAME`",
        )),
    }
}

fn has_admin(db: &mut Db<'_>) -> Result<bool> {
    let can_sign_in = |user: &UserRow| !user.is_disabled && (user.password_hash.is_some() || user.subject.is_some());
    Ok(db.users()?.iter().any(|user| user.role == Role::Admin && can_sign_in(user)))
}

fn replace(db: &mut Db<'_>, user: Option<&str>) -> Result<Secret> {
    db.remove_credentials_of(Invitation, user)?;
    credentials::issue(db, Invitation, user, Some(LIFE))
}
