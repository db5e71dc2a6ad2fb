use askama::Template;

use super::frame::Frame;
use crate::model::error::Result;
use crate::releases::scorecard::card::Scorecard;
use crate::releases::scorecard::live;
use crate::web::reply::Reply;
use crate::web::request::Request;

#[derive(Template)]
#[template(path = "scorecard.html")]
struct LiveScorecard<'a> {
    frame: Frame<'a>,
    scorecard: Scorecard,
}

pub fn show(request: &Request) -> Result<Reply> {
    let mart = Some(request.asked("mart")).filter(|name| !name.is_empty());
    let frame = Frame::new(request, format!("RAM scorecard of {}", mart.unwrap_or("the live marts")))?;
    Reply::page(&LiveScorecard { scorecard: live::scorecard(&request.context, &frame.environment, mart)?, frame })
}
