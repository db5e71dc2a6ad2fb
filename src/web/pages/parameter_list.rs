use askama::Template;

use super::frame::Frame;
use super::pager::Pager;
use crate::model::error::Result;
use crate::runs::parameters::{self, Parameter};
use crate::secrets::SecretStatus;
use crate::web::lists;
use crate::web::reply::Reply;
use crate::web::request::Request;

#[derive(Template)]
#[template(path = "parameter_list.html")]
struct ParameterList<'a> {
    frame: Frame<'a>,
    parameters: Vec<Parameter>,
    pager: Pager,
    /// The other environments, each with its parameters.
    elsewhere: Vec<(&'a String, Vec<Parameter>)>,
}

#[derive(Template)]
#[template(path = "secret_list.html")]
struct SecretList<'a> {
    frame: Frame<'a>,
    secrets: Vec<SecretStatus>,
    pager: Pager,
}

pub fn show(request: &Request) -> Result<Reply> {
    let frame = Frame::new(request, "Parameters")?;
    let (parameters, pager) = Pager::read(request, lists::parameters)?;
    let others = request.context.settings.environments.iter().filter(|name| **name != frame.environment);
    let elsewhere = others.map(|name| Ok((name, parameters::list(&request.context, name)?))).collect::<Result<_>>()?;
    Reply::page(&ParameterList { frame, parameters, pager, elsewhere })
}

pub fn secrets(request: &Request) -> Result<Reply> {
    let (secrets, pager) = Pager::read(request, lists::secrets)?;
    Reply::page(&SecretList { frame: Frame::new(request, "Secrets")?, secrets, pager })
}
