//! Keeps the working folder in step with a branch: merges what is new there, and pushes what is new here.

use std::path::PathBuf;
use std::sync::LazyLock;

use chrono::Utc;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::author::author;
use crate::context::bell::Bell;
use crate::context::{Action, Context};
use crate::crypto::key;
use crate::model::definition::settings::{Remote, STATE_FOLDER};
use crate::model::error::{Error, Fault, Result};
use crate::model::moment::Moment;
use crate::model::role::Right;
use crate::model::snapshot::Snapshot;
use crate::model::words::words;
use crate::project::check;
use crate::project::git::local::Git;
use crate::project::git::merging::{Change, Merged, Pending};
use crate::project::snapshot::SETTINGS_FILE;

const SHORTEST_REST: std::time::Duration = std::time::Duration::from_millis(200);

static SAVES: LazyLock<Bell> = LazyLock::new(Bell::default);

words! {
    #[derive(Default)]
    #[schemars(rename = "GitState")]
    pub enum State {
        /// There has been no exchange yet.
        #[default]
        Unknown,
        InStep,
        Conflict,
        /// Something must be settled on the server before the branch can be merged.
        Held,
        /// The remote cannot be reached, or has refused a push.
        Failing,
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "GitStatus")]
pub struct Status {
    pub state: State,
    pub problem: Option<String>,
    pub checked_at: Option<Moment>,
    /// The files that both sides have changed in ways that clash.
    pub conflicts: Vec<String>,
    /// The commits here that the branch does not have.
    pub ahead: usize,
    /// The branch's last commit that has been merged.
    pub merged: Option<String>,
    /// The one that an admin has last accepted, with whatever it changes.
    pub accepted: Option<String>,
    /// The last commit and the last tag that have been pushed.
    pub pushed: Option<String>,
    pub pushed_tag: Option<String>,
}

pub fn status(context: &Context) -> Result<Status> {
    remote(context)?;
    Ok(std::fs::read(status_file(context)).ok().and_then(|text| serde_json::from_slice(&text).ok()).unwrap_or_default())
}

/// Returns at once where no branch is followed.
pub fn follow_while_served(context: &Context) {
    let mut last = None;
    while let Some(remote) = &context.settings.git {
        if !context.station.owns_the_working_folder() {
            std::thread::sleep(SHORTEST_REST);
            continue;
        }
        let trouble = sync(context, false).map_or_else(|error| Some(error.message), |status| status.problem);
        if let Some(trouble) = trouble.as_ref().filter(|_| trouble != last) {
            tracing::warn!("the working folder is not in step with `{}`: {trouble}", remote.branch);
        }
        last = trouble;
        SAVES.wait(remote.every.0.max(SHORTEST_REST));
    }
}

pub(super) fn wake() {
    SAVES.ring();
}

/// `accept` is for the command line alone: nothing in the service may change `backroom.toml`.
pub fn sync(context: &Context, accept: bool) -> Result<Status> {
    context.require(if accept { Right::Administer } else { Right::Edit }, None)?;
    let (remote, git) = (remote(context)?, context.git()?);
    let _one_exchange = git.lock("exchange")?;
    let mut status =
        Status { problem: None, state: State::InStep, checked_at: Some(Utc::now().into()), ..status(context)? };
    status.conflicts.clear();
    // Somebody may push between the fetch and the push.
    let outcome = exchange(context, (&git, remote), accept, &mut status).or_else(|error| match error.fault {
        Fault::Unavailable if error.message.contains("cannot push") => {
            exchange(context, (&git, remote), accept, &mut status)
        }
        _ => Err(error),
    });
    if let Err(error) = outcome {
        (status.state, status.problem) =
            (if error.fault == Fault::Conflict { State::Held } else { State::Failing }, Some(error.message));
    }
    if !status.conflicts.is_empty() {
        (status.state, status.problem) =
            (State::Conflict, Some(format!("both have changed {}", status.conflicts.join(", "))));
    }
    key::write(&status_file(context), &serde_json::to_string(&status)?.into(), true).map(|()| status)
}

fn exchange(context: &Context, (git, remote): (&Git, &Remote), accept: bool, status: &mut Status) -> Result<()> {
    let theirs = git.fetch(remote)?;
    let turn = git.take_turn()?;
    git.ensure_on(&remote.branch)?;
    if accept {
        status.accepted.clone_from(&theirs);
    }
    theirs.iter().try_for_each(|theirs| status.ensure_not_rewritten(git, theirs))?;
    let merged = theirs.as_deref().map_or(Ok(()), |theirs| take_in(context, (git, remote), theirs, status));
    let head = git.head_commit()?;
    status.ahead = theirs.as_deref().map_or(Ok(1), |theirs| git.ahead_of(theirs))?;
    drop(turn);

    let pushed = match remote.push_to() == remote.branch {
        _ if status.ahead == 0 => Ok(()),
        true if merged.is_ok() && status.conflicts.is_empty() => {
            git.push(remote, true, &[]).map(|()| (status.merged, status.ahead) = (Some(head), 0))
        }
        false if status.pushed.as_ref() != Some(&head) => {
            let advice =
                format!("if others have committed to {}, merge its pull request and delete it", remote.push_to());
            let pushed = git.push(remote, true, &[]).map_err(|error| Error::unavailable(format!("{error}; {advice}")));
            pushed.map(|()| status.pushed = Some(head))
        }
        _ => Ok(()),
    };
    let releases = context.repository.read(|db| db.releases())?.into_iter().filter(|release| release.origin.is_none());
    let tags: Vec<String> = releases.map(|release| release.tag).collect();
    if tags.last() != status.pushed_tag.as_ref() {
        git.push(remote, false, &tags)?;
        status.pushed_tag = tags.last().cloned();
    }
    merged.and(pushed)
}

fn take_in(context: &Context, (git, remote): (&Git, &Remote), theirs: &str, status: &mut Status) -> Result<()> {
    match git.merge(theirs, &Default::default())? {
        Merged::Nothing => {}
        Merged::Conflicts(conflicts) => {
            status.conflicts = conflicts.into_iter().map(|conflict| conflict.path).collect();
            return Ok(());
        }
        Merged::Ready(pending) => {
            let is_accepted = status.accepts(theirs);
            (!is_accepted).then(|| ensure_compatible(context, git, theirs, &pending)).transpose()?;
            conclude(context, git, &pending, &format!("Merge {}\n", remote.branch), is_accepted)?;
        }
    }
    status.merged = Some(theirs.to_owned());
    Ok(())
}

/// Two valid projects can merge cleanly into one that is not, which must not be pushed.
fn ensure_compatible(context: &Context, git: &Git, theirs: &str, pending: &Pending) -> Result<()> {
    let problem = |snapshot: Result<Snapshot>| check::checked(snapshot.ok()?).ensure_valid().err();
    match problem(git.snapshot_after(pending)) {
        Some(error) if problem(git.snapshot_at(theirs)).is_none() && context.working()?.ensure_valid().is_ok() => Err(
            Error::conflict(format!("each side is valid, but together {error}\nChange either side so that they fit")),
        ),
        _ => Ok(()),
    }
}

/// Whoever can push must not get at the server's settings or keys by that.
pub(super) fn conclude(
    context: &Context,
    git: &Git,
    pending: &Pending,
    message: &str,
    is_accepted: bool,
) -> Result<()> {
    let changes = git.changes(pending)?;
    for Change { path, own_path, is_now_a_link } in &changes {
        let (shown, is_settings) =
            (path.display(), own_path.as_ref().is_some_and(|own| own.as_os_str().eq_ignore_ascii_case(SETTINGS_FILE)));
        if path.iter().any(|part| part.eq_ignore_ascii_case(STATE_FOLDER)) {
            return Err(Error::conflict(format!(
                "it changes {shown}, which does not belong in git; untrack that wherever it is tracked, with `git rm --cached`"
            )));
        } else if (is_settings || (*is_now_a_link && own_path.is_some())) && !is_accepted {
            let what = if *is_now_a_link { "makes a symbolic link of" } else { "changes" };
            return Err(Error::conflict(format!(
                "it {what} {shown}, which a server does not take by itself; there, an admin runs `backroom git sync --accept`, and then restarts it"
            )));
        }
    }
    let (author, environment) = (author(context)?, Some(context.settings.first_environment()));
    context.change(Action { right: Right::Edit, name: "git.merge", object: "working folder", environment }, |change| {
        let commit = git.conclude(pending, message, &author)?;
        change.detail = json!({ "commit": commit, "files": changes.len(), "accepted": is_accepted });
        Ok(())
    })
}

pub fn remote(context: &Context) -> Result<&Remote> {
    context
        .settings
        .git
        .as_ref()
        .ok_or_else(|| Error::not_found("no branch is followed; name one under [git] in backroom.toml"))
}

fn status_file(context: &Context) -> PathBuf {
    context.folder.join(STATE_FOLDER).join("git-status.json")
}

impl Status {
    pub(super) fn accepts(&self, theirs: &str) -> bool {
        self.accepted.as_deref() == Some(theirs)
    }

    /// Any merge or push would bring back what was taken out of the branch.
    pub(super) fn ensure_not_rewritten(&self, git: &Git, theirs: &str) -> Result<()> {
        let head = git.head_commit()?;
        match self.merged.as_ref().filter(|last| !git.leads_to(last, theirs) && git.leads_to(last, &head)) {
            Some(last) if !self.accepts(theirs) => Err(Error::conflict(format!(
                "its history has been rewritten, and no longer has {last:.12}; on the server, reset the working folder to it, or merge all the same with `backroom git sync --accept`"
            ))),
            _ => Ok(()),
        }
    }

    /// None if all is well.
    pub fn headline(&self) -> Option<String> {
        let what = match self.state {
            State::Unknown | State::InStep => return None,
            State::Conflict => "Edits made here conflict with the followed branch. Both are kept.",
            State::Held => "The followed branch is not being merged.",
            State::Failing => "The exchange with the git remote is failing. Edits are kept here.",
        };
        Some(what.to_owned())
    }
}
