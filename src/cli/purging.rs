//! `purge`, `policy`, `hold` and `prune`.

use super::arguments::purging::{Hold, Policy, Purge};
use super::invocation::{Invocation, Verdict};
use super::runs::run_errand;
use crate::model::error::Result;
use crate::model::listing::cell;
use crate::model::wording::{bytes, count};
use crate::retention::errands::{self, Statement};
use crate::retention::holds::{self, HoldRequest};
use crate::retention::{matrix, policies, pruning};

pub fn purge(call: &Invocation, Purge { policy, date, dry_run, yes }: Purge) -> Result<Verdict> {
    let (context, environment) = call.open()?;
    let proposal = errands::purge(&context, &environment, &policy, date)?;
    let is_early = proposal.business_date > context.today();
    if dry_run || is_early {
        let why = if is_early { format!(", since {} has not come", proposal.business_date) } else { String::new() };
        return call.answer(&errands::preview(&context, &proposal)?, |preview| {
            format!("{}\nThis was a preview{why}: nothing was deleted.", in_words(preview))
        });
    }
    // With `yes`, counting first would read the tables twice for what the receipt says anyway.
    if let Some(plan) = (!yes).then(|| errands::preview(&context, &proposal)).transpose()?
        && !call.agrees_to(&plan, &in_words(&plan), &format!("Purge in {environment}?"), yes)?
    {
        return Ok(Verdict::Failed);
    }
    run_errand(call, &context, &proposal, |run| call.answer(&errands::statement(&context, run.id)?, in_words))
}

pub fn policy(call: &Invocation, command: Policy) -> Result<Verdict> {
    let (context, environment) = call.open()?;
    if !matches!(command, Policy::Receipt { .. }) {
        // A policy that cannot be read must not pass for none.
        context.standing(&environment)?;
    }
    match command {
        Policy::List => call.answer_with_table(
            &policies::list(&context, &environment)?,
            "There is no mart table, and no file under policies/.",
        ),
        Policy::Matrix => call.answer_with_table(&matrix::list(&context, &environment)?, "No job touches a table."),
        Policy::Receipt { id } => call.answer(&errands::statement(&context, id)?, in_words),
    }
}

pub fn hold(call: &Invocation, command: Hold) -> Result<Verdict> {
    let (context, environment) = call.open()?;
    match command {
        Hold::List => call.answer_with_table(
            &holds::list(&context, &environment)?,
            &format!("There has been no hold in {environment}."),
        ),
        Hold::Create { name, rows, reason } => {
            let request = HoldRequest {
                table: rows.table.into(),
                condition: rows.condition,
                reason,
                connection: rows.connection,
            };
            call.answer(&holds::place(&context, &environment, &name, &request)?, |placed| {
                format!("The hold `{name}` keeps {} of {} in {environment}, any that come to match it, and the table's archives.", count(placed.rows, "row"), request.table)
            })
        }
        Hold::Lift { name, reason } => call
            .answer(&holds::lift(&context, &environment, &name, reason.as_deref())?, |hold| {
                format!("The hold `{name}` on {} is lifted.", hold.table)
            }),
    }
}

pub fn prune(call: &Invocation, yes: bool) -> Result<Verdict> {
    let (context, _) = call.open()?;
    let (logs, detail) = (context.settings.housekeeping.keep_logs, context.settings.housekeeping.keep_detail);
    let words = format!(
        "Logs are kept {logs}, and events, notices and usage {detail}. This deletes older ones, and the extracts that have expired."
    );
    if !call.agrees_to(&serde_json::json!({ "keep_logs": logs, "keep_detail": detail }), &words, "Prune?", yes)? {
        return Ok(Verdict::Failed);
    }
    call.answer(&pruning::prune(&context)?, |pruned| {
        format!(
            "Pruned {}, {}, {}, {} and {}.",
            count(pruned.log_lines, "log line"),
            count(pruned.events, "event"),
            count(pruned.notices, "notice"),
            count(pruned.usage, "usage record"),
            count(pruned.extracts, "kept extract")
        )
    })
}

pub fn in_words(statement: &Statement) -> String {
    let receipt = &statement.receipt;
    let rule = receipt
        .policy
        .as_ref()
        .zip(receipt.due_before)
        .map(|(policy, day)| format!("By the policy {policy}, rows dated before {day} are due."));
    let mut lines: Vec<String> =
        statement.batch_id.map(|id| format!("Receipt of run {id}.")).into_iter().chain(rule).collect();
    for table in &receipt.tables {
        let digest = table.digest.as_ref().filter(|_| table.rows > 0).map(|digest| format!("\n  Digest {digest}"));
        lines.push(format!("{} {table}{}", if statement.preview { "Would delete" } else { "Deleted" }, cell(digest)));
        lines.extend(table.dropped_partitions.iter().map(|partition| format!("  Dropped the partition {partition}")));
    }
    for archive in &receipt.archives {
        let until = archive.expires_on.map_or("forever".to_owned(), |day| format!("until {day}"));
        let how = if archive.recipients.is_empty() { "" } else { ", encrypted" };
        lines.push(format!(
            "Archived {} of {} ({}{how}), to be kept {until}",
            count(archive.rows, "row"),
            archive.table,
            bytes(archive.bytes)
        ));
        lines.extend(archive.paths.iter().map(|path| format!("  {path}")));
    }
    lines.join("\n")
}
