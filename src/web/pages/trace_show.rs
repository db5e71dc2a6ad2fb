use askama::Template;

use super::frame::Frame;
use super::shapes::Shaped;
use crate::model::batch_id::BatchId;
use crate::model::error::{Error, Result};
use crate::model::state::RunKind;
use crate::runs::history::Run;
use crate::trace::{Trace, trace};
use crate::web::reply::Reply;
use crate::web::request::Request;

#[derive(Template)]
#[template(path = "trace_show.html")]
struct TraceShow<'a> {
    frame: Frame<'a>,
    trace: &'a Trace,
    run: &'a Run,
}

/// Where the box in the page's head sends what was typed.
pub fn find(request: &Request) -> Result<Reply> {
    if request.asked("id").is_empty() {
        return Err(Error::invalid(
            "type a batch ID in the box above: every loaded row has one, in its column `batch_id`",
        ));
    }
    Ok(Reply::see_other(format!("/trace/{}", request.asked("id").parse::<BatchId>()?)))
}

pub fn show(request: &Request) -> Result<Reply> {
    let trace = trace(&request.context, request.batch_id()?)?;
    let frame = Frame::bound(request, format!("Batch ID {}", trace.run.id), &trace.run.environment);
    Reply::page(&TraceShow { frame, trace: &trace, run: &trace.run })
}
