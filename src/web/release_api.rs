//! The API's handlers for releases. Their pages use some of them too.

use actix_web::http::header;
use schemars::JsonSchema;
use serde::Deserialize;

use super::reply::Reply;
use super::request::Request;
use crate::model::error::{Error, Result};
use crate::model::release::{Notes, OneTimeStep};
use crate::releases::approval::{self, Approval};
use crate::releases::candidate::Rehearse;
use crate::releases::create::{self, Created};
use crate::releases::document::formats::Format;
use crate::releases::document::structure::Document;
use crate::releases::overview::{self, Move, Release};
use crate::releases::promotion::{self, PromoteRequest, PromotionPlan};
use crate::releases::rollback::{self, RollbackPlan, RollbackRequest};
use crate::releases::scorecard::card::Scorecard;
use crate::releases::scorecard::live;
use crate::releases::{export, import, notes, switch};
use crate::repository::moves::MoveRow;

/// The document has its own styles, and nothing else.
const DOCUMENT_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; frame-ancestors 'none'";

#[derive(Deserialize, JsonSchema)]
pub struct RollbackQuery {
    #[serde(default)]
    pub keep_ddl: bool,
}

pub fn create(request: &Request) -> Result<Created> {
    create::create(&request.context, &request.json()?)
}

pub fn release(request: &Request) -> Result<Release> {
    overview::release(&request.context, &request.version()?)
}

pub fn export(request: &Request) -> Result<Reply> {
    let exported = export::export(&request.context, &request.environment()?, &request.version()?)?;
    Ok(Reply::bytes("application/octet-stream", exported.bytes).named(&exported.file_name))
}

pub fn import(request: &Request) -> Result<Release> {
    import::import(&request.context, request.body())
}

pub fn set_notes(request: &Request) -> Result<Notes> {
    let wanted = request.json()?;
    notes::edit(&request.context, &request.version()?, |_| wanted)
}

pub fn document(request: &Request) -> Result<Document> {
    overview::document(
        &request.context,
        &request.environment()?,
        &request.version()?,
        !request.asked("draft").is_empty(),
        Rehearse::IfNeeded,
    )
}

pub fn file(request: &Request) -> Result<Reply> {
    let asked = Some(request.asked("format")).filter(|format| !format.is_empty());
    let format = asked
        .map_or(Ok(Format::Html), str::parse)
        .map_err(|_| Error::invalid("a document's `format` is html, md, docx or json"))?;
    let document = Document { url: request.origin(), ..document(request)? };
    let reply = Reply::bytes(format.media_type(), format.write(&document)?);
    let name =
        format!("release-{}-{}", document.version, document.target.replace(|c: char| !c.is_ascii_alphanumeric(), "-"));
    Ok(match format {
        Format::Html => reply.with_header(header::CONTENT_SECURITY_POLICY, DOCUMENT_POLICY),
        _ => reply.with_header(header::CONTENT_DISPOSITION, format!("attachment; filename=\"{name}.{format}\"")),
    })
}

pub fn scorecard(request: &Request) -> Result<Scorecard> {
    overview::scorecard(&request.context, &request.environment()?, &request.version()?, Rehearse::IfNeeded)
}

pub fn mart_scorecard(request: &Request) -> Result<Scorecard> {
    live::scorecard(&request.context, &request.environment()?, Some(request.segment("name")))
}

pub fn rehearse(request: &Request) -> Result<PromotionPlan> {
    promotion::rehearse(&request.context, &request.environment()?, &request.version()?)
}

pub fn approve(request: &Request) -> Result<Approval> {
    approval::approve(&request.context, &request.environment()?, &request.version()?, &request.json()?)
}

pub fn promote(request: &Request) -> Result<Move> {
    promote_with(request, &request.json()?)
}

pub fn promote_with(request: &Request, wanted: &PromoteRequest) -> Result<Move> {
    let plan = promotion::plan(&request.context, &request.environment()?, &request.version()?)?;
    go_on(request, promotion::begin(&request.context, &plan, wanted)?)
}

pub fn tick(request: &Request) -> Result<Vec<OneTimeStep>> {
    notes::tick(&request.context, &request.environment()?, &request.version()?, request.id()?.max(0) as usize)
}

pub fn rollback_plan(request: &Request) -> Result<RollbackPlan> {
    let RollbackQuery { keep_ddl } = request.filter()?;
    rollback::plan(
        &request.context,
        &request.environment()?,
        &RollbackRequest { keep_ddl, ..RollbackRequest::default() },
    )
}

pub fn roll_back(request: &Request) -> Result<Move> {
    roll_back_with(request, &request.json()?)
}

pub fn roll_back_with(request: &Request, wanted: &RollbackRequest) -> Result<Move> {
    let plan = rollback::plan(&request.context, &request.environment()?, wanted)?;
    go_on(request, rollback::begin(&request.context, &plan, wanted)?)
}

pub fn one_move(request: &Request) -> Result<Move> {
    overview::one_move(&request.context, request.id()?)
}

fn go_on(request: &Request, row: MoveRow) -> Result<Move> {
    let id = row.id;
    switch::carry_out_in_the_background(&request.context, row);
    overview::one_move(&request.context, id)
}
