use askama::Template;

use super::frame::Frame;
use crate::model::batch_id::BatchId;
use crate::model::error::{Error, Fault, Result};
use crate::trace::evidence::Evidence;
use crate::web::api;
use crate::web::reply::Reply;
use crate::web::request::Request;

#[derive(Template)]
#[template(path = "trace_ask.html")]
struct TraceAsk<'a> {
    frame: Frame<'a>,
    evidence: Option<Evidence>,
    problem: Option<&'a Error>,
}

/// The box in the page's head sends a batch ID, or a hash, as `id`.
pub fn show(request: &Request) -> Result<Reply> {
    let is_asked = |keys: &[&str]| keys.iter().any(|key| !request.asked(key).is_empty());
    match request.asked("id").trim() {
        hash if hash.len() == 64 => return Ok(Reply::see_other(request.address_with(&[("id", ""), ("sha256", hash)]))),
        id if !id.is_empty() && !is_asked(&["forward", "evidence"]) => {
            return Ok(Reply::see_other(format!("/trace/{}", id.parse::<BatchId>()?)));
        }
        _ => {}
    }
    let (evidence, problem) =
        match is_asked(&["id", "where", "sha256"]).then(|| api::lineage::evidence(request)).transpose() {
            Err(error) if error.fault == Fault::Internal => return Err(error),
            Err(problem) => (None, Some(problem)),
            Ok(evidence) => (evidence, None),
        };
    let frame = match evidence.as_ref().filter(|_| is_asked(&["id"])) {
        Some(evidence) => Frame::bound(request, "Trace", &evidence.environment),
        None => Frame::new(request, "Trace")?,
    };
    Reply::form(&TraceAsk { frame, evidence, problem: problem.as_ref() }, problem.as_ref())
}
