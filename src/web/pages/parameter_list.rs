use askama::Template;

use super::frame::Frame;
use super::pager::Pager;
use crate::model::error::{Error, Result};
use crate::model::role::Right;
use crate::runs::parameters::{self, OverrideRequest, Parameter};
use crate::secrets::SecretStatus;
use crate::web::lists;
use crate::web::reply::Reply;
use crate::web::request::{Form, Request};

#[derive(Template)]
#[template(path = "parameter_list.html")]
struct ParameterList<'a> {
    frame: Frame<'a>,
    parameters: Vec<Parameter>,
    pager: Pager,
    /// The other environments, each with its parameters.
    elsewhere: Vec<(&'a String, Vec<Parameter>)>,
    /// The names that this user can override here.
    overridable: Vec<String>,
    sent: &'a Form,
    problem: Option<&'a Error>,
}

#[derive(Template)]
#[template(path = "secret_list.html")]
struct SecretList<'a> {
    frame: Frame<'a>,
    secrets: Vec<SecretStatus>,
    pager: Pager,
}

pub fn show(request: &Request) -> Result<Reply> {
    form(request, &Form(Vec::new()), None)
}

pub fn submit(request: &Request) -> Result<Reply> {
    let (context, environment, sent) = (&request.context, request.environment()?, request.form());
    let wanted = OverrideRequest { value: sent.get("value").to_owned(), reason: sent.filled("reason") };
    let changed = match sent.filled("unset") {
        Some(name) => parameters::remove_override(context, &environment, &name),
        None => parameters::set_override(context, &environment, sent.get("name"), &wanted),
    };
    changed.map_or_else(
        |problem| form(request, &sent, Some(&problem)),
        |()| Ok(Reply::see_other(request.address_with(&[]))),
    )
}

pub fn secrets(request: &Request) -> Result<Reply> {
    let (secrets, pager) = Pager::read(request, lists::secrets)?;
    Reply::page(&SecretList { frame: Frame::new(request, "Secrets")?, secrets, pager })
}

fn form(request: &Request, sent: &Form, problem: Option<&Error>) -> Result<Reply> {
    let frame = Frame::new(request, "Parameters")?;
    let (parameters, pager) = Pager::read(request, lists::parameters)?;
    let mut overridable = Vec::new();
    if frame.may(Right::Override) && !frame.is_protected() {
        overridable.extend(parameters::list(&request.context, &frame.environment)?.into_iter().map(|known| known.name));
        overridable.dedup();
    }
    let others = request.context.settings.environments.iter().filter(|name| **name != frame.environment);
    let elsewhere = others.map(|name| Ok((name, parameters::list(&request.context, name)?))).collect::<Result<_>>()?;
    Reply::form(&ParameterList { frame, parameters, pager, elsewhere, overridable, sent, problem }, problem)
}
