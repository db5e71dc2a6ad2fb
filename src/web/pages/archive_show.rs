use askama::Template;

use super::frame::Frame;
use super::shapes::Shaped;
use crate::custody::archives::{self, ArchiveInFull, ArchiveState, RecordedArchive};
use crate::custody::{destruction, fixity};
use crate::model::error::Error;
use crate::model::error::Result;
use crate::model::role::Right;
use crate::repository::archives::CustodyEvent;
use crate::web::reply::Reply;
use crate::web::request::Request;

#[derive(Template)]
#[template(path = "archive_show.html")]
struct ArchiveShow<'a> {
    frame: Frame<'a>,
    archive: RecordedArchive,
    custody: Vec<CustodyEvent>,
    /// Each button's value and label.
    actions: Vec<(&'static str, &'static str)>,
    problem: Option<&'a Error>,
}

pub fn show(request: &Request) -> Result<Reply> {
    form(request, None)
}

pub fn submit(request: &Request) -> Result<Reply> {
    let act = match request.form().get("action") {
        "approve" => destruction::approve,
        "destroy" => destruction::destroy,
        _ => fixity::check,
    };
    act(&request.context, request.id()?)
        .map_or_else(|problem| form(request, Some(&problem)), |_| Ok(Reply::see_other(request.address_with(&[]))))
}

fn form(request: &Request, problem: Option<&Error>) -> Result<Reply> {
    let ArchiveInFull { archive, custody } = archives::show(&request.context, request.id()?)?;
    let frame =
        Frame::bound(request, format!("Archive {} of {}", archive.id, archive.deposit.table), &archive.environment);
    let (can_go, is_approved) = (
        matches!(archive.state, ArchiveState::Expired | ArchiveState::Superseded) && !archive.is_held,
        archive.approved_by.is_some(),
    );
    let offers = [
        (archive.state != ArchiveState::Destroyed && frame.may(Right::OpenArchives), ("check", "Check it now")),
        (can_go && !is_approved && frame.may(Right::ApproveDestruction), ("approve", "Approve its destruction")),
        (can_go && is_approved && frame.may_run(), ("destroy", "Destroy every copy")),
    ];
    let actions = offers.into_iter().filter_map(|(is_offered, action)| is_offered.then_some(action)).collect();
    Reply::form(&ArchiveShow { frame, archive, custody, actions, problem }, problem)
}
