use askama::Template;

use super::frame::Frame;
use super::pager::Pager;
use crate::model::error::Result;
use crate::model::secret::url_encoded_path;
use crate::releases::files::{self, File};
use crate::web::lists;
use crate::web::reply::Reply;
use crate::web::request::Request;

#[derive(Template)]
#[template(path = "snapshot_list.html")]
struct SnapshotList<'a> {
    frame: Frame<'a>,
    files: Vec<File>,
    pager: Pager,
}

#[derive(Template)]
#[template(path = "snapshot_file.html")]
struct SnapshotFile<'a> {
    frame: Frame<'a>,
    text: String,
}

pub fn list(request: &Request) -> Result<Reply> {
    let (files, pager) = Pager::read(request, lists::files)?;
    Reply::page(&SnapshotList {
        frame: Frame::new(request, format!("Snapshot {:.12}", request.segment("snapshot")))?,
        files,
        pager,
    })
}

pub fn file(request: &Request) -> Result<Reply> {
    let text = files::text(&request.context, request.segment("snapshot"), request.segment("path"))?;
    Reply::page(&SnapshotFile { frame: Frame::new(request, request.segment("path"))?, text })
}

impl SnapshotList<'_> {
    fn link(&self, file: &File) -> String {
        format!("{}/{}", self.frame.request.path, url_encoded_path(&file.path))
    }
}
