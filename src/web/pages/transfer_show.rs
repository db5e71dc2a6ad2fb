use askama::Template;

use super::frame::Frame;
use super::shapes::Shaped;
use crate::model::error::Result;
use crate::model::file_transfer::{FileTransfer, TransferEnd};
use crate::transfers::history::{self, RecordedTransfer};
use crate::web::reply::Reply;
use crate::web::request::Request;

#[derive(Template)]
#[template(path = "transfer_show.html")]
struct TransferShow<'a> {
    frame: Frame<'a>,
    transfer: &'a RecordedTransfer,
    file: &'a FileTransfer,
    ends: [(&'static str, &'a TransferEnd); 2],
}

pub fn show(request: &Request) -> Result<Reply> {
    let transfer = history::show(&request.context, request.id()?)?;
    let frame = Frame::bound(
        request,
        format!("Transfer {}: {}", transfer.id, transfer.file.to.file_name()),
        &transfer.environment,
    );
    let file = &transfer.file;
    Reply::page(&TransferShow { frame, transfer: &transfer, file, ends: [("From", &file.from), ("To", &file.to)] })
}
