use askama::Template;

use super::frame::Frame;
use crate::model::error::{Error, Fault, Result};
use crate::releases::rollback::{RollbackPlan, RollbackRequest};
use crate::web::api;
use crate::web::reply::Reply;
use crate::web::request::Request;

#[derive(Template)]
#[template(path = "rollback.html")]
struct Rollback<'a> {
    frame: Frame<'a>,
    /// Or why there is none.
    plan: Result<RollbackPlan>,
    keeps_ddl: bool,
    problem: Option<&'a Error>,
}

pub fn show(request: &Request) -> Result<Reply> {
    form(request, None)
}

pub fn submit(request: &Request) -> Result<Reply> {
    let sent = request.form();
    let wanted = RollbackRequest {
        keep_ddl: keeps_ddl(request),
        reason: sent.filled("reason"),
        from: Some(sent.get("from").to_owned()),
    };
    match api::releases::roll_back_with(request, &wanted) {
        Ok(_) => Ok(Reply::see_other(Frame::new(request, "")?.link("/releases"))),
        Err(problem) => form(request, Some(&problem)),
    }
}

fn keeps_ddl(request: &Request) -> bool {
    request.asked("keep_ddl") == "true"
}

fn form(request: &Request, problem: Option<&Error>) -> Result<Reply> {
    let (frame, plan) =
        (Frame::new(request, format!("Roll back {}", request.environment()?))?, api::releases::rollback_plan(request));
    plan.as_ref().err().filter(|error| error.fault == Fault::Forbidden).map_or(Ok(()), |error| Err(error.clone()))?;
    Reply::form(&Rollback { frame, plan, keeps_ddl: keeps_ddl(request), problem }, problem)
}
