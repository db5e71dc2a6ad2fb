//! Releases, plans and scorecards at the terminal.

use std::path::Path;

use super::terminal::table;
use crate::model::listing::cell;
use crate::model::release::OneTimeStep;
use crate::model::wording::count;
use crate::releases::create::Proposal;
use crate::releases::document::structure::Document;
use crate::releases::export::Exported;
use crate::releases::overview::Move;
use crate::releases::promotion::PromotionPlan;
use crate::releases::rollback::RollbackPlan;
use crate::releases::scorecard::card::{Check, Scorecard};

const CHANGES_LISTED: usize = 40;

pub fn proposal(
    Proposal { previous, parents, change_type, proposed_version, change_requests, commits, changes, .. }: &Proposal,
) -> String {
    let mut lines: Vec<String> = changes
        .iter()
        .take(CHANGES_LISTED)
        .map(|change| format!("  {} {} {}", change.how, change.kind, change.name))
        .collect();
    lines.extend(changes.len().checked_sub(CHANGES_LISTED + 1).map(|more| format!("  and {} more", more + 1)));
    let since =
        parents.first().or(previous.as_ref()).map_or("the start".to_owned(), |previous| format!("release {previous}"));
    lines.insert(
        0,
        format!(
            "Since {since}: {}, and {} in meaning.",
            count(commits.len() as i64, "commit"),
            count(changes.len() as i64, "change")
        ),
    );
    lines.extend((!change_requests.is_empty()).then(|| format!("Change requests: {}", change_requests.join(", "))));
    lines.push(format!("The change is {change_type}, which calls for {proposed_version}."));
    lines.join("\n")
}

pub fn promotion(PromotionPlan { document, rolls_forward, .. }: &PromotionPlan) -> String {
    let Document { version, target, replaces, changes, affected, ddl, drift, scorecard, .. } = document;
    let mut lines = vec![match rolls_forward {
        true => format!("Roll {target} forward to release {version}, after a move that was cut off."),
        false => format!(
            "Promote release {version} to {target}, in place of {}.",
            replaces.as_ref().map_or("nothing".to_owned(), ToString::to_string)
        ),
    }];
    lines.push(format!(
        "  {}; {} affected",
        count(changes.len() as i64, "change"),
        count(affected.len() as i64, "job")
    ));
    lines.extend(ddl.iter().map(|(connection, names)| format!("  DDL on {connection}: {}", names.join(", "))));
    lines.extend(document.warnings().map(|warning| format!("  Warning: {warning}")));
    lines.extend(drift.iter().map(|drift| format!("  Drift: {drift}")));
    lines.push(format!("  Scorecard: {}", scorecard.in_words()));
    lines.extend(
        document
            .approvals
            .iter()
            .filter(|approval| !approval.is_void)
            .map(|approval| format!("  Approved by {}", approval.approver)),
    );
    lines.push(format!("`backroom release document {version} --env {target}` has all of it."));
    lines.join("\n")
}

pub fn rollback(RollbackPlan { environment, from, to, scripts, drops, warnings, .. }: &RollbackPlan) -> String {
    let mut lines = vec![format!(
        "Roll {environment} back from release {from} to {}.",
        to.as_ref().map_or("no release".to_owned(), ToString::to_string)
    )];
    lines.extend(scripts.iter().map(|(path, text)| format!("It runs {path}:\n    {}", text.replace('\n', "\n    "))));
    lines.extend(drops.iter().map(|what| format!("It drops {what}.")));
    lines.extend(scripts.is_empty().then(|| "It runs no down script, and drops nothing.".to_owned()));
    lines.extend(warnings.iter().map(|warning| format!("Warning: {warning}")));
    lines.join("\n")
}

pub fn done(done: &Move) -> String {
    let live = done.version.as_ref().map_or("No release".to_owned(), |version| format!("Release {version}"));
    let paused = (!done.paused.is_empty()).then(|| {
        format!("Paused until they are ticked off with `backroom release tick`: {}\n", done.paused.join(", "))
    });
    format!(
        "{live} is live in {}.\n{}{}{}",
        done.environment,
        steps(&done.steps),
        cell(paused),
        cell(done.remark.as_ref())
    )
}

pub fn steps(steps: &[OneTimeStep]) -> String {
    let line = |(number, step): (usize, &OneTimeStep)| {
        format!(
            "One-time step {number}: {}{}\n",
            step.text,
            cell(step.done_by.as_ref().map(|by| format!(" (done by {by})")))
        )
    };
    (1..).zip(steps).map(line).collect()
}

pub fn scorecard(scorecard: &Scorecard) -> String {
    if scorecard.checks.is_empty() {
        return "There is no mart to score.".to_owned();
    }
    let name = |check: &Check| format!("{}{}", cell(check.mart.as_ref().map(|mart| format!("{mart}: "))), check.name);
    let row = |check: &Check| {
        vec![
            check.area.to_string(),
            if check.passed { "pass" } else { "FAIL" }.to_owned(),
            name(check),
            check.evidence.clone(),
        ]
    };
    let remedies: String = scorecard
        .checks
        .iter()
        .filter_map(|check| Some(format!("To mend \"{}\": {}\n", name(check), check.remedy.as_ref()?)))
        .collect();
    let verdict = if scorecard.perfect { "Perfect" } else { "Not perfect" };
    format!(
        "{}\n\n{remedies}{verdict}: {}.",
        table(&["area", "result", "check", "evidence"], scorecard.checks.iter().map(row)),
        scorecard.in_words()
    )
}

pub fn exported(exported: &Exported, path: &Path) -> String {
    let Exported { version, target, signer, untested, .. } = exported;
    let untested = match &untested[..] {
        [] => String::new(),
        jobs => format!(
            "\nIt has no test evidence for {}, which {target} will ask for if they have changed.",
            jobs.join(", ")
        ),
    };
    format!("Wrote release {version} for {target} to {}, signed by\n{signer}{untested}", path.display())
}
