use askama::Template;
use strum::VariantArray;

use super::frame::Frame;
use super::pager::Pager;
use super::user_show;
use crate::access::grants::{self, Grant};
use crate::access::users::{self, User};
use crate::model::error::{Error, Result};
use crate::model::listing::{Page, Paging};
use crate::model::role::Role;
use crate::web::form::Form;
use crate::web::reply::Reply;
use crate::web::request::Request;

#[derive(Template)]
#[template(path = "user_list.html")]
struct UserList<'a> {
    frame: Frame<'a>,
    users: Vec<User>,
    grants: Vec<Grant>,
    pager: Pager,
    roles: &'a [Role],
    sent: &'a Form,
    problem: Option<&'a Error>,
}

pub fn list(request: &Request, paging: &Paging) -> Result<Page<User>> {
    paging.slice(users::list(&request.context)?)
}

pub fn show(request: &Request) -> Result<Reply> {
    form(request, &Form::default(), None)
}

pub fn submit(request: &Request) -> Result<Reply> {
    let sent = request.form();
    let create = |role| users::create(&request.context, sent.get("name"), role, sent.filled("email").as_deref(), None);
    match Role::named(sent.get("role")).and_then(create) {
        Ok(user) => {
            let link = request.context.settings.takes_passwords().then(|| user_show::invitation(request, &user.name));
            user_show::page(request, &user.name, link.transpose()?, None)
        }
        Err(problem) => form(request, &sent, Some(&problem)),
    }
}

fn form(request: &Request, sent: &Form, problem: Option<&Error>) -> Result<Reply> {
    let ((users, pager), grants) = (Pager::read(request, list)?, grants::list(&request.context)?);
    let frame = Frame::new(request, "Users")?;
    Reply::form(&UserList { frame, users, grants, pager, roles: Role::VARIANTS, sent, problem }, problem)
}
