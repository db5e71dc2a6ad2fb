//! Makes a backup while everything else goes on.

use std::path::Path;

use serde_json::json;

use super::file::{KEYS, Manifest, Writer};
use super::keys::Keys;
use crate::context::{Action, Context};
use crate::model::error::{Error, Result};
use crate::model::role::Right;
use crate::model::secret::Secret;
use crate::project::snapshot;
use crate::secrets::{self, keys};

const SHORTEST_PASSPHRASE: usize = 8;

pub fn create(context: &Context, path: &Path, passphrase: &Secret) -> Result<Manifest> {
    context.require(Right::Administer, None)?;
    context.repository.read(|db| db.ensure_not_moved())?;
    if passphrase.expose().chars().count() < SHORTEST_PASSPHRASE {
        return Err(Error::invalid(format!(
            "a backup's keys need a passphrase of at least {SHORTEST_PASSPHRASE} characters, on standard input or in BACKROOM_BACKUP_PASSPHRASE"
        )));
    }
    let manifest = write(context, path, passphrase)?;
    context.change(
        Action { right: Right::Administer, name: "backup.create", object: "repository", environment: None },
        |change| {
            change.detail =
                json!({ "file": path, "last_batch_id": manifest.last_batch_id, "audit_head": manifest.audit_head });
            Ok(manifest)
        },
    )
}

/// Asked afterwards, since a backup without a key is still better than none.
pub fn ensure_it_has_every_key(context: &Context) -> Result<()> {
    for environment in context.settings.hosted_environments() {
        for stored in context.repository.read(|db| db.secrets(environment))? {
            secrets::reveal(context, environment, &stored.name)
                .map_err(|error| error.within("the backup lacks a key"))?;
        }
    }
    Ok(())
}

pub(super) fn write(context: &Context, path: &Path, passphrase: &Secret) -> Result<Manifest> {
    if path.exists() {
        return Err(Error::conflict(format!("{} is there already; name a new file", path.display())));
    }
    let (folder, mut file) = (snapshot::read_folder(&context.folder)?, Writer::create(path)?);
    let manifest =
        context.repository.read_at_one_moment(|db| file.add_repository(db, &context.settings.name, &folder))?;
    // After the tables: a key is written before any secret that needs it, and is never taken away.
    file.add(KEYS, &Keys::read(&keys::folder(context))?.seal(passphrase)?)?;
    file.finish().map(|()| manifest)
}
