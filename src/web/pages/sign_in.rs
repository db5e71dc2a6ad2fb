use askama::Template;

use super::frame::Frame;
use crate::access::sessions;
use crate::model::error::{Error, Fault, Result};
use crate::web::links;
use crate::web::reply::Reply;
use crate::web::request::Request;

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignIn<'a> {
    frame: Frame<'a>,
    name: &'a str,
    problem: Option<&'a Error>,
}

pub fn show(request: &Request) -> Result<Reply> {
    form(request, "", None)
}

pub fn submit(request: &Request) -> Result<Reply> {
    let sent = request.form();
    match sessions::sign_in(&request.context, sent.get("name"), &sent.get("password").into(), &request.peer) {
        Ok(session) => Ok(Reply::see_other(links::local(request.asked("next"))).with_session(request, Some(&session))),
        Err(problem) if problem.fault == Fault::Unauthenticated => form(request, sent.get("name"), Some(&problem)),
        Err(error) => Err(error),
    }
}

pub fn by_link(request: &Request) -> Result<Reply> {
    let session = sessions::sign_in_by_link(&request.context, &request.segment("link").into())?;
    Ok(Reply::see_other("/arrivals").with_session(request, Some(&session)))
}

pub fn sign_out(request: &Request) -> Result<Reply> {
    request.session.iter().try_for_each(|session| sessions::sign_out(&request.context, session))?;
    Ok(Reply::see_other("/sign-in").with_session(request, None))
}

fn form(request: &Request, name: &str, problem: Option<&Error>) -> Result<Reply> {
    Reply::form(&SignIn { frame: Frame::plain(request, "Sign in"), name, problem }, problem)
}
