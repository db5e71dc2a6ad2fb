use askama::Template;

use super::frame::Frame;
use crate::access::sessions;
use crate::access::users::SHORTEST_PASSWORD;
use crate::model::error::{Error, Result};
use crate::web::reply::Reply;
use crate::web::request::Request;

#[derive(Template)]
#[template(path = "password.html")]
struct Password<'a> {
    frame: Frame<'a>,
    shortest: usize,
    problem: Option<&'a Error>,
}

pub fn show(request: &Request) -> Result<Reply> {
    form(request, None)
}

pub fn submit(request: &Request) -> Result<Reply> {
    let sent = request.form();
    let [old, new] = ["old", "new"].map(|field| sent.get(field).into());
    match sessions::change_password(&request.context, [&old, &new], &request.peer) {
        Ok(session) => {
            Ok(Reply::see_other(request.address_with(&[("changed", "yes")])).with_session(request, Some(&session)))
        }
        Err(problem) => form(request, Some(&problem)),
    }
}

fn form(request: &Request, problem: Option<&Error>) -> Result<Reply> {
    Reply::form(
        &Password { frame: Frame::new(request, "Your password")?, shortest: SHORTEST_PASSWORD, problem },
        problem,
    )
}
