use askama::Template;

use super::frame::Frame;
use super::pager::Pager;
use crate::audit::checkpoint;
use crate::audit::entries::AuditEntry;
use crate::audit::verification::{Verification, verify};
use crate::model::error::Result;
use crate::web::lists;
use crate::web::reply::Reply;
use crate::web::request::Request;

#[derive(Template)]
#[template(path = "audit_list.html")]
struct AuditList<'a> {
    frame: Frame<'a>,
    entries: Vec<AuditEntry>,
    pager: Pager,
    /// Only when asked for: it reads the whole log.
    verification: Option<Verification>,
}

pub fn show(request: &Request) -> Result<Reply> {
    let (entries, pager) = Pager::read(request, lists::audit)?;
    let verification = (!request.asked("verify").is_empty()).then(|| verify(&request.context)).transpose()?;
    Reply::page(&AuditList { frame: Frame::new(request, "Audit")?, entries, pager, verification })
}

pub fn checkpoint(request: &Request) -> Result<Reply> {
    let made = checkpoint::create(&request.context, &request.environment()?)?;
    Ok(Reply::bytes("application/json", serde_json::to_vec_pretty(&made)?)
        .named(&format!("checkpoint-{}.json", made.entries)))
}
