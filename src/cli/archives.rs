//! `archive`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use chrono_tz::Tz;

use super::arguments::archives::{Archive, InAProject, Restore as RestoreArguments};
use super::invocation::{Invocation, Verdict};
use super::purging::in_words;
use super::runs::{run_errand, tell_people};
use super::terminal::{note, table};
use crate::archive::bag::Bag;
use crate::archive::verify::{Verification, verify};
use crate::crypto::{key, signing};
use crate::files::file_path::{Locator, absolute};
use crate::model::error::{Error, Result};
use crate::model::file_address::FileAddress;
use crate::model::listing::cell;
use crate::model::retention::Restore;
use crate::model::wording::{bytes, count};
use crate::repository::archives::ArchiveFilter;
use crate::retention::archives::{self, ArchiveInFull, ArchiveState};
use crate::retention::errands::{self, ArchiveRequest};
use crate::retention::refresh::{RefreshRequest, refresh};
use crate::retention::{destruction, fixity, places};

pub fn archive(call: &Invocation, command: Archive) -> Result<Verdict> {
    match command {
        Archive::Verify { path, signers } => verify_bag(call, &path, signers.as_deref()),
        Archive::InAProject(command) => in_a_project(call, command),
    }
}

fn in_a_project(call: &Invocation, command: InAProject) -> Result<Verdict> {
    let (context, environment) = call.open()?;
    let id_of = |text: &str| archives::id_of(&context, &environment, text);
    let show = |id: i64| call.answer(&archives::show(&context, id)?, |archive| in_full(archive, context.zone()));
    match command {
        InAProject::Create { rows, to, keep, recipients, parquet } => {
            let request = ArchiveRequest {
                table: rows.table.into(),
                condition: rows.condition,
                to: from_here(&to)?,
                keep,
                recipients,
                parquet,
                connection: rows.connection,
            };
            run_errand(call, &context, &errands::archive(&context, &environment, request)?, |run| {
                call.answer(&errands::statement(&context, run.id)?, in_words)
            })
        }
        InAProject::List { table, from, to, batch_id, options } => {
            let filter = ArchiveFilter { table: table.map(Into::into), from, to, batch_id };
            let all = call.gather(options, |paging| archives::list(&context, &environment, &filter, paging))?;
            call.answer_with_table(&all, &format!("No archive is found in {environment}."))
        }
        InAProject::Show(which) => show(id_of(&which.archive)?),
        InAProject::Check { archive } => {
            let checked = match archive {
                Some(text) => vec![fixity::check(&context, id_of(&text)?)?],
                None => fixity::check_all(&context, &environment)?,
            };
            call.answer_with_table(&checked, &format!("There is no archive in {environment}."))?;
            checked.iter().flat_map(|archive| &archive.copies).for_each(|copy| {
                copy.problem.iter().for_each(|problem| note(format!("error: {}: {problem}", copy.path)))
            });
            tell_people(&context);
            Ok(Verdict::done_if(checked.iter().all(|archive| archive.state != ArchiveState::Damaged)))
        }
        InAProject::Restore(RestoreArguments {
            path,
            table,
            dimension,
            append,
            yes,
            identities,
            signers,
            connection,
        }) => {
            let restore = Restore {
                archive: from_here(&[path])?.concat(),
                table: table.into(),
                dimension: dimension.map(Into::into),
                append,
                signers: read_signers(signers.as_deref())?,
            };
            let identities = identities.iter().map(|path| Ok(here()?.join(path))).collect::<Result<_>>()?;
            let plan = serde_json::json!({ "archive": restore.archive, "table": restore.table, "append": append });
            let words = format!(
                "This {} the table {} in {environment} from {}.",
                if append { "adds to" } else { "fills" },
                restore.table,
                restore.archive
            );
            let proposal = errands::restore(&context, &environment, restore, identities, connection)?;
            if !call.agrees_to(&plan, &words, "Restore it?", yes)? {
                return Ok(Verdict::Failed);
            }
            run_errand(call, &context, &proposal, |run| {
                let answer = serde_json::json!({ "batch_id": run.id, "rows": run.rows_written, "note": run.note });
                call.answer(&answer, |_| format!("Run {} {}.", run.id, run.remark()))
            })
        }
        InAProject::Refresh { which, to, retire, yes, recipients, parquet, identities } => {
            if retire {
                let found = archives::show(&context, id_of(&which.archive)?)?;
                let copies = String::from_iter(found.archive.copies.iter().map(|copy| format!("\n  {}", copy.path)));
                let words = format!(
                    "Once it is verified in {}, these copies are deleted unless they are there:{copies}",
                    to.join(" and ")
                );
                if !call.agrees_to(&found, &words, "Move it?", yes)? {
                    return Ok(Verdict::Failed);
                }
            }
            let identities = identities.iter().map(|path| key::read(path)).collect::<Result<_>>()?;
            show(
                refresh(
                    &context,
                    id_of(&which.archive)?,
                    &RefreshRequest { to: from_here(&to)?, retire, recipients, parquet, identities },
                )?
                .id,
            )
        }
        InAProject::Approve(which) => {
            let id = destruction::approve(&context, id_of(&which.archive)?)?.id;
            call.answer(&archives::show(&context, id)?, |_| {
                format!(
                    "The destruction is approved. Somebody else carries it out, with `backroom archive destroy {id}`."
                )
            })
        }
        InAProject::Destroy { which, yes } => {
            let id = id_of(&which.archive)?;
            let (cleared, found) = (destruction::clear(&context, id)?, archives::show(&context, id)?);
            let words =
                format!("This deletes every copy of archive {id}, of {}, for good.", found.archive.deposit.table);
            if !call.agrees_to(&found, &words, "Destroy it?", yes)? {
                return Ok(Verdict::Failed);
            }
            show(destruction::carry_out(&context, cleared)?.id)
        }
    }
}

/// Only a file server's connection needs the project.
fn verify_bag(call: &Invocation, path: &str, signers: Option<&Path>) -> Result<Verdict> {
    let root = match FileAddress::parse(path).connection() {
        Some(_) if !Path::new(path).exists() => {
            call.open().and_then(|(context, environment)| places::locate(&context, &environment, path))?
        }
        Some(_) => Locator::new(&BTreeMap::new(), &here()?).locate(&format!("./{path}"))?,
        None => Locator::new(&BTreeMap::new(), &here()?).locate(path)?,
    };
    let verification = verify(&Bag::at(&root)?, &read_signers(signers)?);
    call.answer(&verification, |Verification { path, valid, files, bytes: size, signer, .. }| {
        let trust = if signers.is_some() { "" } else { "\nWhose key that is was not checked; --signers does that." };
        match valid {
            true => format!(
                "{path} is valid: {}, {}.{}",
                count(*files, "payload file"),
                bytes(*size),
                cell(signer.as_ref().map(|signer| format!("\nSigned by {signer}{trust}")))
            ),
            false => format!("{path} is not valid."),
        }
    })?;
    verification.warnings.iter().for_each(|warning| note(format!("warning: {warning}")));
    verification.problems.iter().for_each(|problem| note(format!("error: {problem}")));
    Ok(Verdict::done_if(verification.valid))
}

fn read_signers(path: Option<&Path>) -> Result<Vec<String>> {
    let Some(path) = path else { return Ok(Vec::new()) };
    signing::public_keys(&std::fs::read_to_string(path).map_err(Error::file("read", path))?)
        .map_err(|error| error.within(path.display()))
}

fn here() -> Result<PathBuf> {
    std::env::current_dir().map_err(Error::file("find", Path::new(".")))
}

/// A path on the command line starts where the user is, and not at the project.
fn from_here(addresses: &[String]) -> Result<Vec<String>> {
    addresses.iter().map(|text| Ok(absolute(text, &here()?)?.text())).collect()
}

fn in_full(ArchiveInFull { archive, custody }: &ArchiveInFull, zone: Tz) -> String {
    let deposit = &archive.deposit;
    let mut lines = vec![
        format!(
            "Archive {}, {}, is {}{}.",
            archive.id,
            deposit.name,
            archive.state,
            if archive.is_held { ", and under a hold" } else { "" }
        ),
        format!("{} of {} {}", count(deposit.rows, "row"), deposit.table, archive.period()).trim_end().to_owned(),
        format!("Kept until: {}", archive.kept_until()),
        format!("SHA-256 of its tag manifest: {}", deposit.sha256),
    ];
    lines.extend(deposit.recipients.iter().map(|recipient| format!("Encrypted to {recipient}")));
    lines.extend(
        archive
            .copies
            .iter()
            .map(|copy| format!("Copy {}: {}", copy.path, copy.problem.as_deref().unwrap_or("intact"))),
    );
    let events = custody
        .iter()
        .map(|event| vec![event.at.local(zone), event.actor.clone(), event.kind.clone(), event.detail.clone()]);
    format!("{}\n\n{}", lines.join("\n"), table(&["at", "by", "what", "detail"], events))
}
