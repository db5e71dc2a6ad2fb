use askama::Template;

use super::frame::Frame;
use crate::editing::conflicts::{self, Choice, Conflicts, Resolution};
use crate::editing::following::{self, State, Status};
use crate::editing::texts::plain;
use crate::model::connection::redacted;
use crate::model::definition::settings::Remote;
use crate::model::error::{Error, Result};
use crate::model::role::Right;
use crate::web::form::Form;
use crate::web::reply::Reply;
use crate::web::request::Request;

#[derive(Template)]
#[template(path = "git_status.html")]
struct GitStatus<'a> {
    frame: Frame<'a>,
    followed: Option<(&'a Remote, Status, Conflicts)>,
    sent: &'a Form,
    problem: Option<&'a Error>,
}

pub fn show(request: &Request) -> Result<Reply> {
    form(request, &Form::default(), None)
}

pub fn submit(request: &Request) -> Result<Reply> {
    let (context, sent) = (&request.context, request.form());
    let choice = |(field, word): &(String, String)| {
        let path = field.strip_prefix("choice.")?;
        let choice = match word.as_str() {
            "here" => Choice::Here,
            "there" => Choice::There,
            _ => Choice::Text(plain(sent.get(&format!("text.{path}")))),
        };
        Some((path.to_owned(), choice))
    };
    let done = match sent.filled("base") {
        Some(base) => {
            conflicts::resolve(context, &Resolution { base, files: sent.0.iter().filter_map(choice).collect() })
        }
        None => following::sync(context, false),
    };
    done.map_or_else(
        |problem| form(request, &sent, Some(&problem)),
        |_| Ok(Reply::see_other(request.address_with(&[]))),
    )
}

fn form(request: &Request, sent: &Form, problem: Option<&Error>) -> Result<Reply> {
    let context = &request.context;
    context.require(Right::Edit, None)?;
    let followed = context
        .settings
        .git
        .as_ref()
        .map(|remote| Result::<_>::Ok((remote, following::status(context)?, conflicts::show(context)?)));
    let frame = Frame::bound(request, "Git", context.settings.first_environment());
    Reply::form(&GitStatus { frame, followed: followed.transpose()?, sent, problem }, problem)
}

impl GitStatus<'_> {
    fn shown(&self, remote: &Remote) -> String {
        redacted(&remote.remote)
    }

    fn typed(&self, field: &str, path: &str) -> Option<String> {
        self.sent.filled(&format!("{field}.{path}"))
    }
}
