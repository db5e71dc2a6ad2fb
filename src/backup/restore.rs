//! Puts a backup in the repository's place, and pauses everything.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;
use serde_json::json;

use super::create;
use super::file::{KEYS, Manifest, Reader};
use super::keys::Keys;
use crate::context::Context;
use crate::model::definition::settings::STATE_FOLDER;
use crate::model::error::{Error, Result};
use crate::model::moment::Moment;
use crate::model::role::Right;
use crate::model::secret::Secret;
use crate::project::snapshot::SETTINGS_FILE;
use crate::repository::db::Db;
use crate::repository::standstill::Standstill;
use crate::secrets::keys;

/// One whose passphrase has been found right.
pub struct Backup<'a> {
    file: Reader,
    keys: Keys,
    passphrase: &'a Secret,
}

#[derive(Serialize)]
pub struct Restored {
    #[serde(flatten)]
    pub manifest: Manifest,
    /// A backup of what the repository held, unless that was nothing.
    pub replaced: Option<PathBuf>,
}

impl<'a> Backup<'a> {
    pub fn open(path: &Path, passphrase: &'a Secret) -> Result<Self> {
        let mut file = Reader::open(path)?;
        Ok(Self { keys: Keys::open(&file.read(KEYS)?, passphrase)?, file, passphrase })
    }

    pub fn manifest(&self) -> &Manifest {
        &self.file.manifest
    }

    /// Only into a folder that holds no project. True if it was one.
    pub fn unpack_project(&mut self, folder: &Path) -> Result<bool> {
        if folder.join(SETTINGS_FILE).exists() {
            return Ok(false);
        }
        let mut files = Vec::from_iter(self.file.manifest.files.clone());
        // Last, so that what was cut off is done again.
        files.sort_by_key(|(name, _)| name == SETTINGS_FILE);
        for (name, _) in files.iter().filter(|(name, _)| folder.join(name).exists()) {
            if std::fs::read(folder.join(name)).ok() != Some(self.file.read(&format!("project/{name}"))?) {
                return Err(Error::conflict(format!(
                    "this folder's {name} differs from the backup's; restore into an empty folder, or into the project's own"
                )));
            }
        }
        for (name, is_executable) in files.into_iter().filter(|(name, _)| !folder.join(name).exists()) {
            let (path, content) = (folder.join(&name), self.file.read(&format!("project/{name}"))?);
            std::fs::create_dir_all(path.parent().unwrap_or(folder))
                .and_then(|()| std::fs::write(&path, content))
                .and_then(|()| {
                    if is_executable { std::fs::set_permissions(&path, Permissions::from_mode(0o755)) } else { Ok(()) }
                })
                .map_err(Error::file("write", &path))?;
        }
        Ok(true)
    }

    pub fn ensure_it_is_of(&self, context: &Context) -> Result<()> {
        let (its_own, name) = (&self.file.manifest.project, &context.settings.name);
        match its_own == name {
            true => Ok(()),
            false => Err(Error::conflict(format!(
                "this is a backup of `{its_own}`, and this project is `{name}`; if it was renamed, give it its old name for the restore"
            ))),
        }
    }

    /// All of it or nothing.
    pub fn restore(mut self, context: &Context) -> Result<Restored> {
        context.require(Right::Administer, None)?;
        wait_until_unused(context)?;
        let now = context.repository.read(|db| db.now())?;
        let kept =
            context.folder.join(STATE_FOLDER).join(format!("replaced-{}.zip", now.naive().format("%Y%m%dT%H%M%S%3f")));
        std::fs::create_dir_all(context.folder.join(STATE_FOLDER)).map_err(Error::file("write", &kept))?;
        let replaced = holds_anything(context)?.then(|| create::write(context, &kept, self.passphrase)).transpose()?;
        self.keys.merge_into(&keys::folder(context))?;
        context.repository.rewrite(|db| {
            // The copy may have taken minutes.
            let kept_head = replaced.as_ref().and_then(|replaced| replaced.audit_head.clone());
            if !users(db)?.is_empty() || db.audit_head()?.map(|(_, hash)| hash) != kept_head {
                return Err(Error::conflict(
                    "the repository has been used meanwhile; stop whatever uses it, and restore again",
                ));
            }
            let given_out = db.last_batch_id()?;
            self.file.fill(db)?;
            let Manifest { taken_at, audit_head, .. } = &self.file.manifest;
            db.skip_batch_ids_through(given_out)?;
            // A backup of a repository that was paused is as far behind as that was.
            let as_of = db.standstill()?.map_or(*taken_at, |earlier| earlier.as_of);
            db.set_standstill(Some(&Standstill { as_of, moved_to: None }))?;
            let replaced_head = replaced.as_ref().map(|replaced| &replaced.audit_head);
            let detail =
                json!({ "taken_at": taken_at, "audit_head": audit_head, "replaced_audit_head": replaced_head });
            db.append_audit(&context.actor.name, "backup.restore", "repository", None, &detail)
        })?;
        Ok(Restored { manifest: self.file.manifest, replaced: replaced.map(|_| kept) })
    }
}

pub fn holds_anything(context: &Context) -> Result<bool> {
    context.repository.read(|db| Ok(db.audit_head()?.is_some()))
}

/// After a crash, this waits until the servers and runs have fallen silent. One that shows life is an error.
pub(super) fn wait_until_unused(context: &Context) -> Result<()> {
    let mut last_sign = None;
    loop {
        let users = context.repository.read(users)?;
        let Some((until, who)) = users.into_iter().max() else { return Ok(()) };
        if *last_sign.get_or_insert(until) < until {
            return Err(Error::conflict(format!("the repository is in use by {who}; stop that first")));
        }
        std::thread::sleep(Duration::from_millis(200));
    }
}

/// Each with the time until which it has vouched for itself.
pub(super) fn users(db: &mut Db<'_>) -> Result<Vec<(Moment, String)>> {
    let servers = db.servers()?.into_iter().map(|row| (row.good_until, format!("the server at {}", row.content.0.url)));
    let runs =
        db.held_leases()?.into_iter().filter_map(|lease| Some((lease.held_until?, format!("run {}", lease.run))));
    Ok(servers.chain(runs).collect())
}
