use askama::Template;

use super::frame::Frame;
use super::pager::Pager;
use crate::audit::{self, AuditEntry, Verification};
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
    let verification = (!request.asked("verify").is_empty()).then(|| audit::verify(&request.context)).transpose()?;
    Reply::page(&AuditList { frame: Frame::new(request, "Audit")?, entries, pager, verification })
}
