use askama::Template;

use super::frame::Frame;
use super::shapes::Shaped;
use crate::model::error::{Error, Result};
use crate::model::role::Right;
use crate::repository::archives::CustodyEvent;
use crate::retention::archives::{self, ArchiveInFull, ArchiveState, RecordedArchive};
use crate::retention::errands::{self, RestoreRequest};
use crate::retention::{destruction, fixity};
use crate::runs::start::start_proposed;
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
    /// For the form that restores it, if that is offered.
    table: Option<String>,
    problem: Option<&'a Error>,
}

pub fn show(request: &Request) -> Result<Reply> {
    form(request, None)
}

pub fn restore(request: &Request) -> Result<Reply> {
    let wanted = RestoreRequest { table: request.form().get("table").trim().into(), dimension: None, append: false };
    let started = errands::restore_recorded(&request.context, request.id()?, wanted)
        .and_then(|proposal| start_proposed(&request.context, &proposal, None));
    started.map_or_else(
        |problem| form(request, Some(&problem)),
        |lease| Ok(Reply::see_other(format!("/runs/{}", lease.run))),
    )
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
    let usual = || format!("{}_archive_{}", archive.deposit.table, archive.id);
    let table = offers[0].0.then(|| request.form().filled("table").unwrap_or_else(usual));
    Reply::form(&ArchiveShow { frame, archive, custody, actions, table, problem }, problem)
}
