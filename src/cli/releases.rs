//! `release` and `scorecard`.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::atomic::Ordering;

use serde::Serialize;
use serde_json::json;

use super::arguments::releases::{Consent, Release};
use super::invocation::{Invocation, Verdict};
use super::release_text;
use super::runs::{catch_interrupts, tell_people};
use super::terminal::{is_confirmed, note, print, print_bytes};
use crate::context::Context;
use crate::model::error::{Error, Result};
use crate::model::release::Notes;
use crate::model::version::Version;
use crate::model::wording::count;
use crate::releases::candidate::Rehearse;
use crate::releases::create::{self, CreateRequest};
use crate::releases::document::formats::Format;
use crate::releases::document::structure::Document;
use crate::releases::overview::{self, Move};
use crate::releases::promotion::{self, PromoteRequest};
use crate::releases::rollback::{self, RollbackRequest};
use crate::releases::scorecard::live;
use crate::releases::switch::{self, Onlooker, USUAL_PATIENCE};
use crate::releases::{approval, export, import, notes};
use crate::repository::moves::MoveRow;

pub fn release(call: &Invocation, command: Release) -> Result<Verdict> {
    let (context, _) = call.open()?;
    match command {
        Release::Propose => call.answer(&create::propose(&context)?, release_text::proposal),
        Release::List => call.answer_with_table(
            &overview::releases(&context)?,
            "No releases. `backroom release create VERSION` makes one.",
        ),
        Release::Status => call.answer_with_table(&overview::environments(&context)?, ""),
        Release::History => {
            let mut moves = overview::history(&context)?;
            moves.retain(|one| call.0.env.as_ref().is_none_or(|name| *name == one.environment));
            call.answer_with_table(&moves, "Nothing has been promoted.")
        }
        Release::Create { version, changes, notes } => {
            let created = create::create(
                &context,
                &CreateRequest { version, changes, notes: Notes { comments: notes.comments, steps: notes.steps } },
            )?;
            call.answer(&created, |created| {
                format!(
                    "{}\nCreated release {}, with the git tag {}.",
                    release_text::proposal(&created.proposal),
                    created.version,
                    created.tag
                )
            })
        }
        Release::Note { version, notes: more, clear } => {
            let notes = notes::edit(&context, &version, |notes| {
                let Notes { comments, steps } = if clear { Notes::default() } else { notes };
                Notes { comments: [comments, more.comments].concat(), steps: [steps, more.steps].concat() }
            })?;
            call.answer(&notes, |notes| {
                format!(
                    "Release {version} has {} and {}.",
                    count(notes.comments.len() as i64, "comment"),
                    count(notes.steps.len() as i64, "one-time step")
                )
            })
        }
        Release::Document { version, format, output, draft } => {
            write(call, &overview::document(&context, target(call)?, &version, draft, Rehearse::Anew)?, format, output)
        }
        Release::Approve { version, .. } => {
            let target = target(call)?;
            let approval = approval::approve(&context, target, &version, &Default::default())?;
            if overview::scorecard(&context, target, &version, Rehearse::IfNeeded).is_ok_and(|card| !card.perfect) {
                note(format!(
                    "warning: its scorecard is not perfect; `backroom scorecard {version} --env {target}` says why"
                ));
            }
            call.answer(&approval, |approval| {
                format!("{} has approved release {version} for {target}.", approval.approver)
            })
        }
        Release::Export { version, output } => {
            let exported = export::export(&context, target(call)?, &version)?;
            let path = output.unwrap_or(exported.file_name.clone().into());
            std::fs::write(&path, &exported.bytes).map_err(Error::file("write", &path))?;
            let mut written = serde_json::to_value(&exported)?;
            written["file"] = json!(path);
            call.answer(&written, |_| release_text::exported(&exported, &path))
        }
        Release::Import { file } => call.answer(&import::import_file(&context, &file)?, |release| {
            let next = release
                .next
                .as_ref()
                .map(|name| format!(" See its scorecard with `backroom scorecard {} --env {name}`.", release.version));
            format!(
                "Release {} is here, of the commit {:.12}.{}",
                release.version,
                release.commit,
                next.unwrap_or_default()
            )
        }),
        Release::Signer => {
            let signer = export::signer(&context)?;
            call.answer(&json!({ "signer": signer }), |_| signer.clone())
        }
        Release::Tick { version, step } => {
            call.answer(&notes::tick(&context, target(call)?, &version, step)?, |steps| release_text::steps(steps))
        }
        Release::Promote { version, emergency, consent } => {
            promote(call, &context, &version, &PromoteRequest { emergency, binding: None }, &consent)
        }
        Release::Rollback { keep_ddl, reason, consent } => {
            let request = RollbackRequest { keep_ddl, reason, from: None };
            let plan = rollback::plan(&context, target(call)?, &request)?;
            let permitted = plan.obstacles.first().map_or(Ok(()), |obstacle| Err(Error::conflict(obstacle)));
            see_through(call, &context, (&plan, release_text::rollback(&plan), permitted), &consent, || {
                rollback::begin(&context, &plan, &request)
            })
        }
    }
}

pub fn scorecard(call: &Invocation, version: Option<Version>, mart: Option<String>) -> Result<Verdict> {
    let (context, environment) = call.open()?;
    let scorecard = match version {
        Some(version) => overview::scorecard(&context, target(call)?, &version, Rehearse::Anew)?,
        None => live::scorecard(&context, &environment, mart.as_deref())?,
    };
    call.answer(&scorecard, release_text::scorecard)
}

fn target(call: &Invocation) -> Result<&str> {
    call.0.env.as_deref().ok_or_else(|| Error::invalid("name the target environment with --env"))
}

fn write(call: &Invocation, document: &Document, format: Option<Format>, output: Option<PathBuf>) -> Result<Verdict> {
    let by_name = output.as_ref().and_then(|path| path.extension()?.to_str()?.to_lowercase().parse().ok());
    let format = format.or(by_name).unwrap_or(if call.0.json { Format::Json } else { Format::Md });
    let (bytes, at_a_terminal) = (format.write(document)?, std::io::stdout().is_terminal());
    match output {
        Some(path) => {
            std::fs::write(&path, bytes).map_err(Error::file("write", &path))?;
            return call.answer(&json!({ "file": path }), |_| format!("Wrote {}.", path.display()));
        }
        None if at_a_terminal && format == Format::Docx => {
            Err(Error::invalid("a Word file is no text; name a file for it with --output"))
        }
        None if at_a_terminal => print(String::from_utf8_lossy(&bytes)),
        None => print_bytes(&bytes),
    }
    .map(|()| Verdict::Done)
}

fn promote(
    call: &Invocation,
    context: &Context,
    version: &Version,
    request: &PromoteRequest,
    consent: &Consent,
) -> Result<Verdict> {
    let target = target(call)?;
    let is_settled = overview::environments(context)?
        .iter()
        .any(|own| own.environment == target && own.live.as_ref() == Some(version) && own.held_by.is_none());
    if let Some(done) = overview::promotion(context, target, version)?.filter(|_| is_settled) {
        note(format!("Release {version} is live in {target} already."));
        promotion::commit_again(context, target, version)?;
        return call.answer(&Move { remark: None, ..done }, release_text::done);
    }
    let plan = promotion::plan(context, target, version)?;
    let permitted = plan.permit(context, request).map(drop);
    see_through(call, context, (&plan, release_text::promotion(&plan), permitted), consent, || {
        promotion::begin(context, &plan, request)
    })
}

/// The plan is the result if nothing is done, and otherwise only comes before it.
fn see_through(
    call: &Invocation,
    context: &Context,
    (plan, in_words, permitted): (&impl Serialize, String, Result<()>),
    consent: &Consent,
    begin: impl FnOnce() -> Result<MoveRow>,
) -> Result<Verdict> {
    if !call.show_plan(plan, &in_words, || permitted.is_ok() && is_confirmed("Go ahead?", consent.yes))? {
        return permitted.map(|()| Verdict::Failed);
    }
    let interrupted = catch_interrupts()?;
    let onlooker = Onlooker {
        patience: consent.wait.unwrap_or(USUAL_PATIENCE),
        has_had_enough: &|| interrupted.load(Ordering::Relaxed),
        tell: &|remark| note(remark),
    };
    let done = switch::carry_out(context, begin()?, &onlooker).inspect_err(|_| tell_people(context))?;
    let now = done.started_at;
    call.answer(&Move::of(done, now), release_text::done)
}
