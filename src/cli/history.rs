//! `history`.

use std::time::Duration;

use super::arguments::ListOptions;
use super::arguments::history::History;
use super::invocation::{Invocation, Verdict};
use super::run_text;
use super::terminal::print;
use crate::context::Context;
use crate::model::batch_id::BatchId;
use crate::model::error::Result;
use crate::model::listing::{MAX_PAGE_SIZE, Paging};
use crate::runs::history::{self, RunFilter};
use crate::runs::log;

pub fn history(call: &Invocation, command: History) -> Result<Verdict> {
    let (context, environment) = call.open()?;
    match command {
        History::List { name, state, date, options } => {
            let advice = match options.search {
                Some(_) => "A search is for an ID, or part of a name, a state, a business date or who started it.",
                None => "`backroom run NAME` starts one.",
            };
            let filter = RunFilter { name, state, date };
            let runs = call.gather(options, |paging| history::list(&context, &environment, &filter, paging))?;
            call.answer(&runs[..], |runs| match runs {
                [] => format!("No run is found in {environment}. {advice}"),
                _ => run_text::list(runs, context.zone()),
            })
        }
        History::Show { id } => {
            call.answer(&history::show(&context, id)?, |run| run_text::run_in_full(run, context.zone()))
        }
        History::Log { id, .. } if call.0.json => {
            let lines =
                call.gather(ListOptions { search: None, limit: None }, |paging| log::lines(&context, id, paging))?;
            call.answer(&lines, |_| String::new())
        }
        History::Log { id, follow } => print_log(&context, id, follow),
    }
}

fn print_log(context: &Context, id: BatchId, follow: bool) -> Result<Verdict> {
    let mut paging = Paging::first(MAX_PAGE_SIZE);
    loop {
        // Asked first: a run's last lines are stored with its end.
        let more_may_come = follow && !history::summary(context, id)?.state.is_finished();
        let page = log::lines(context, id, &paging)?;
        for line in &page.items {
            print(format!("{}  {}#{}  {}", line.at.local(context.zone()), line.name, line.attempt, line.text))?;
            paging.cursor = Some(line.id);
        }
        match page.next {
            Some(_) => {}
            None if more_may_come => std::thread::sleep(Duration::from_millis(250)),
            None => return Ok(Verdict::Done),
        }
    }
}
