use askama::Template;

use super::frame::Frame;
use crate::backout::{self, BackoutRequest, Plan};
use crate::model::error::{Error, Result};
use crate::runs::again;
use crate::runs::start::start_proposed;
use crate::web::reply::Reply;
use crate::web::request::Request;

#[derive(Template)]
#[template(path = "run_backout.html")]
struct RunBackout<'a> {
    frame: Frame<'a>,
    plan: Plan,
    problem: Option<&'a Error>,
}

pub fn show(request: &Request) -> Result<Reply> {
    form(request, None)
}

pub fn submit(request: &Request) -> Result<Reply> {
    let (context, id, sent) = (&request.context, request.batch_id()?, request.form());
    let agreed = sent.all("agreed").iter().map(|id| id.parse()).collect::<Result<_>>()?;
    let wanted = BackoutRequest { cascade: sent.filled("cascade").is_some(), agreed: Some(agreed) };
    let start = |proposals: Vec<_>| {
        proposals.iter().map(|proposal| start_proposed(context, proposal, None)).collect::<Result<Vec<_>>>()
    };
    match backout::plan(context, id)?.proposals(&wanted).and_then(start) {
        Ok(leases) => Ok(Reply::see_other(format!("/runs/{}", leases.first().map_or(id, |lease| lease.run)))),
        Err(problem) => form(request, Some(&problem)),
    }
}

pub fn rerun(request: &Request) -> Result<Reply> {
    let lease = start_proposed(&request.context, &again::rerun(&request.context, request.batch_id()?)?, None)?;
    Ok(Reply::see_other(format!("/runs/{}", lease.run)))
}

fn form(request: &Request, problem: Option<&Error>) -> Result<Reply> {
    let plan = backout::plan(&request.context, request.batch_id()?)?;
    let frame = Frame::bound(request, format!("Back out run {}", plan.batch_id), &plan.environment);
    Reply::form(&RunBackout { frame, plan, problem }, problem)
}
