use askama::Template;

use super::frame::Frame;
use super::shapes::Shaped;
use crate::model::error::Result;
use crate::model::state::RunKind;
use crate::runs::history::Run;
use crate::trace::batch::{Trace, trace};
use crate::web::reply::Reply;
use crate::web::request::Request;

#[derive(Template)]
#[template(path = "trace_show.html")]
struct TraceShow<'a> {
    frame: Frame<'a>,
    trace: &'a Trace,
    run: &'a Run,
}

pub fn show(request: &Request) -> Result<Reply> {
    let trace = trace(&request.context, request.batch_id()?)?;
    let frame = Frame::bound(request, format!("Batch ID {}", trace.run.id), &trace.run.environment);
    Reply::page(&TraceShow { frame, trace: &trace, run: &trace.run })
}
