//! `init`, `check` and `git`.

use std::path::PathBuf;

use serde_json::json;

use super::arguments::project::Git;
use super::invocation::{Invocation, Verdict};
use super::terminal::note;
use crate::context::login_name;
use crate::editing::following::{self, State};
use crate::files::impersonation::JobUser;
use crate::model::error::Result;
use crate::model::listing::cell;
use crate::model::wording::count;
use crate::project::contents::read_settings_file;
use crate::project::scaffold::{self, Sample};
use crate::project::{check, snapshot};

pub fn init(call: &Invocation, folder: Option<PathBuf>) -> Result<Verdict> {
    let folder = folder.unwrap_or(call.folder().to_owned());
    let committed = scaffold::write(Sample::Starter, &folder, &login_name())?;
    call.answer(&json!({ "project": folder.display().to_string(), "committed": committed }), |_| {
        let git = if committed { "and committed it to a new git repository" } else { "inside your git repository" };
        let next = "  backroom check\n  backroom run daily\n  backroom serve";
        format!("Made a project in {}, {git}. In that folder, try:\n{next}", folder.display())
    })
}

pub fn check(call: &Invocation) -> Result<Verdict> {
    read_settings_file(call.folder())?;
    let project = check::checked(snapshot::read_folder(call.folder())?);
    let errors = project.problems.iter().filter(|problem| problem.is_error()).count();
    if errors == 0 {
        project.settings.environment(call.0.env.as_deref())?;
    }
    let (jobs, batches) = (project.jobs.files.len(), project.batches.files.len());
    let found = json!({
        "valid": errors == 0,
        "snapshot": project.snapshot.id,
        "jobs": jobs,
        "batches": batches,
        "problems": project.problems,
    });
    call.answer(&found, |_| {
        let listed: String = project.problems.iter().map(|problem| format!("{problem}\n")).collect();
        match errors {
            0 => format!(
                "{listed}The project is valid: {}, {}.",
                count(jobs as i64, "job"),
                count(batches as i64, "batch")
            ),
            _ => format!("{listed}The project has {}.", count(errors as i64, "problem")),
        }
    })?;
    // No problem of the project's, which may be meant for another machine.
    for (environment, name) in project.settings.run_as.iter().filter(|(name, _)| project.settings.hosts(name)) {
        if let Err(error) = JobUser::named(name) {
            note(format!("warning: {error}, so no job of `{environment}` can run here"));
        }
    }
    Ok(if errors == 0 { Verdict::Done } else { Verdict::Wrong })
}

pub fn git(call: &Invocation, command: Git) -> Result<Verdict> {
    let (context, _) = call.open()?;
    let (remote, settings_before) = (following::remote(&context)?, read_settings_file(&context.folder)?);
    let status = match command {
        Git::Status => following::status(&context)?,
        Git::Sync { accept } => following::sync(&context, accept)?,
    };
    call.answer(&status, |status| match (status.headline(), status.checked_at) {
        (Some(headline), _) => format!("{headline}\nThe cause: {}.", status.problem.as_deref().unwrap_or_default()),
        (None, Some(at)) => {
            let own = count(status.ahead as i64, "commit");
            let waiting =
                (status.ahead > 0).then(|| format!(" A pull request from {} would bring it {own}.", remote.push_to()));
            format!("All of {} was merged at {}.{}", remote.branch, at.local(context.zone()), cell(waiting))
        }
        (None, None) => "There has been no exchange with the remote yet.".to_owned(),
    })?;
    if context.working().and_then(|project| project.ensure_valid()).is_err() {
        note(
            "warning: the working folder is not valid, so servers go on with its last good state; `backroom check` says why",
        );
    }
    if read_settings_file(&context.folder)? != settings_before {
        note("backroom.toml has changed; restart the servers.");
    }
    Ok(Verdict::done_if(matches!(command, Git::Status) || status.state == State::InStep))
}
