//! `backout`.

use std::sync::atomic::AtomicBool;

use serde_json::json;

use super::arguments::backout::Backout;
use super::invocation::{Invocation, Verdict};
use super::run_text::{self, paragraphs};
use super::runs::{catch_interrupts, run_proposed, tell_people};
use super::terminal::{is_confirmed, note, table};
use crate::backout::{self, BackoutRequest, Plan, Stale};
use crate::context::Context;
use crate::model::backout::Fate;
use crate::model::batch_id::BatchId;
use crate::model::error::Result;
use crate::model::wording::count;
use crate::runs::again;
use crate::runs::history::{self, Run};

pub fn backout(call: &Invocation, Backout { id, cascade, rerun, dry_run, yes }: Backout) -> Result<Verdict> {
    let (context, _) = call.open()?;
    let run = history::summary(&context, id)?;
    if let Some(fated) = run.fate.filter(|fated| rerun && !dry_run && fated.fate != Fate::Stale) {
        let runs = run_stale(&context, &run.environment, fated.by, &*catch_interrupts()?)?;
        return conclude(call, &context, json!({ "batch_id": id }), &runs);
    }
    let plan = backout::plan(&context, id)?;
    let (shown, environment) = (serde_json::to_value(&plan)?, plan.environment.clone());
    let (words, proposals) = (in_words(&plan), plan.proposals(&BackoutRequest { cascade, agreed: None }));
    let goes_on = || !dry_run && proposals.is_ok() && is_confirmed(&format!("Back it out in {environment}?"), yes);
    if !call.show_plan(&shown, &words, goes_on)? {
        return proposals.map(|_| Verdict::done_if(dry_run));
    }
    let (interrupted, mut runs) = (catch_interrupts()?, Vec::new());
    for proposal in proposals? {
        runs.extend(
            runs.iter()
                .all(|run: &Run| run.state.is_done())
                .then(|| run_proposed(&context, &proposal, &interrupted))
                .transpose()?,
        );
    }
    for by in Vec::from_iter(runs.iter().filter(|run| run.state.is_done()).map(|run| run.id)) {
        if rerun {
            runs.extend(run_stale(&context, &environment, by, &interrupted)?);
        } else if backout::still_stale(&context, &environment, by)?.iter().any(|stale| stale.idempotent) {
            note(format!("`backroom backout {id} --rerun` runs the stale jobs that are idempotent again."));
        }
    }
    conclude(call, &context, shown, &runs)
}

/// Until one fails, since the next may read what it writes.
fn run_stale(context: &Context, environment: &str, by: BatchId, interrupted: &AtomicBool) -> Result<Vec<Run>> {
    let mut runs: Vec<Run> = Vec::new();
    for Stale { batch_id, .. } in
        backout::still_stale(context, environment, by)?.into_iter().filter(|stale| stale.idempotent)
    {
        if runs.iter().all(|run| run.state.is_done()) && history::summary(context, batch_id)?.fate.is_some() {
            runs.push(run_proposed(context, &again::rerun(context, batch_id)?, interrupted)?);
        }
    }
    Ok(runs)
}

fn conclude(call: &Invocation, context: &Context, mut answer: serde_json::Value, runs: &[Run]) -> Result<Verdict> {
    answer["runs"] = serde_json::to_value(runs)?;
    let line = |run: &Run| format!("Run {}, {}, {}. {}", run.id, run.name, run_text::ending(run.state), run.remark());
    call.answer(&answer, |_| {
        runs.iter()
            .map(line)
            .reduce(|all, next| format!("{all}\n{next}"))
            .unwrap_or("There is no stale job to run again.".to_owned())
    })?;
    let failed = runs.iter().find(|run| !run.state.is_done());
    failed
        .into_iter()
        .for_each(|run| note(format!("error: run {} {}: {}", run.id, run_text::ending(run.state), run.remark())));
    tell_people(context);
    Ok(Verdict::done_if(failed.is_none()))
}

fn in_words(plan: &Plan) -> String {
    let reversal = &plan.reversal;
    let steps = reversal.steps.iter().map(|step| {
        vec![
            step.batch_id.to_string(),
            step.job.clone(),
            step.business_date.to_string(),
            step.table.to_string(),
            step.in_words(),
        ]
    });
    let listed = |title: &str, lines: Vec<String>| {
        if lines.is_empty() { String::new() } else { format!("{title}\n  {}", lines.join("\n  ")) }
    };
    let stale = |run: &Stale| {
        format!(
            "{} ({}) for {}, which is {}idempotent",
            run.name,
            run.batch_id,
            run.business_date,
            if run.idempotent { "" } else { "not " }
        )
    };
    let dates = |dates: &std::collections::BTreeSet<_>| {
        Vec::from_iter(dates.iter().map(chrono::NaiveDate::to_string)).join(", ")
    };
    paragraphs([
        format!("To back out run {}, {} for {} in {}:", plan.batch_id, plan.name, plan.business_date, plan.environment),
        table(&["batch_id", "job", "date", "table", "change"], steps),
        listed("Aggregates that are computed again:", reversal.aggregates.iter().map(ToString::to_string).collect()),
        listed(
            &format!(
                "That includes {} that cannot stay without it, and so needs --cascade:",
                count(reversal.dependents.len() as i64, "later load")
            ),
            reversal.dependents.iter().map(ToString::to_string).collect(),
        ),
        listed(
            "Steps that cannot be undone:",
            plan.cannot_be_undone
                .iter()
                .map(|step| format!("{} ({}): {}", step.name, step.batch_id, step.reason))
                .collect(),
        ),
        listed("Jobs that are marked stale:", plan.stale.iter().map(stale).collect()),
        listed(
            "Arrivals that are withdrawn:",
            plan.marts.iter().map(|(mart, days)| format!("{mart} for {}", dates(days))).collect(),
        ),
        listed("Mind that:", reversal.caveats.clone()),
    ])
}
