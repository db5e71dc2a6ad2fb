use askama::Template;

use super::frame::Frame;
use super::pager::Pager;
use crate::model::error::Result;
use crate::model::listing::Paging;
use crate::releases::scorecard::card::Scorecard;
use crate::releases::scorecard::live;
use crate::web::reply::Reply;
use crate::web::request::Request;

const MARTS_ON_A_PAGE: i64 = 10;

#[derive(Template)]
#[template(path = "scorecard.html")]
struct LiveScorecard<'a> {
    frame: Frame<'a>,
    scorecard: Scorecard,
    pager: Pager,
}

pub fn show(request: &Request) -> Result<Reply> {
    let mart = Some(request.asked("mart")).filter(|name| !name.is_empty());
    let frame = Frame::new(request, format!("RAM scorecard of {}", mart.unwrap_or("the live marts")))?;
    let (project, paging) = (request.context.live(&frame.environment)?, request.filter::<Paging>()?);
    let names = mart.map_or_else(|| project.marts.items.keys().map(String::as_str).collect(), |name| vec![name]);
    let page = Paging { limit: paging.limit.or(Some(MARTS_ON_A_PAGE)), ..paging }.slice(names)?;
    let scorecard = live::of_marts(&request.context, &frame.environment, &page.items)?;
    Reply::page(&LiveScorecard { scorecard, pager: Pager::new(request, &page), frame })
}
