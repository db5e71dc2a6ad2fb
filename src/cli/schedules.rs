//! `schedule`.

use super::arguments::schedules::Schedule;
use super::invocation::{Invocation, Verdict};
use super::terminal::{note, table};
use crate::model::error::Result;
use crate::model::listing::cell;
use crate::schedule::overview::{self, PastSlot, PreviewRequest, ScheduleState};
use crate::schedule::pausing::{self, PauseRequest};
use crate::service::status::status;

pub fn schedule(call: &Invocation, command: Schedule) -> Result<Verdict> {
    let (context, environment) = call.open()?;
    match command {
        Schedule::List(options) => {
            context.standing(&environment)?;
            if context.live_or_valid(&environment).is_err() {
                note("The working folder is invalid, so this is the last good snapshot; `backroom check` says why.");
            }
            let all = call.gather(options, |paging| overview::list(&context, &environment, paging))?;
            if all.iter().any(|one| one.state == ScheduleState::Off) {
                let why = context
                    .live(&environment)
                    .map_or_else(|error| error.message, |_| "its file lacks `scheduled = true`".to_owned());
                note(format!("Nothing starts by itself in {environment}: {why}."));
            } else if !all.is_empty() && !status(&context, &environment)?.has_server {
                note("No server is running, so nothing starts until `backroom serve` does.");
            }
            call.answer_with_table(&all, "No batch has a [schedule] or a [trigger].")
        }
        Schedule::Preview { name, after, count } => call.answer_with_table(
            &overview::preview(&context, &environment, &name, &PreviewRequest { after, count })?,
            "It has no more starts.",
        ),
        Schedule::History { name, options } => {
            let slots = call.gather(options, |paging| overview::past_slots(&context, &environment, &name, paging))?;
            let row = |slot: &PastSlot| {
                let outcome = slot.skipped.map_or_else(
                    || format!("run {}", cell(slot.run)),
                    |reason| format!("skipped, because {}", reason.in_words()),
                );
                vec![slot.at.local(context.zone()), slot.business_date.to_string(), slot.count.to_string(), outcome]
            };
            call.answer(&slots, |slots| match slots.is_empty() {
                true => "No slot has been due yet.".to_owned(),
                false => table(&["due", "business_date", "slots", "outcome"], slots.iter().map(row)),
            })
        }
        Schedule::Pause { name, reason } => {
            let paused = pausing::pause(&context, &environment, &name, &PauseRequest { reason })?;
            call.answer(&paused, |_| format!("`{name}` is paused in {environment}. A run that has started goes on."))
        }
        Schedule::Resume { name } => call.answer(&pausing::resume(&context, &environment, &name)?, |resumed| {
            let next = resumed.next.as_ref().map(|next| format!(" Its next start is at {}.", next.local));
            format!("`{name}` is {} in {environment}.{}", resumed.state, cell(next))
        }),
    }
}
