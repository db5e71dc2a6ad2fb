use askama::Template;

use super::frame::Frame;
use super::pager::Pager;
use super::shapes::Shaped;
use crate::model::error::Result;
use crate::transfers::history::RecordedTransfer;
use crate::transfers::inbox::{self, InboxSummary};
use crate::web::lists;
use crate::web::reply::Reply;
use crate::web::request::Request;

#[derive(Template)]
#[template(path = "transfer_list.html")]
struct TransferList<'a> {
    frame: Frame<'a>,
    transfers: Vec<RecordedTransfer>,
    pager: Pager,
    is_live: bool,
    inboxes: Vec<InboxSummary>,
}

pub fn show(request: &Request) -> Result<Reply> {
    let (frame, (transfers, pager)) = (Frame::new(request, "Transfers")?, Pager::read(request, lists::transfers)?);
    let (is_live, inboxes) =
        (transfers.iter().any(RecordedTransfer::is_running), inbox::list(&request.context, &frame.environment)?);
    Reply::page(&TransferList { frame, transfers, pager, is_live, inboxes })
}
