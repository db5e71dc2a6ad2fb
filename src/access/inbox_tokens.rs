//! A token that may write to one inbox. It has no user, and opens nothing else.

use serde_json::json;

use super::credentials::{self, id_of};
use crate::context::{Action, Context};
use crate::crypto::digest::sha256;
use crate::model::error::Result;
use crate::model::role::{Actor, Right, Role};
use crate::model::secret::Secret;
use crate::repository::users::CredentialKind::Inbox;

/// No account can have a name that starts so.
pub(super) const PREFIX: &str = "inbox:";

/// Gives the token's ID and the token, which cannot be shown again.
pub fn create(context: &Context, environment: &str, inbox: &str) -> Result<(String, Secret)> {
    let scope = format!("{environment}/{inbox}");
    let object = format!("{PREFIX}{scope}");
    context.change(
        Action { right: Right::Administer, name: "token.create", object: &object, environment: Some(environment) },
        |change| {
            let token = credentials::issue(change.db, Inbox, None, None)?;
            let hash = sha256(token.expose());
            change.db.set_scope(&hash, &scope)?;
            change.detail = json!({ "id": id_of(&hash) });
            Ok((id_of(&hash), token))
        },
    )
}

/// None for any other token. The actor is called `inbox:ENVIRONMENT/INBOX/TOKEN_ID`.
pub fn authenticate(context: &Context, token: &Secret) -> Result<Option<Context>> {
    let found = context.repository.read(|db| credentials::find(db, Inbox, token))?;
    let name = found.and_then(|found| Some(format!("{PREFIX}{}/{}", found.scope?, id_of(&found.hash))));
    Ok(name.map(|name| context.acting_as(Actor::new(name, Role::Viewer))))
}

/// The environment and the inbox, if the actor is such a token.
pub fn scope_of(actor: &Actor) -> Option<(&str, &str)> {
    let mut parts = actor.name.strip_prefix(PREFIX)?.split('/');
    parts.next().zip(parts.next())
}
