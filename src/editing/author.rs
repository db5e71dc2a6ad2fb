//! Whose commit a change becomes.

use crate::access::users;
use crate::context::Context;
use crate::model::error::Result;
use crate::project::git::local::Signer;

pub fn author(context: &Context) -> Result<Signer<'_>> {
    let user = context.repository.read(|db| db.user(&context.actor.name))?;
    Ok(Signer { name: &context.actor.name, email: user.as_ref().map(users::commit_address) })
}
