use askama::Template;

use super::frame::Frame;
use super::pager::Pager;
use super::shapes::Shaped;
use crate::model::error::Result;
use crate::notify::notices::FiledNotice;
use crate::web::lists;
use crate::web::reply::Reply;
use crate::web::request::Request;

#[derive(Template)]
#[template(path = "notice_list.html")]
struct NoticeList<'a> {
    frame: Frame<'a>,
    notices: Vec<FiledNotice>,
    pager: Pager,
}

pub fn show(request: &Request) -> Result<Reply> {
    let (notices, pager) = Pager::read(request, lists::notices)?;
    Reply::page(&NoticeList { frame: Frame::new(request, "Notices")?, notices, pager })
}
