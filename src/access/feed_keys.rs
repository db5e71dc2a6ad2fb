//! A key in an address, for calendars and wall screens, which cannot sign in. It opens only what the public could see.

use super::credentials::{self, action};
use crate::context::Context;
use crate::model::error::Result;
use crate::model::role::Right;
use crate::model::secret::Secret;
use crate::repository::users::CredentialKind::Feed;

/// Ends the actor's earlier key.
pub fn create(context: &Context) -> Result<Secret> {
    let user = &context.actor.name;
    context.change(action(Right::OwnAccount, "feed_key.create", user), |change| {
        change.db.remove_credentials_of(Feed, Some(user))?;
        credentials::issue(change.db, Feed, Some(user), None)
    })
}

pub fn is_valid(context: &Context, key: &Secret) -> Result<bool> {
    Ok(context.repository.read(|db| credentials::find(db, Feed, key))?.is_some())
}
