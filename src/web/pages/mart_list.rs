use askama::Template;

use super::clock::Clock;
use super::frame::Frame;
use super::pager::Pager;
use crate::arrivals::marts::MartSummary;
use crate::model::error::Result;
use crate::web::lists;
use crate::web::reply::Reply;
use crate::web::request::Request;

#[derive(Template)]
#[template(path = "mart_list.html")]
struct MartList<'a> {
    frame: Frame<'a>,
    clock: Clock,
    marts: Vec<MartSummary>,
    pager: Pager,
}

pub fn show(request: &Request) -> Result<Reply> {
    let (marts, pager) = Pager::read(request, lists::marts)?;
    Reply::page(&MartList { frame: Frame::new(request, "Marts")?, clock: Clock::of(request)?, marts, pager })
}
