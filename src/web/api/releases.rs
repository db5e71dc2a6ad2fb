//! Releases and their moves. Their pages use some of these handlers too.

use actix_web::http::{Method, header};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::model::error::{Error, Result};
use crate::model::release::{Notes, OneTimeStep};
use crate::releases::approval::{self, Approval, ApproveRequest};
use crate::releases::candidate::Rehearse;
use crate::releases::create::{self, CreateRequest, Created};
use crate::releases::document::formats::Format;
use crate::releases::document::structure::Document;
use crate::releases::overview::{self, Move, Release};
use crate::releases::promotion::{self, PromoteRequest, PromotionPlan};
use crate::releases::rollback::{self, RollbackPlan, RollbackRequest};
use crate::releases::scorecard::card::Scorecard;
use crate::releases::scorecard::live;
use crate::releases::{export, import, notes, switch};
use crate::repository::moves::MoveRow;
use crate::web::lists;
use crate::web::reply::Reply;
use crate::web::request::Request;
use crate::web::route::Route;

/// The document has its own styles, and nothing else.
const DOCUMENT_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; frame-ancestors 'none'";

#[derive(Deserialize, JsonSchema)]
pub struct RollbackQuery {
    #[serde(default)]
    pub keep_ddl: bool,
}

#[derive(Deserialize, JsonSchema)]
struct DocumentQuery {
    /// For a release that was rolled back: a new draft, not the frozen one.
    #[serde(default)]
    draft: bool,
}

pub fn routes() -> Vec<Route> {
    vec![
        Route::api_list("/releases", "Releases, newest first", lists::releases),
        Route::api(Method::POST, "/releases", "Make a release of the last commit", create).taking::<CreateRequest>(),
        Route::api(Method::POST, "/releases/import", "Take in a release from another installation", import)
            .taking_a_file(),
        Route::api_for_a_file("/releases/{version}/export", "A release as one signed file", export).in_an_environment(),
        Route::api(Method::GET, "/releases/{version}", "A release", release),
        Route::api(Method::PUT, "/releases/{version}/notes", "Replace a release's notes", set_notes).taking::<Notes>(),
        Route::api(Method::GET, "/releases/{version}/document", "A release's document", document)
            .in_an_environment()
            .filtered_by::<DocumentQuery>(),
        Route::api(Method::GET, "/releases/{version}/scorecard", "A release's scorecard", scorecard)
            .in_an_environment(),
        Route::api(
            Method::POST,
            "/releases/{version}/rehearse",
            "Rehearse a release again, and give its plan",
            rehearse,
        )
        .in_an_environment(),
        Route::api(Method::POST, "/releases/{version}/approve", "Approve a release", approve)
            .in_an_environment()
            .taking::<ApproveRequest>(),
        Route::api_queueing("/releases/{version}/promote", "Promote a release", promote)
            .in_an_environment()
            .taking::<PromoteRequest>(),
        Route::api(Method::POST, "/releases/{version}/steps/{id}/tick", "Tick off a one-time step", tick)
            .in_an_environment(),
        Route::api(Method::GET, "/rollback", "What a rollback would do", rollback_plan)
            .in_an_environment()
            .filtered_by::<RollbackQuery>(),
        Route::api_queueing("/rollback", "Return to the release before", roll_back)
            .in_an_environment()
            .taking::<RollbackRequest>(),
        Route::api_list("/environments", "What is live in each environment", lists::environments),
        Route::api_list("/moves", "Promotions and rollbacks, newest first", lists::moves),
        Route::api(Method::GET, "/moves/{id}", "A promotion or a rollback", one_move),
        Route::api(Method::GET, "/marts/{name}/scorecard", "A live mart's scorecard", mart_scorecard)
            .in_an_environment(),
    ]
}

fn create(request: &Request) -> Result<Created> {
    create::create(&request.context, &request.json()?)
}

fn release(request: &Request) -> Result<Release> {
    overview::release(&request.context, &request.version()?)
}

pub fn export(request: &Request) -> Result<Reply> {
    let exported = export::export(&request.context, &request.environment()?, &request.version()?)?;
    Ok(Reply::bytes("application/octet-stream", exported.bytes).named(&exported.file_name))
}

fn import(request: &Request) -> Result<Release> {
    import::import(&request.context, request.body())
}

fn set_notes(request: &Request) -> Result<Notes> {
    let wanted = request.json()?;
    notes::edit(&request.context, &request.version()?, |_| wanted)
}

pub fn document(request: &Request) -> Result<Document> {
    overview::document(
        &request.context,
        &request.environment()?,
        &request.version()?,
        request.filter::<DocumentQuery>()?.draft,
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

fn scorecard(request: &Request) -> Result<Scorecard> {
    overview::scorecard(&request.context, &request.environment()?, &request.version()?, Rehearse::IfNeeded)
}

fn mart_scorecard(request: &Request) -> Result<Scorecard> {
    live::scorecard(&request.context, &request.environment()?, Some(request.segment("name")))
}

pub fn rehearse(request: &Request) -> Result<PromotionPlan> {
    promotion::rehearse(&request.context, &request.environment()?, &request.version()?)
}

fn approve(request: &Request) -> Result<Approval> {
    approval::approve(&request.context, &request.environment()?, &request.version()?, &request.json()?)
}

fn promote(request: &Request) -> Result<Move> {
    promote_with(request, &request.json()?)
}

pub fn promote_with(request: &Request, wanted: &PromoteRequest) -> Result<Move> {
    let plan = promotion::plan(&request.context, &request.environment()?, &request.version()?)?;
    go_on(request, promotion::begin(&request.context, &plan, wanted)?)
}

fn tick(request: &Request) -> Result<Vec<OneTimeStep>> {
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

fn roll_back(request: &Request) -> Result<Move> {
    roll_back_with(request, &request.json()?)
}

pub fn roll_back_with(request: &Request, wanted: &RollbackRequest) -> Result<Move> {
    let plan = rollback::plan(&request.context, &request.environment()?, wanted)?;
    go_on(request, rollback::begin(&request.context, &plan, wanted)?)
}

fn one_move(request: &Request) -> Result<Move> {
    overview::one_move(&request.context, request.id()?)
}

fn go_on(request: &Request, row: MoveRow) -> Result<Move> {
    let id = row.id;
    switch::carry_out_in_the_background(&request.context, row);
    overview::one_move(&request.context, id)
}
