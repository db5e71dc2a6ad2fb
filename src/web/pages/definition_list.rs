use askama::Template;

use super::frame::Frame;
use super::pager::Pager;
use super::shapes::Shaped;
use crate::model::error::Result;
use crate::runs::catalog::{Definition, Shelf};
use crate::web::export::Lister;
use crate::web::lists;
use crate::web::reply::Reply;
use crate::web::request::Request;

#[derive(Template)]
#[template(path = "definition_list.html")]
struct DefinitionList<'a> {
    frame: Frame<'a>,
    shelf: Shelf,
    definitions: Vec<Definition>,
    pager: Pager,
}

pub fn jobs(request: &Request) -> Result<Reply> {
    show(request, "Jobs", Shelf::Jobs, lists::jobs)
}

pub fn batches(request: &Request) -> Result<Reply> {
    show(request, "Batches", Shelf::Batches, lists::batches)
}

fn show(request: &Request, title: &str, shelf: Shelf, list: Lister<Definition>) -> Result<Reply> {
    let (definitions, pager) = Pager::read(request, list)?;
    Reply::page(&DefinitionList { frame: Frame::new(request, title)?, shelf, definitions, pager })
}
