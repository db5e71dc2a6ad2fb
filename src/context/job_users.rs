//! The operating-system users of `[run_as]`, and what they can reach in the state folder.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown};
use std::path::Path;
use std::sync::Arc;

use nix::sys::stat::{Mode, umask};
use nix::unistd::Uid;
use walkdir::WalkDir;

use super::Context;
use crate::files::impersonation::{Guise, JobUser};
use crate::model::definition::settings::{SAMPLES, STATE_FOLDER, Settings};
use crate::model::error::{Error, Result};

/// Each has a folder for each environment, in which its runners write.
const SHELVES: [&str; 2] = ["rejects", "extracts"];
/// Others can reach what they know the name of, if its own mode lets them.
const PASSAGE: u32 = 0o711;

pub type JobUsers = BTreeMap<String, Result<Arc<JobUser>>>;

/// Those who are not this process's own user. From here on, all that the process makes is private.
pub(super) fn prepare(folder: &Path, settings: &Settings) -> Result<JobUsers> {
    let named = settings.run_as.iter().filter(|(environment, _)| settings.hosts(environment));
    let mut users =
        JobUsers::from_iter(named.map(|(environment, name)| (environment.clone(), JobUser::named(name).map(Arc::new))));
    users.retain(|_, user| !user.as_ref().is_ok_and(|user| user.account.uid == Uid::current()));
    if !users.is_empty() && Uid::current().is_root() {
        umask(Mode::from_bits_truncate(0o077));
        let state = folder.join(STATE_FOLDER);
        make_room(&state, &users).map_err(Error::file("prepare for `run_as`", &state))?;
    }
    Ok(users)
}

fn make_room(state: &Path, users: &JobUsers) -> io::Result<()> {
    let passages: Vec<_> = SHELVES.into_iter().chain([SAMPLES]).map(|name| state.join(name)).collect();
    for passage in passages.iter().map(|path| path.as_path()).chain([state]) {
        fs::create_dir_all(passage)?;
        for entry in fs::read_dir(passage)? {
            let (path, found) = entry.and_then(|entry| Ok((entry.path(), entry.metadata()?)))?;
            if found.mode() & 0o077 != 0 && !found.is_symlink() && !passages.contains(&path) {
                fs::set_permissions(path, Permissions::from_mode(found.mode() & 0o700))?;
            }
        }
        fs::set_permissions(passage, Permissions::from_mode(PASSAGE))?;
    }
    for (environment, user) in users.iter().filter_map(|(environment, user)| Some((environment, user.as_ref().ok()?))) {
        SHELVES.into_iter().try_for_each(|shelf| hand_over(&state.join(shelf).join(environment), user))?;
    }
    Ok(())
}

/// The folder itself goes last, so that its new owner can change nothing in it meanwhile.
pub fn hand_over(folder: &Path, JobUser { account, .. }: &JobUser) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    if fs::metadata(folder)?.uid() == account.uid.as_raw() {
        return Ok(());
    }
    let mut all = WalkDir::new(folder).contents_first(true).into_iter();
    all.try_for_each(|entry| lchown(entry?.path(), Some(account.uid.as_raw()), Some(account.gid.as_raw())))
}

impl Context {
    /// None where jobs run as this process's own user.
    pub fn job_user(&self, environment: &str) -> Result<Option<Arc<JobUser>>> {
        let user = self.job_users.get(environment).cloned().transpose().map_err(|error| error.within("`run_as`"))?;
        match user {
            Some(user) if !Uid::current().is_root() => Err(Error::conflict(format!(
                "`{environment}` runs its jobs as the user `{}`, which only root can do",
                user.account.name
            ))),
            user => Ok(user),
        }
    }

    /// For as long as it is kept, this thread reaches only what the environment's jobs can. Whatever opens a path or
    /// a connection that a definition or a job has named needs one.
    pub fn as_job_user(&self, environment: &str) -> Result<Option<Guise>> {
        self.job_user(environment)?.map(|user| user.impersonate()).transpose()
    }
}
