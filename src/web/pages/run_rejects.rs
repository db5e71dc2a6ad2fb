use askama::Template;

use super::frame::Frame;
use super::pager::Pager;
use crate::model::error::{Error, Result};
use crate::model::listing::Paging;
use crate::runs::again;
use crate::runs::corrections::{self, CorrectionRequest};
use crate::runs::history::{self, RunSummary};
use crate::runs::rejects::{self, Reject};
use crate::runs::start::start_proposed;
use crate::web::reply::Reply;
use crate::web::request::Request;

const VALUE_PREFIX: &str = "value.";

#[derive(Template)]
#[template(path = "run_rejects.html")]
struct RunRejects<'a> {
    frame: Frame<'a>,
    run: RunSummary,
    rejects: Vec<Reject>,
    pager: Pager,
    problem: Option<&'a Error>,
}

pub fn show(request: &Request) -> Result<Reply> {
    page(request, None)
}

pub fn download(request: &Request) -> Result<Reply> {
    let id = request.batch_id()?;
    crate::web::export::is_wanted(request)?;
    let paging: Paging = request.filter()?;
    let found: Vec<Reject> =
        rejects::list(&request.context, id)?.into_iter().filter(|reject| paging.finds(reject)).collect();
    Ok(Reply::bytes("text/csv; charset=utf-8", rejects::as_csv(&found)?).named(&format!("rejects-{id}.csv")))
}

pub fn correct(request: &Request) -> Result<Reply> {
    let sent = request.form();
    // A field has no line breaks, and cannot tell NULL from empty text, so only what was typed over counts.
    let typed = sent.0.iter().filter_map(|(key, value)| Some((key.strip_prefix(VALUE_PREFIX)?, value)));
    let changed = typed.filter(|(name, value)| sent.get(&format!("was.{name}")).replace(['\r', '\n'], "") != **value);
    let values =
        changed.map(|(name, value)| (name.to_owned(), Some(value.clone()).filter(|value| !value.is_empty()))).collect();
    let line = sent.get("line").parse().map_err(|_| Error::invalid("a line is a number"))?;
    let wanted = CorrectionRequest {
        line,
        file: sent.filled("file"),
        values: sent.filled("withdraw").is_none().then_some(values),
    };
    match corrections::correct(&request.context, request.batch_id()?, &[wanted]) {
        Ok(_) => Ok(Reply::see_other(request.address_with(&[]))),
        Err(problem) => page(request, Some(&problem)).or(Err(problem)),
    }
}

pub fn resubmit(request: &Request) -> Result<Reply> {
    let lease = start_proposed(&request.context, &again::resubmission(&request.context, request.batch_id()?)?, None)?;
    Ok(Reply::see_other(format!("/runs/{}", lease.run)))
}

fn page(request: &Request, problem: Option<&Error>) -> Result<Reply> {
    let run = history::summary(&request.context, request.batch_id()?)?;
    let page = request.filter::<Paging>()?.slice(rejects::list(&request.context, run.id)?)?;
    let frame = Frame::bound(request, format!("Rejects of run {}", run.id), &run.environment);
    Reply::form(&RunRejects { frame, run, pager: Pager::new(request, &page), rejects: page.items, problem }, problem)
}
