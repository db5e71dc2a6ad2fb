use askama::Template;

use super::frame::Frame;
use crate::access::invitations;
use crate::access::users::SHORTEST_PASSWORD;
use crate::model::error::{Error, Fault, Result};
use crate::web::reply::Reply;
use crate::web::request::Request;

#[derive(Template)]
#[template(path = "welcome.html")]
struct Welcome<'a> {
    frame: Frame<'a>,
    /// None for the first admin, who chooses a name.
    invitee: Option<String>,
    name: &'a str,
    shortest: usize,
    problem: Option<&'a Error>,
}

pub fn show(request: &Request) -> Result<Reply> {
    form(request, "", None)
}

pub fn submit(request: &Request) -> Result<Reply> {
    let sent = request.form();
    match invitations::accept(
        &request.context,
        &request.segment("link").into(),
        sent.get("name"),
        &sent.get("password").into(),
    ) {
        Ok(session) => Ok(Reply::see_other("/").with_session(request, Some(&session))),
        Err(problem) if matches!(problem.fault, Fault::Invalid | Fault::Conflict) => {
            form(request, sent.get("name"), Some(&problem))
        }
        Err(error) => Err(error),
    }
}

fn form(request: &Request, name: &str, problem: Option<&Error>) -> Result<Reply> {
    let invitee = invitations::invitee(&request.context, &request.segment("link").into())?;
    let frame = Frame::plain(request, if invitee.is_some() { "Set your password" } else { "Create the admin" });
    Reply::form(&Welcome { frame, invitee, name, shortest: SHORTEST_PASSWORD, problem }, problem)
}
