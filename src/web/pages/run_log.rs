use askama::Template;

use super::frame::Frame;
use super::pager::Pager;
use crate::model::batch_id::BatchId;
use crate::model::error::Result;
use crate::model::listing::{MAX_PAGE_SIZE, Paging};
use crate::runs::history::{self, RunSummary};
use crate::runs::log::{self, LogLine};
use crate::web::lists;
use crate::web::reply::Reply;
use crate::web::request::Request;

const LINES_ON_A_RUNS_PAGE: i64 = 200;
const LINES_ON_A_PAGE: i64 = 500;

#[derive(Template)]
#[template(path = "run_log.html")]
struct RunLog<'a> {
    frame: Frame<'a>,
    run: &'a RunSummary,
    lines: Tail<'a>,
    pager: Pager,
}

/// Some lines and, while more may come, an element that replaces itself with the next ones.
#[derive(Template)]
#[template(path = "run_log_tail.html")]
pub struct Tail<'a> {
    frame: Frame<'a>,
    id: BatchId,
    pub lines: Vec<LogLine>,
    /// The last line so far.
    pub follows: Option<i64>,
}

impl<'a> Tail<'a> {
    /// `run` must have been read first: a run's last lines are stored with its end.
    pub fn latest(request: &'a Request, run: &RunSummary) -> Result<Self> {
        let lines = log::last_lines(&request.context, run.id, LINES_ON_A_RUNS_PAGE)?;
        Ok(Self::of(request, run, lines, (!run.state.is_finished()).then_some(0)))
    }

    pub fn is_cut_short(&self) -> bool {
        self.lines.len() as i64 == LINES_ON_A_RUNS_PAGE
    }

    fn of(request: &'a Request, run: &RunSummary, lines: Vec<LogLine>, follows: Option<i64>) -> Self {
        let follows = follows.map(|earlier| lines.last().map_or(earlier, |line| line.id));
        Self { frame: Frame::bound(request, "", &run.environment), id: run.id, lines, follows }
    }
}

pub fn show(request: &Request) -> Result<Reply> {
    let run = history::summary(&request.context, request.batch_id()?)?;
    let paging: Paging = request.filter()?;
    let page = lists::log(request, &Paging { limit: paging.limit.or(Some(LINES_ON_A_PAGE)), ..paging })?;
    let frame = Frame::bound(request, format!("Log of run {}", run.id), &run.environment);
    let pager = Pager::new(request, &page);
    Reply::page(&RunLog { frame, run: &run, lines: Tail::of(request, &run, page.items, None), pager })
}

pub fn tail(request: &Request) -> Result<Reply> {
    let run = history::summary(&request.context, request.batch_id()?)?;
    let paging = Paging { limit: Some(MAX_PAGE_SIZE), ..request.filter()? };
    let page = lists::log(request, &paging)?;
    let more_may_come = page.next.is_some() || !run.state.is_finished();
    Reply::page(&Tail::of(request, &run, page.items, more_may_come.then_some(paging.cursor.unwrap_or(0))))
}
