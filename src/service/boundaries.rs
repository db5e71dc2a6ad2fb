//! Finds the ways in which whoever edits a job could reach a protected environment.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::fcntl::{AT_FDCWD, AtFlags};
use nix::unistd::{AccessFlags, faccessat};
use walkdir::WalkDir;

use crate::context::Context;
use crate::model::connection::Address;
use crate::model::definition::settings::{STATE_FOLDER, Settings};
use crate::model::error::Result;
use crate::project::snapshot::tops;

const STICKY: u32 = 0o1000;

/// An error if `run_as` cannot be kept to.
pub fn warnings(context: &Context) -> Result<Vec<String>> {
    let settings = &context.settings;
    settings.hosted_environments().try_for_each(|name| context.job_user(name).map(drop))?;
    // Developers run their code in every environment that is not protected, since they may promote to it.
    let is_guarded = |name: &&String| *name != settings.first_environment() && settings.is_protected(name);
    let (guarded, open): (Vec<_>, Vec<_>) = settings.hosted_environments().partition(is_guarded);
    let mut found = Vec::new();
    for protected in guarded {
        let ways = open.iter().map(|open| Ok(way_in(context, open, protected)?.map(|how| (open, how))));
        found.extend(ways.collect::<Result<Vec<_>>>()?.into_iter().flatten().next().map(|(open, how)| {
            format!("the protected environment `{protected}` shares a trust boundary with `{open}`: {how}; see `run_as` in docs/security.md")
        }));
    }
    Ok(found)
}

fn way_in(context: &Context, open: &str, protected: &str) -> Result<Option<String>> {
    let Some(own) = context.job_user(open)? else {
        return Ok(Some(match executor_of(&context.settings, open) {
            None => format!("jobs in `{open}` run as the server's own user, and can read every key and the repository"),
            Some(command) if executor_of(&context.settings, protected).as_ref() == Some(&command) => {
                format!("both hand their jobs to `{command}`")
            }
            Some(_) => format!(
                "an executor takes the jobs of `{open}`, but its signals, inboxes and notice commands have the server's rights"
            ),
        }));
    };
    if context.job_user(protected)?.is_some_and(|other| own.account.uid == other.account.uid) {
        return Ok(Some(format!("both run their jobs as the user `{}`", own.account.name)));
    }
    let _guise = own.impersonate()?;
    Ok(opening(context).map(|opening| format!("the user `{}` can {opening}", own.account.name)))
}

/// What takes the jobs of every pool that no other executor names.
fn executor_of(settings: &Settings, environment: &str) -> Option<String> {
    settings.executor_for(environment, "").map(|(_, executor)| executor.in_words())
}

/// The first thing that this thread can do and a job must not.
fn opening(context: &Context) -> Option<String> {
    let can = |path: &Path, how| faccessat(AT_FDCWD, path, how, AtFlags::AT_EACCESS).is_ok();
    let within = |path: PathBuf| WalkDir::new(path).into_iter().flatten().map(|entry| entry.into_path());
    let database = match &context.repository.address {
        Address::Sqlite(path) => Some(path.clone()),
        Address::Postgres(_) => None,
    };
    let credentials = context.settings.oidc.iter().flat_map(|oidc| &oidc.client_secret_file);
    let credentials = credentials.chain(context.settings.git.iter().flat_map(|git| &git.key_file));
    let mut private = database
        .into_iter()
        .chain([context.folder.join(STATE_FOLDER).join("keys")])
        .chain(credentials.map(|path| context.folder.join(path)));
    // In a sticky folder such as /tmp, nobody can replace what is another's.
    let above =
        context.folder.ancestors().skip(1).filter(|path| path.metadata().is_ok_and(|found| found.mode() & STICKY == 0));
    let own = tops().map(|top| context.folder.join(top)).flat_map(within);
    let mut trusted = [context.folder.clone(), context.folder.join(".git"), context.folder.join(STATE_FOLDER)]
        .into_iter()
        .chain(above.map(Path::to_owned))
        .chain(own)
        .chain(std::env::current_exe());
    let read = private.find(|path| can(path, AccessFlags::R_OK)).map(|path| format!("read {}", path.display()));
    read.or_else(|| Some(format!("change {}", trusted.find(|path| can(path, AccessFlags::W_OK))?.display())))
}
