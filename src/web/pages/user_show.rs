use askama::Template;
use strum::VariantArray;

use super::frame::Frame;
use crate::access::grants::{self, Grant, GrantRequest};
use crate::access::invitations;
use crate::access::users::{self, User};
use crate::model::error::{Error, Result};
use crate::model::role::{Right, Role};
use crate::web::form::Form;
use crate::web::links;
use crate::web::reply::Reply;
use crate::web::request::Request;

#[derive(Template)]
#[template(path = "user_show.html")]
struct UserShow<'a> {
    frame: Frame<'a>,
    user: User,
    grants: Vec<Grant>,
    roles: &'a [Role],
    /// One that has just been made.
    invitation: Option<String>,
    sent: Form,
    problem: Option<&'a Error>,
}

pub fn invitation(request: &Request, name: &str) -> Result<String> {
    Ok(format!("{}{}", request.origin(), links::invitation(&invitations::invite(&request.context, name)?)))
}

pub fn show(request: &Request) -> Result<Reply> {
    page(request, request.segment("name"), None, None)
}

pub fn submit(request: &Request) -> Result<Reply> {
    let (context, name, sent) = (&request.context, request.segment("name"), request.form());
    context.require(Right::Administer, None)?;
    let grant = |role| {
        let [environment, expires, reason] = ["environment", "expires", "reason"].map(|field| sent.filled(field));
        grants::create(context, &GrantRequest { user: name.to_owned(), role, environment, expires, reason })
    };
    let emails = || Vec::from_iter(sent.get("git_emails").replace(',', " ").split_whitespace().map(str::to_owned));
    let done = match sent.get("action") {
        "invite" => match invitation(request, name) {
            Ok(link) => return page(request, name, Some(link), None),
            Err(problem) => Err(problem),
        },
        "role" => Role::named(sent.get("role")).and_then(|role| users::set_role(context, name, role)).map(drop),
        "grant" => Role::named(sent.get("granted")).and_then(grant).map(drop),
        "git_emails" => users::set_git_emails(context, name, &emails()).map(drop),
        "link" => users::link(context, name, sent.get("subject")).map(drop),
        "disable" => users::disable(context, name).map(drop),
        "enable" => users::enable(context, name).map(drop),
        _ => grants::revoke(context, sent.get("revoke").parse().unwrap_or(0)).map(drop),
    };
    done.map_or_else(
        |problem| page(request, name, None, Some(&problem)),
        |()| Ok(Reply::see_other(request.address_with(&[]))),
    )
}

pub fn page(request: &Request, name: &str, invitation: Option<String>, problem: Option<&Error>) -> Result<Reply> {
    let (user, mut grants) = (users::show(&request.context, name)?, grants::list(&request.context)?);
    grants.retain(|grant| grant.user == user.name);
    let (frame, sent) = (Frame::new(request, &user.name)?, request.form());
    Reply::form(&UserShow { frame, user, grants, roles: Role::VARIANTS, invitation, sent, problem }, problem)
}
