use askama::Template;

use super::frame::Frame;
use super::pager::Pager;
use crate::lineage::catalog::Entry;
use crate::model::error::Result;
use crate::web::lists;
use crate::web::reply::Reply;
use crate::web::request::Request;

#[derive(Template)]
#[template(path = "lineage_list.html")]
struct LineageList<'a> {
    frame: Frame<'a>,
    entries: Vec<Entry>,
    pager: Pager,
}

pub fn show(request: &Request) -> Result<Reply> {
    let (entries, pager) = Pager::read(request, lists::lineage)?;
    Reply::page(&LineageList { frame: Frame::new(request, "Lineage")?, entries, pager })
}
