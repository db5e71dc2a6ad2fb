use askama::Template;

use super::frame::Frame;
use crate::model::error::{Error, Result};
use crate::model::param::{Values, parse_date};
use crate::model::role::Right;
use crate::runs::backfill::{BackfillRequest, backfill};
use crate::web::form::Form;
use crate::web::reply::Reply;
use crate::web::request::Request;

#[derive(Template)]
#[template(path = "backfill.html")]
struct BackfillForm<'a> {
    frame: Frame<'a>,
    names: Vec<&'a String>,
    sent: &'a Form,
    problem: Option<&'a Error>,
}

pub fn show(request: &Request) -> Result<Reply> {
    form(request, &Form(request.query.clone()), None)
}

pub fn submit(request: &Request) -> Result<Reply> {
    let sent = request.form();
    start(request, &sent).or_else(|problem| form(request, &sent, Some(&problem)))
}

fn start(request: &Request, sent: &Form) -> Result<Reply> {
    let (first, last) = (parse_date(sent.get("first"))?, parse_date(sent.get("last"))?);
    let wanted = BackfillRequest {
        name: sent.get("name").to_owned(),
        first,
        last,
        params: Values::new(),
        again: sent.filled("again").is_some(),
    };
    match backfill(&request.context, &request.environment()?, &wanted, None)?.0.run {
        Some(_) => Ok(Reply::see_other(Frame::new(request, "")?.link_by_name("/runs", &wanted.name))),
        None => Err(Error::conflict("every one of these dates is done already")),
    }
}

fn form(request: &Request, sent: &Form, problem: Option<&Error>) -> Result<Reply> {
    let frame = Frame::new(request, "Backfill")?;
    request.context.require(Right::Run, Some(&frame.environment))?;
    let project = request.context.live(&frame.environment)?;
    let names = project.batches.items.keys().chain(project.jobs.items.keys()).collect();
    Reply::form(&BackfillForm { frame, names, sent, problem }, problem)
}
