use askama::Template;

use super::frame::Frame;
use super::pager::Pager;
use crate::editing::history::{self, Entry};
use crate::model::error::Result;
use crate::model::listing::{Page, Paging};
use crate::web::reply::Reply;
use crate::web::request::Request;

#[derive(Template)]
#[template(path = "file_history.html")]
struct FileHistory<'a> {
    frame: Frame<'a>,
    path: &'a str,
    entries: Vec<Entry>,
    pager: Pager,
}

pub fn list(request: &Request, paging: &Paging) -> Result<Page<Entry>> {
    paging.slice(history::list(&request.context, request.segment("path"))?)
}

pub fn show(request: &Request) -> Result<Reply> {
    let (path, (entries, pager)) = (request.segment("path"), Pager::read(request, list)?);
    let frame = Frame::bound(request, format!("History of {path}"), request.context.settings.first_environment());
    Reply::page(&FileHistory { frame, path, entries, pager })
}
