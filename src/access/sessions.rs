//! Signing in and out of the web app.

use std::time::Duration;

use super::credentials::{self, action};
use super::users;
use crate::context::Context;
use crate::crypto::digest::sha256;
use crate::crypto::password;
use crate::model::error::{Error, Result};
use crate::model::role::{Actor, Right};
use crate::model::secret::Secret;
use crate::repository::users::CredentialKind::{Link, Session};

pub const SESSION_LIFE: Duration = Duration::from_secs(12 * 3600);

/// Gives the session's text, for a cookie.
pub fn sign_in(context: &Context, name: &str, password: &Secret, peer: &str) -> Result<Secret> {
    let user = match users::valid_name(name) {
        Ok(name) => context.repository.read(|db| db.user(&name))?,
        Err(_) => None,
    };
    let correct = password::verify(password, user.as_ref().and_then(|user| user.password_hash.as_deref()));
    match user {
        Some(user) if correct => start(context, Actor { name: user.name, role: user.role }),
        other => {
            let error = Error::unauthenticated("the name or the password is wrong");
            // A name that is nobody's may be a password that was typed in the wrong box.
            context.note_refusal(
                "session.refuse",
                other.as_ref().map_or("(no such user)", |user| &user.name),
                None,
                Some(peer),
                &error,
            );
            Err(error)
        }
    }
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
    start(context, owner.ok_or_else(|| Error::not_found("this link has expired; start the demo again for a new one"))?)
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

pub(super) fn start(context: &Context, actor: Actor) -> Result<Secret> {
    let name = actor.name.clone();
    let issue = |change: &mut crate::context::Change<'_, '_>| {
        credentials::issue(change.db, Session, Some(&name), Some(SESSION_LIFE))
    };
    context.acting_as(actor).change(action(Right::OwnAccount, "session.start", &name), issue)
}
