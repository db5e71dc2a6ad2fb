use askama::Template;

use super::frame::Frame;
use super::shapes::Shaped;
use crate::model::error::{Error, Result};
use crate::model::role::Right;
use crate::model::state::RunKind;
use crate::runs::history::{self, Run};
use crate::runs::restart::{RestartRequest, restart};
use crate::web::reply::Reply;
use crate::web::request::Request;

#[derive(Template)]
#[template(path = "run_restart.html")]
struct RunRestart<'a> {
    frame: Frame<'a>,
    run: &'a Run,
    undone: Vec<&'a Run>,
    wanted: &'a RestartRequest,
    problem: Option<&'a Error>,
}

pub fn show(request: &Request) -> Result<Reply> {
    form(request, &RestartRequest::default(), None)
}

pub fn submit(request: &Request) -> Result<Reply> {
    let (id, sent) = (request.batch_id()?, request.form());
    let wanted = RestartRequest {
        mended: sent.filled("mended").is_some(),
        skip: sent.all("skip"),
        reason: sent.filled("reason"),
    };
    match restart(&request.context, id, &wanted, None) {
        Ok(lease) => Ok(Reply::see_other(format!("/runs/{}", lease.map_or(id, |lease| lease.run)))),
        Err(problem) => form(request, &wanted, Some(&problem)),
    }
}

fn form(request: &Request, wanted: &RestartRequest, problem: Option<&Error>) -> Result<Reply> {
    let context = &request.context;
    let run = history::show(context, history::summary(context, request.batch_id()?)?.root)?;
    context.require(Right::Run, Some(&run.environment))?;
    let steps = run.walk().into_iter().map(|(_, step)| step);
    let undone = steps.filter(|step| step.kind != RunKind::Batch && !step.state.is_done()).collect();
    let frame = Frame::bound(request, format!("Restart run {}", run.id), &run.environment);
    Reply::form(&RunRestart { frame, run: &run, undone, wanted, problem }, problem)
}
