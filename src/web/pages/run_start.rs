use askama::Template;

use super::frame::Frame;
use crate::model::error::{Error, Result};
use crate::model::param::parse_date;
use crate::model::role::Right;
use crate::runs::parameters::{self, Settable};
use crate::runs::start::{StartRequest, start};
use crate::web::form::Form;
use crate::web::reply::Reply;
use crate::web::request::Request;

const PARAM_PREFIX: &str = "param.";

#[derive(Template)]
#[template(path = "run_start.html")]
struct RunStart<'a> {
    frame: Frame<'a>,
    batches: Vec<&'a String>,
    jobs: Vec<&'a String>,
    /// Empty until one has been chosen.
    name: &'a str,
    date: String,
    /// Each with what was typed for it.
    fields: Vec<(Settable, &'a str)>,
    problem: Option<&'a Error>,
}

pub fn show(request: &Request) -> Result<Reply> {
    form(request, &Form(request.query.clone()), None)
}

pub fn submit(request: &Request) -> Result<Reply> {
    let sent = request.form();
    match wanted(request, &sent).and_then(|wanted| start(&request.context, &wanted, None)) {
        Ok(lease) => Ok(Reply::see_other(format!("/runs/{}", lease.run))),
        Err(problem) => form(request, &sent, Some(&problem)),
    }
}

/// A field that is left empty keeps its declared value.
fn wanted(request: &Request, sent: &Form) -> Result<StartRequest> {
    let filled = sent.0.iter().filter(|(_, value)| !value.is_empty());
    Ok(StartRequest {
        from_extract: None,
        reload: sent.filled("reload").is_some(),
        name: sent.get("name").to_owned(),
        environment: Some(request.environment()?),
        business_date: sent.filled("date").as_deref().map(parse_date).transpose()?,
        params: filled
            .filter_map(|(key, value)| Some((key.strip_prefix(PARAM_PREFIX)?.to_owned(), value.clone())))
            .collect(),
    })
}

fn form(request: &Request, sent: &Form, problem: Option<&Error>) -> Result<Reply> {
    let (context, name) = (&request.context, sent.get("name"));
    let frame = Frame::new(request, if name.is_empty() { "Start a run".to_owned() } else { format!("Start {name}") })?;
    context.require(Right::Run, Some(&frame.environment))?;
    let project = context.live(&frame.environment)?;
    let settable = if name.is_empty() { Vec::new() } else { parameters::settable(context, &frame.environment, name)? };
    let with_typed = |field: Settable| {
        let typed = sent.get(&format!("{PARAM_PREFIX}{}", field.name));
        (field, typed)
    };
    let page = RunStart {
        frame,
        batches: project.batches.items.keys().collect(),
        jobs: project.jobs.items.keys().collect(),
        name,
        date: sent.filled("date").unwrap_or(context.today().to_string()),
        fields: settable.into_iter().map(with_typed).collect(),
        problem,
    };
    Reply::form(&page, problem)
}
