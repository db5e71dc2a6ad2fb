//! Moves the repository to another database, with its identity, its batch IDs and its audit log.

use serde_json::json;

use super::file::{Manifest, Reader, Writer};
use super::restore::{users, wait_until_unused};
use crate::context::Context;
use crate::model::connection::Address;
use crate::model::error::{Error, Result};
use crate::model::role::Right;
use crate::model::snapshot::Snapshot;
use crate::repository::pool::Repository;
use crate::repository::standstill::Standstill;

/// The old one stays as it was, and refuses every change.
pub fn move_to(context: &Context, url: &str) -> Result<(Manifest, Address)> {
    context.require(Right::Administer, None)?;
    let (own, address) = (
        context.repository.read(|db| db.ensure_no_standstill().and_then(|()| db.identity()))?,
        Address::parse(url, &context.folder)?,
    );
    let (target, place) = (Repository::open(&address)?, address.location());
    if target.read(|db| Ok(db.audit_head()?.is_some() || db.identity()? == own))? {
        return Err(Error::conflict(format!("{place} holds a repository already; name an empty database")));
    }
    wait_until_unused(context)?;
    // Not in the system's temporary folder, which may be too small.
    let scratch = tempfile::TempDir::with_prefix_in(".moving-", &context.folder)
        .map_err(Error::file("write to", &context.folder))?;
    let path = scratch.path().join("repository.zip");
    // The writers' turn is kept throughout, so that nothing is written which the copy would lack.
    let manifest = context.repository.write(|db| {
        if let Some((_, who)) = users(db)?.pop() {
            return Err(Error::conflict(format!("the repository is in use by {who}; stop that first")));
        }
        db.append_audit(&context.actor.name, "repository.move", "repository", None, &json!({ "to": place }))?;
        let mut file = Writer::create(&path)?;
        let manifest = file.add_repository(db, &context.settings.name, &Snapshot::default())?;
        file.finish()?;
        target.rewrite(|new| Reader::open(&path)?.fill(new))?;
        db.set_standstill(Some(&Standstill { as_of: manifest.taken_at, moved_to: Some(place.clone()) }))
            .map(|()| manifest)
    })?;
    Ok((manifest, address))
}
