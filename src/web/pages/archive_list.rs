use askama::Template;

use super::frame::Frame;
use super::pager::Pager;
use super::shapes::Shaped;
use crate::model::error::Result;
use crate::retention::archives::RecordedArchive;
use crate::web::lists;
use crate::web::reply::Reply;
use crate::web::request::Request;

#[derive(Template)]
#[template(path = "archive_list.html")]
struct ArchiveList<'a> {
    frame: Frame<'a>,
    archives: Vec<RecordedArchive>,
    pager: Pager,
    is_filtered: bool,
}

pub fn show(request: &Request) -> Result<Reply> {
    let (archives, pager) = Pager::read(request, lists::archives)?;
    let is_filtered = ["q", "table", "from", "to", "batch_id"].iter().any(|key| !request.asked(key).is_empty());
    Reply::page(&ArchiveList { frame: Frame::new(request, "Archives")?, archives, pager, is_filtered })
}
