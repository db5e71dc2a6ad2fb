use std::collections::BTreeSet;

use askama::Template;
use strum::VariantArray;

use super::frame::Frame;
use super::pager::Pager;
use crate::model::error::{Error, Result};
use crate::model::overrides::{Override, OverrideKind};
use crate::model::role::Right;
use crate::runs::overrides::{self, OverrideRequest};
use crate::web::form::Form;
use crate::web::lists;
use crate::web::reply::Reply;
use crate::web::request::Request;

#[derive(Template)]
#[template(path = "override_list.html")]
struct OverrideList<'a> {
    frame: Frame<'a>,
    overrides: Vec<Override>,
    pager: Pager,
    may_override: bool,
    /// The names that can be overridden here, for each kind that has any.
    choices: Vec<(OverrideKind, BTreeSet<String>)>,
    sent: &'a Form,
    problem: Option<&'a Error>,
}

pub fn show(request: &Request) -> Result<Reply> {
    form(request, &Form::default(), None)
}

pub fn submit(request: &Request) -> Result<Reply> {
    let sent = request.form();
    change(request, &sent).map_or_else(
        |problem| form(request, &sent, Some(&problem)),
        |()| Ok(Reply::see_other(request.address_with(&[]))),
    )
}

/// Both `what` and `unset` are a kind, a space and a name.
fn change(request: &Request, sent: &Form) -> Result<()> {
    let (context, environment, unset) = (&request.context, request.environment()?, sent.filled("unset"));
    let (kind, name) = unset.as_deref().unwrap_or(sent.get("what")).split_once(' ').unwrap_or_default();
    let wanted = OverrideRequest {
        value: sent.get("value").to_owned(),
        reason: sent.filled("reason"),
        expires: sent.filled("expires"),
    };
    match unset {
        Some(_) => overrides::remove(context, &environment, OverrideKind::named(kind)?, name).map(drop),
        None => overrides::set(context, &environment, OverrideKind::named(kind)?, name, &wanted).map(drop),
    }
}

fn form(request: &Request, sent: &Form, problem: Option<&Error>) -> Result<Reply> {
    let frame = Frame::new(request, "Overrides")?;
    let project = request.context.shown(&frame.environment)?;
    let (in_force, pager) = Pager::read(request, lists::overrides)?;
    let kinds = OverrideKind::VARIANTS
        .iter()
        .map(|kind| (*kind, overrides::open_to(&request.context, &project, &frame.environment, *kind)));
    let choices = kinds.filter(|(_, names)| !names.is_empty()).collect();
    let may_override = frame.may(Right::Override);
    Reply::form(&OverrideList { frame, overrides: in_force, pager, may_override, choices, sent, problem }, problem)
}
