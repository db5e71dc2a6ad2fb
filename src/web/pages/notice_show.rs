use askama::Template;

use super::frame::Frame;
use super::shapes::Shaped;
use crate::model::error::Result;
use crate::notify::notices::{self, FiledNotice};
use crate::web::reply::Reply;
use crate::web::request::Request;

#[derive(Template)]
#[template(path = "notice_show.html")]
struct NoticeShow<'a> {
    frame: Frame<'a>,
    filed: FiledNotice,
    facts: Vec<(&'static str, String)>,
}

pub fn show(request: &Request) -> Result<Reply> {
    let filed = notices::show(&request.context, request.id()?)?;
    let frame = Frame::bound(request, &filed.notice.subject, &filed.notice.environment);
    Reply::page(&NoticeShow { frame, facts: filed.notice.facts(request.context.zone()), filed })
}

pub fn acknowledge(request: &Request) -> Result<Reply> {
    Ok(Reply::see_other(format!("/notices/{}", notices::acknowledge(&request.context, request.id()?)?.id)))
}
