use askama::Template;

use super::frame::Frame;
use super::shapes::Shaped;
use crate::model::error::Result;
use crate::service::briefing::{Briefing, MOST_LISTED, briefing};
use crate::web::reply::Reply;
use crate::web::request::Request;

#[derive(Template)]
#[template(path = "today.html")]
struct Today<'a> {
    frame: Frame<'a>,
    briefing: &'a Briefing,
    most: usize,
}

pub fn show(request: &Request) -> Result<Reply> {
    let frame = Frame::new(request, "Today")?;
    Reply::page(&Today { briefing: &*briefing(&request.context, &frame.environment)?, frame, most: MOST_LISTED })
}
