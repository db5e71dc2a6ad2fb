//! Checks edits, writes them and commits them, all or none.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::author::author;
use super::place::{Kind, Place};
use super::{following, samples, texts};
use crate::context::{Action, Context, system_user};
use crate::crypto::digest::sha256;
use crate::model::error::{Error, Fault, Result};
use crate::model::listing::cell;
use crate::model::role::Right;
use crate::model::snapshot::{Snapshot, SnapshotFile};
use crate::project::contents::Project;
use crate::project::git::local::{Git, Signer};
use crate::project::git::revisions::{is_a_version, version_of};
use crate::project::problem::Problem;
use crate::project::{check, mappings, snapshot};

const MOST_BYTES: usize = 4 << 20;
const LONGEST_MESSAGE: usize = 2000;

pub struct Edit {
    pub path: String,
    /// The version that the user has started from. None for a new file.
    pub base: Option<String>,
    /// None deletes it.
    pub text: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Saved {
    /// Null if nothing has changed.
    pub commit: Option<String>,
    pub message: String,
    /// Of the first file: the `base` of its next change.
    pub version: Option<String>,
    /// What `check` now says of the files.
    pub warnings: Vec<Problem>,
}

/// An edit beside the file as it is now.
pub(super) struct Step {
    place: Place,
    before: Option<Vec<u8>>,
    after: Option<Vec<u8>>,
}

pub fn save(context: &Context, edits: &[Edit], message: Option<&str>) -> Result<Saved> {
    context.require(Right::Edit, None)?;
    let (git, author) = (context.git()?, author(context)?);
    let _turn = git.take_turn()?;
    let mut steps = edits.iter().map(|edit| Step::of(context, &git, edit)).collect::<Result<Vec<_>>>()?;
    let version = steps.first().and_then(|step| step.after.as_deref()).map(version_of).transpose()?;
    steps.retain(|step| step.before != step.after);
    let Some(first) = steps.first() else {
        return Ok(Saved { commit: None, message: "Nothing has changed".to_owned(), version, warnings: Vec::new() });
    };
    let (project, (name, verb)) = (tried(context, &steps)?, first.deed());
    let given = message.map(|text| texts::plain(text.trim()).replace('\0', "")).filter(|text| !text.is_empty());
    let message = given.map_or(format!("{verb} {}", first.place.path), |text| format!("{text:.LONGEST_MESSAGE$}"));
    let paths: Vec<&str> = steps.iter().map(|step| step.place.path.as_str()).collect();
    // So that it is neither lost nor taken for this user's work.
    git.commit(&paths, "Keep what was changed on the server\n", &Signer { name: &system_user().name, email: None })?;

    let environment = Some(context.settings.first_environment());
    let commit =
        context.change(Action { right: Right::Edit, name, object: &first.place.path, environment }, |change| {
            let written = steps.iter().try_for_each(|step| step.write(context, step.after.as_deref()));
            let commit = written.and_then(|()| git.commit(&paths, &format!("{message}\n"), &author));
            let commit = commit
                .inspect_err(|_| steps.iter().for_each(|step| drop(step.write(context, step.before.as_deref()))))?;
            change.detail = json!({ "commit": commit, "files": paths });
            Ok(commit)
        })?;
    if first.place.kind == Kind::Job && first.after.is_none() {
        samples::remove(context, first.place.name());
    }
    following::wake();
    let warnings = project.problems.iter().filter(|problem| paths.contains(&&*problem.file)).cloned().collect();
    Ok(Saved { commit, message, version, warnings })
}

/// The project as it would be, unless the edits spoil it.
pub(super) fn tried(context: &Context, steps: &[Step]) -> Result<Project> {
    let mut files = snapshot::read_folder(&context.folder)?.files;
    for Step { place, after, .. } in steps {
        let was_executable = files.remove(&place.path).map(|old| old.executable);
        let Some(content) = after.clone() else { continue };
        let executable = was_executable.unwrap_or(content.starts_with(b"#!"));
        files.insert(place.path.clone(), SnapshotFile { sha256: sha256(&content), executable, content });
    }
    vetted(context, snapshot::of_files(files)?, &Vec::from_iter(steps.iter().map(|step| step.place.clone())))
}

/// Where the working folder is invalid already, only these files must be right, so that it can be mended bit by bit.
pub(super) fn vetted(context: &Context, snapshot: Snapshot, edited: &[Place]) -> Result<Project> {
    let (project, was_valid) = (check::checked(snapshot), context.working()?.ensure_valid().is_ok());
    let counts =
        |problem: &&Problem| problem.is_error() && (was_valid || edited.iter().any(|place| place.path == problem.file));
    let errors: Vec<String> = project.problems.iter().filter(counts).map(Problem::to_string).collect();
    if !errors.is_empty() {
        let gone = edited.iter().find(|place| !project.snapshot.files.contains_key(&place.path));
        let why = cell(gone.map(|place| format!("{} is still in use. Without it:\n", place.path)));
        return Err(Error::invalid(why + &errors.join("\n")));
    }
    // `check` reads only those that a job uses.
    let mut codes =
        edited.iter().filter(|place| place.kind == Kind::Mapping && project.snapshot.files.contains_key(&place.path));
    codes.try_for_each(|place| mappings::read(&project.snapshot, &place.path).map(drop))?;
    Ok(project)
}

impl Step {
    /// Whatever has become of the file meanwhile.
    pub(super) fn over_anything(context: &Context, path: &str, text: Option<&str>) -> Result<Self> {
        let place = Place::of(context, path)?;
        if text.is_some_and(|text| text.len() > MOST_BYTES) {
            return Err(Error::new(
                Fault::TooLarge,
                format!("a file that is edited here has at most {} MiB", MOST_BYTES >> 20),
            ));
        } else if text.is_none() && place.kind == Kind::Parameters {
            return Err(Error::invalid("an environment cannot be deleted here"));
        }
        let before = place.content(context)?;
        let after = text.map(|text| texts::content_for(&place, text, before.as_deref())).transpose()?;
        Ok(Self { place, before, after })
    }

    fn of(context: &Context, git: &Git, Edit { path, base, text }: &Edit) -> Result<Self> {
        let step = Self::over_anything(context, path, text.as_deref())?;
        let committed = git.committed_file(path)?;
        let [own, last] = [&step.before, &committed]
            .map(|side| side.as_deref().map(|content| texts::plain(&String::from_utf8_lossy(content))));
        if committed.is_none() && git.ignores(path)? {
            return Err(Error::conflict(format!("git is told to ignore {path}, so it cannot be committed")));
        } else if step.place.kind == Kind::Parameters && own != last {
            // The user cannot see what they would commit, and it may be a password.
            return Err(Error::conflict(format!(
                "{path} has uncommitted changes on the server; commit or undo those first"
            )));
        }
        if step.before.as_deref().map(version_of).transpose()? == *base {
            return Ok(step);
        }
        let last = git.revisions(path, 1)?.pop().filter(|last| last.after == step.before);
        let by = last.map_or("somebody on the server".to_owned(), |last| last.author);
        Err(Error::conflict(match (base, &step.before) {
            (None, _) => format!("{path} exists already, by {by}; to change it, give its `version` as the `base`"),
            (Some(base), _) if !is_a_version(base) => {
                format!("`{base:.50}` is no version; give the `version` with which {path} was opened as the `base`")
            }
            (_, None) => format!("{by} has deleted {path} since you opened it"),
            _ => format!("{by} has changed {path} since you opened it"),
        }))
    }

    /// For the audit log, and for the commit.
    fn deed(&self) -> (&'static str, &'static str) {
        match (&self.before, &self.after) {
            (None, _) => ("definition.create", "Add"),
            (_, None) => ("definition.delete", "Delete"),
            _ => ("definition.change", "Change"),
        }
    }

    fn write(&self, context: &Context, content: Option<&[u8]>) -> Result<()> {
        let path = self.place.on_disk(context)?;
        content
            .map_or_else(|| fs::remove_file(&path), |content| replace(&path, content))
            .map_err(Error::file("write", &path))
    }
}

/// Nobody sees half a file. Its name starts with a dot until it is whole, so no snapshot has it.
fn replace(path: &Path, content: &[u8]) -> std::io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let usual = Permissions::from_mode(if content.starts_with(b"#!") { 0o777 } else { 0o666 });
    let mut file = tempfile::Builder::new().permissions(usual).tempfile_in(folder)?;
    path.metadata().map_or(Ok(()), |old| file.as_file().set_permissions(old.permissions()))?;
    file.write_all(content).and_then(|()| file.as_file().sync_all())?;
    Ok(file.persist(path).map(drop)?)
}
