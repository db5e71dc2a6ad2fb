use askama::Template;

use super::frame::Frame;
use super::pager::Pager;
use crate::model::error::{Error, Result};
use crate::model::role::Right;
use crate::repository::holds::Hold;
use crate::retention::holds::{self, HoldRequest};
use crate::web::form::Form;
use crate::web::lists;
use crate::web::reply::Reply;
use crate::web::request::Request;

#[derive(Template)]
#[template(path = "hold_list.html")]
struct HoldList<'a> {
    frame: Frame<'a>,
    holds: Vec<Hold>,
    pager: Pager,
    may_hold: bool,
    sent: &'a Form,
    problem: Option<&'a Error>,
}

pub fn show(request: &Request) -> Result<Reply> {
    form(request, &Form::default(), None)
}

pub fn submit(request: &Request) -> Result<Reply> {
    let (sent, environment) = (request.form(), request.environment()?);
    let wanted = HoldRequest {
        table: sent.get("table").into(),
        condition: sent.filled("where"),
        reason: sent.get("reason").to_owned(),
        connection: None,
    };
    let done = match sent.filled("lift") {
        Some(name) => holds::lift(&request.context, &environment, &name, sent.filled("why").as_deref()).map(drop),
        None => holds::place(&request.context, &environment, sent.get("name").trim(), &wanted).map(drop),
    };
    done.map_or_else(
        |problem| form(request, &sent, Some(&problem)),
        |()| Ok(Reply::see_other(request.address_with(&[]))),
    )
}

fn form(request: &Request, sent: &Form, problem: Option<&Error>) -> Result<Reply> {
    let (frame, (holds, pager)) = (Frame::new(request, "Legal holds")?, Pager::read(request, lists::holds)?);
    Reply::form(&HoldList { may_hold: frame.may(Right::Hold), frame, holds, pager, sent, problem }, problem)
}
