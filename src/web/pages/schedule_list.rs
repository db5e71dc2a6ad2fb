use askama::Template;

use super::frame::Frame;
use super::pager::Pager;
use super::shapes::Shaped;
use crate::model::error::Result;
use crate::schedule::overview::{Scheduled, is_in_force};
use crate::web::lists;
use crate::web::reply::Reply;
use crate::web::request::Request;

#[derive(Template)]
#[template(path = "schedule_list.html")]
struct ScheduleList<'a> {
    frame: Frame<'a>,
    schedules: Vec<Scheduled>,
    pager: Pager,
    is_in_force: bool,
}

pub fn show(request: &Request) -> Result<Reply> {
    let (frame, (schedules, pager)) = (Frame::new(request, "Schedules")?, Pager::read(request, lists::schedules)?);
    let is_in_force = is_in_force(&request.context, &*request.context.shown(&frame.environment)?, &frame.environment);
    Reply::page(&ScheduleList { frame, schedules, pager, is_in_force })
}
