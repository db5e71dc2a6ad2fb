use askama::Template;

use super::frame::Frame;
use super::pager::Pager;
use crate::model::error::Result;
use crate::monitor::disks::Disk;
use crate::web::lists;
use crate::web::reply::Reply;
use crate::web::request::Request;

#[derive(Template)]
#[template(path = "disk_list.html")]
struct DiskList<'a> {
    frame: Frame<'a>,
    disks: Vec<Disk>,
    pager: Pager,
}

pub fn show(request: &Request) -> Result<Reply> {
    let (disks, pager) = Pager::read(request, lists::disks)?;
    Reply::page(&DiskList { frame: Frame::new(request, "Disks")?, disks, pager })
}
