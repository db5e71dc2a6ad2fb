use askama::Template;

use super::frame::Frame;
use super::pager::Pager;
use super::shapes::Shaped;
use crate::model::error::Result;
use crate::model::listing::Paging;
use crate::model::state::{RunKind, RunState};
use crate::runs::history::{self, RunFilter, RunSummary};
use crate::schedule::overview::{self, Coming, PastSlot, PreviewRequest, ScheduleState, Scheduled};
use crate::schedule::pausing::{self, PauseRequest};
use crate::web::lists;
use crate::web::reply::Reply;
use crate::web::request::Request;

const ROWS_SHOWN: usize = 5;

#[derive(Template)]
#[template(path = "schedule_show.html")]
struct ScheduleShow<'a> {
    frame: Frame<'a>,
    schedule: Scheduled,
    coming: Vec<Coming>,
    runs: Vec<RunSummary>,
    slots: Vec<PastSlot>,
    pager: Pager,
}

pub fn show(request: &Request) -> Result<Reply> {
    let (context, name) = (&request.context, request.segment("name"));
    let frame = Frame::new(request, format!("Schedule of {name}"))?;
    let schedule = overview::show(context, &frame.environment, name)?;
    let coming = schedule.cron.as_ref().map(|_| {
        overview::preview(context, &frame.environment, name, &PreviewRequest { after: None, count: Some(ROWS_SHOWN) })
    });
    let filter = RunFilter { name: Some(name.to_owned()), ..RunFilter::default() };
    let runs = history::list(context, &frame.environment, &filter, &Paging::first(ROWS_SHOWN as i64))?.items;
    let (slots, pager) = Pager::read(request, lists::slots)?;
    Reply::page(&ScheduleShow { frame, schedule, coming: coming.transpose()?.unwrap_or_default(), runs, slots, pager })
}

pub fn pause(request: &Request) -> Result<Reply> {
    let wanted = PauseRequest { reason: request.form().filled("reason") };
    back(request, &pausing::pause(&request.context, &request.environment()?, request.segment("name"), &wanted)?)
}

pub fn resume(request: &Request) -> Result<Reply> {
    back(request, &pausing::resume(&request.context, &request.environment()?, request.segment("name"))?)
}

fn back(request: &Request, schedule: &Scheduled) -> Result<Reply> {
    Ok(Reply::see_other(Frame::new(request, "")?.schedule(&schedule.name, "")))
}
