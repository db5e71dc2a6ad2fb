//! Signing in and out of the web app.

use std::time::Duration;

use super::credentials::{self, action};
use super::throttle::Attempt;
use super::users;
use crate::context::Context;
use crate::crypto::digest::sha256;
use crate::crypto::password;
use crate::model::error::{Error, Fault, Result};
use crate::model::role::{Actor, Right, Role};
use crate::model::secret::Secret;
use crate::repository::users::CredentialKind::{Link, Session};

pub const SESSION_LIFE: Duration = Duration::from_secs(12 * 3600);

/// Gives the session's text, for a cookie.
pub fn sign_in(context: &Context, name: &str, password: &Secret, peer: &str) -> Result<Secret> {
    start(context, &owner_of(context, name, password, peer)?)
}

/// Ends the actor's sessions, and gives a new one.
pub fn change_password(context: &Context, [old, new]: [&Secret; 2], peer: &str) -> Result<Secret> {
    let name = &context.actor.name;
    context.require(Right::OwnAccount, None)?;
    if context.repository.read(|db| users::existing(db, name))?.password_hash.is_none() {
        return Err(Error::conflict(format!("{name} has no password here")));
    }
    let hash = users::hash_of_valid(new)?;
    owner_of(context, name, old, peer).map_err(|error| match error.fault {
        Fault::Unauthenticated => Error::invalid("the current password is wrong"),
        _ => error,
    })?;
    context.change(action(Right::OwnAccount, "user.password", name), |change| {
        change.db.remove_credentials_of(Session, Some(name))?;
        change.db.set_password_hash(name, Some(&hash))
    })?;
    start(context, name)
}

/// The account's name, if this is its password.
fn owner_of(context: &Context, name: &str, password: &Secret, peer: &str) -> Result<String> {
    ensure_passwords_count(context)?;
    let user = match users::valid_name(name) {
        Ok(name) => context.repository.read(|db| db.user(&name))?,
        Err(_) => None,
    };
    let checked = Attempt::begin(context, name, peer).and_then(|attempt| {
        let is_correct = password::verify(password, user.as_ref().and_then(|user| user.password_hash.as_deref()));
        let user = user.as_ref().filter(|_| is_correct);
        let user = user.ok_or_else(|| Error::unauthenticated("the name or the password is wrong"))?;
        attempt.forgive(context).map(|()| user.name.clone())
    });
    // A name that is nobody's may be a password that was typed in the wrong box.
    let name = user.as_ref().map_or("(no such user)", |user| &user.name);
    checked.inspect_err(|error| context.note_refusal("session.refuse", name, None, Some(peer), error))
}

pub(super) fn ensure_passwords_count(context: &Context) -> Result<()> {
    let refusal = || Error::forbidden("passwords are switched off here; everybody signs in through the provider");
    context.settings.takes_passwords().then_some(()).ok_or_else(refusal)
}

/// Text for a link that signs the user in for as long as a session lasts. It replaces the one before.
pub fn create_link(context: &Context, user: &str) -> Result<Secret> {
    context.change(action(Right::Administer, "session.link", user), |change| {
        change.db.remove_credentials_of(Link, Some(user))?;
        credentials::issue(change.db, Link, Some(user), Some(SESSION_LIFE))
    })
}

pub fn sign_in_by_link(context: &Context, link: &Secret) -> Result<Secret> {
    let owner = context.repository.read(|db| credentials::owner(db, Link, link))?;
    start(
        context,
        &owner.ok_or_else(|| Error::not_found("this link has expired; start the demo again for a new one"))?.name,
    )
}

pub fn authenticate(context: &Context, session: &Secret) -> Result<Context> {
    let owner = context.repository.read(|db| credentials::owner(db, Session, session))?;
    Ok(context.acting_as(owner.ok_or_else(|| Error::unauthenticated("the session has ended; sign in again"))?))
}

pub fn sign_out(context: &Context, session: &Secret) -> Result<()> {
    context.change(action(Right::OwnAccount, "session.end", &context.actor.name), |change| {
        change.db.remove_credential(&sha256(session.expose()))
    })
}

/// What a form must send back. Another site can make a browser send the session's cookie, but cannot read this.
pub fn csrf_token(session: &Secret) -> String {
    sha256(format!("csrf {}", session.expose()))
}

pub(super) fn start(context: &Context, name: &str) -> Result<Secret> {
    context.acting_as(Actor::new(name, Role::Viewer)).change(
        action(Right::OwnAccount, "session.start", name),
        |change| {
            users::enabled(change.db, name).map_err(Error::forbidden)?;
            credentials::issue(change.db, Session, Some(name), Some(SESSION_LIFE))
        },
    )
}
