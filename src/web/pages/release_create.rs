use std::sync::Arc;

use askama::Template;

use super::frame::Frame;
use crate::model::error::{Error, Result};
use crate::model::release::Notes;
use crate::model::role::Right;
use crate::releases::create::{self, CreateRequest, Proposal};
use crate::web::form::Form;
use crate::web::reply::Reply;
use crate::web::request::Request;

#[derive(Template)]
#[template(path = "release_create.html")]
struct ReleaseCreate<'a> {
    frame: Frame<'a>,
    /// Or why there can be none.
    proposal: Result<Arc<Proposal>>,
    sent: &'a Form,
    problem: Option<&'a Error>,
}

pub fn show(request: &Request) -> Result<Reply> {
    form(request, &Form::default(), None)
}

pub fn submit(request: &Request) -> Result<Reply> {
    let sent = request.form();
    let wanted =
        CreateRequest { version: sent.get("version").to_owned(), changes: sent.all("changes"), notes: notes_of(&sent) };
    match create::create(&request.context, &wanted) {
        Ok(created) => Ok(Reply::see_other(format!("/releases/{}", created.version))),
        Err(problem) => form(request, &sent, Some(&problem)),
    }
}

/// A blank line parts two comments, and each line is a step.
pub fn notes_of(sent: &Form) -> Notes {
    Notes {
        comments: sent.get("comments").replace("\r\n", "\n").split("\n\n").map(str::to_owned).collect(),
        steps: sent.get("steps").lines().map(str::to_owned).collect(),
    }
}

fn form(request: &Request, sent: &Form, problem: Option<&Error>) -> Result<Reply> {
    request.context.require(Right::Release, None)?;
    Reply::form(
        &ReleaseCreate {
            frame: Frame::new(request, "New release")?,
            proposal: request
                .context
                .lately("the next release".to_owned(), || Ok(create::propose(&request.context).map(Arc::new)))?,
            sent,
            problem,
        },
        problem,
    )
}
