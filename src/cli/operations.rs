//! `backup`, `repository`, `ledger` and `doctor`.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use chrono::Utc;
use serde_json::json;

use super::arguments::operations::{Backup, Ledger, Repository};
use super::invocation::{Invocation, Verdict};
use super::run_text;
use super::terminal::{is_confirmed, note, read_secret};
use crate::backup::survey::{Survey, survey};
use crate::backup::{Manifest, create, moving, reconcile, restore};
use crate::context::Context;
use crate::model::error::{Error, Result};
use crate::model::secret::Secret;
use crate::model::wording::count;
use crate::project::contents::read_settings;
use crate::runs::ledgers;
use crate::service::doctor::{self, Finding, Health};

const COMMITS_SHOWN: usize = 20;

pub fn backup(call: &Invocation, command: Backup) -> Result<Verdict> {
    match command {
        Backup::Create { file } => back_up(call, file),
        Backup::Restore { file, yes } => put_back(call, &file, yes),
        Backup::Reconcile { without, yes } => end_the_pause(call, &without, yes),
    }
}

fn back_up(call: &Invocation, file: Option<PathBuf>) -> Result<Verdict> {
    let (context, _) = call.open()?;
    let file = file.unwrap_or_else(|| Utc::now().format("backroom-%Y%m%d-%H%M%S.zip").to_string().into());
    let manifest = create::create(&context, &file, &passphrase(true)?)?;
    let answer = json!({ "file": file, "taken_at": manifest.taken_at, "last_batch_id": manifest.last_batch_id, "audit_head": manifest.audit_head });
    call.answer(&answer, |_| format!("Wrote {}: {}.", file.display(), contents(&manifest)))?;
    create::ensure_it_has_every_key(&context).map(|()| Verdict::Done)
}

fn put_back(call: &Invocation, file: &Path, yes: bool) -> Result<Verdict> {
    let passphrase = passphrase(false)?;
    let mut backup = restore::Backup::open(file, &passphrase)?;
    let is_a_new_folder = backup.unpack_project(call.folder())?;
    let (context, _) = call.open().map_err(|error| match error.is_refusal() {
        true => error,
        false => Error::new(
            error.fault,
            format!("{error}. If that repository is damaged, move it away, or name an empty one"),
        ),
    })?;
    backup.ensure_it_is_of(&context)?;
    let Manifest { project, taken_at, .. } = backup.manifest();
    note(format!(
        "The backup of `{project}` is from {}, and has {}.",
        taken_at.local(context.zone()),
        contents(backup.manifest())
    ));
    let place = context.repository.address.location();
    if restore::holds_anything(&context)? {
        // A drill would otherwise replace the live repository, which the backup's own settings name.
        if is_a_new_folder {
            return Err(Error::conflict(format!(
                "the definitions are now in this folder, but their repository {place} is not empty, and was left alone. \
                 For a drill, set BACKROOM_REPOSITORY to an empty one. To replace it, restore again"
            )));
        }
        note(format!("It replaces {place}, with all that has been recorded there since."));
        if !is_confirmed("Replace it?", yes) {
            return Ok(Verdict::Failed);
        }
    }
    let restored = backup.restore(&context)?;
    let answer = json!({ "taken_at": restored.manifest.taken_at, "replaced": restored.replaced, "paused": true });
    call.answer(&answer, |_| {
        let kept = restored.replaced.iter().map(|path| format!("What it held is in {}, under the same passphrase.\n", path.display()));
        let drill = if is_a_new_folder { "\nIf this is a drill, leave it paused: its connections are the real warehouses." } else { "" };
        format!("Restored {place}.\n{}Everything is paused. `backroom backup reconcile` compares the ledgers, and ends the pause.{drill}", kept.collect::<String>())
    })
}

fn end_the_pause(call: &Invocation, without: &[String], yes: bool) -> Result<Verdict> {
    let (context, _) = call.open()?;
    let found = survey(&context, without)?;
    let told = found.warnings.len();
    if !found.problems.is_empty() {
        note(findings(&context, &found));
    } else if !call.agrees_to(&found, &findings(&context, &found), "Record this, and end the pause?", yes)? {
        return Ok(Verdict::Failed);
    }
    let done = reconcile::reconcile(&context, found)?;
    done.survey.warnings[told..].iter().for_each(|warning| note(format!("warning: {warning}")));
    call.answer(&done, |done| {
        let stopped = match done.stopped.is_empty() {
            true => String::new(),
            false => format!(
                "These may have run since the backup, so they were stopped. `backroom restart ID` runs one.\n{}\n",
                run_text::list(&done.stopped, context.zone())
            ),
        };
        format!(
            "{stopped}The pause has ended. Slots since the backup are skipped, and the next batch ID is {}.",
            done.next_batch_id
        )
    })
}

fn findings(context: &Context, survey: &Survey) -> String {
    let mut lines = vec![format!("The repository knows of nothing after {}.", survey.as_of.local(context.zone()))];
    for found in &survey.ledgers {
        lines.push(format!(
            "{}/{}: {} since then",
            found.environment,
            found.connection,
            count(found.commits.len() as i64, "commit")
        ));
        let latest = found.commits.iter().rev().take(COMMITS_SHOWN).rev();
        lines.extend(latest.map(|one| format!("  {} {} for {}", one.batch_id, one.job, one.business_date)));
        lines.extend(
            found
                .found_holds
                .iter()
                .map(|one| format!("  The hold `{}` on {} is put on record.", one.hold.name, one.hold.table)),
        );
        lines.extend(
            found
                .lost_holds
                .iter()
                .map(|hold| format!("  The hold `{}` is placed again; if it was lifted, lift it again.", hold.name)),
        );
    }
    if !survey.open_runs.is_empty() {
        lines.push(format!(
            "{} had not ended, and will not go on unless restarted.",
            count(survey.open_runs.len() as i64, "run")
        ));
    }
    lines.extend(survey.warnings.iter().map(|warning| format!("warning: {warning}")));
    lines.join("\n")
}

fn contents(manifest: &Manifest) -> String {
    let rows = |table: &str| manifest.tables.get(table).map_or(0, |summary| summary.rows);
    format!(
        "{}, {} and {}",
        count(rows("runs"), "run"),
        count(rows("releases"), "release"),
        count(rows("audit"), "audit record")
    )
}

fn passphrase(is_new: bool) -> Result<Secret> {
    if let Some(given) = std::env::var("BACKROOM_BACKUP_PASSPHRASE").ok().filter(|text| !text.is_empty()) {
        return Ok(given.into());
    }
    let typed = read_secret("The passphrase of the keys: ")?;
    if is_new && std::io::stdin().is_terminal() && read_secret("Again: ")? != typed {
        return Err(Error::invalid("the two passphrases differ"));
    }
    Ok(typed)
}

pub fn repository(call: &Invocation, Repository::Move { url }: Repository) -> Result<Verdict> {
    let (manifest, address) = moving::move_to(&call.open()?.0, &url)?;
    let answer = json!({ "moved_to": address.location(), "last_batch_id": manifest.last_batch_id, "audit_head": manifest.audit_head });
    call.answer(&answer, |_| {
        format!(
            "Moved {} to {}, and checked every table.\nNow name it in `repository` in backroom.toml, or in BACKROOM_REPOSITORY. The old one takes no more changes.",
            contents(&manifest),
            address.location()
        )
    })
}

pub fn ledger(call: &Invocation, Ledger::Accept { connection }: Ledger) -> Result<Verdict> {
    let (context, environment) = call.open()?;
    call.answer(&ledgers::accept(&context, &environment, &connection)?, |accepted| {
        let mut lines = vec![match accepted.highest_batch_id {
            Some(id) => format!("Accepted the ledger of `{connection}`. Its highest batch ID is {id}."),
            None => format!("Accepted the ledger of `{connection}`, which is empty."),
        }];
        lines.extend(accepted.holds_placed_again.iter().map(|name| format!("Placed the hold `{name}` again.")));
        lines.extend(
            accepted
                .holds_found
                .iter()
                .map(|name| format!("Put the hold `{name}` on record; if it was lifted, lift it again.")),
        );
        if !accepted.lost.is_empty() {
            lines.push(
                "The warehouse no longer has the work of these. Run them again, or `backfill --again` their batches."
                    .to_owned(),
            );
            lines.push(run_text::list(&accepted.lost, context.zone()));
        }
        lines.join("\n")
    })
}

pub fn doctor(call: &Invocation) -> Result<Verdict> {
    let settings = read_settings(call.folder())?;
    settings.environment(call.0.env.as_deref())?;
    let findings = match call.open() {
        Ok((context, _)) => doctor::examine(&context, call.0.env.as_deref())?,
        Err(error) if error.is_refusal() => return Err(error),
        Err(error) => vec![Finding::failure("repository", &settings.name, error)],
    };
    call.answer_with_table(&findings, "")?;
    Ok(Verdict::done_if(findings.iter().all(|finding| finding.state != Health::Failed)))
}
