//! The routes that edit the working folder, show its history, and keep it in step with git.

use std::collections::BTreeMap;

use actix_web::http::Method;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::dispatch::dry_run::Glimpse;
use crate::editing::conflicts::{self, Resolution};
use crate::editing::samples::{self, Draft, Hints};
use crate::editing::saving::{self, Edit, Saved};
use crate::editing::steps::{self, StepMoveRequest};
use crate::editing::{following, keys, preview, texts};
use crate::model::error::{Error, Result};
use crate::web::pages::{file_history, file_list};
use crate::web::request::Request;
use crate::web::route::Route;

const FILE: &str = "/definitions/{path:.+}";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct TextRequest {
    /// The `version` that was read. Leave it out for a new file.
    base: Option<String>,
    text: String,
    /// For the commit.
    message: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct KeysRequest {
    /// The `version` that was read.
    base: String,
    /// By keys such as `schedule.cron` or `steps.0.after`. Null removes one.
    set: BTreeMap<String, serde_json::Value>,
    message: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Deletion {
    /// The `version` that was read.
    base: String,
    message: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct PreviewOfALoad {
    /// By default the file's own.
    text: Option<String>,
}

pub fn routes() -> Vec<Route> {
    vec![
        Route::api_list("/definitions", "The files that can be edited", file_list::list),
        Route::api(Method::GET, FILE, "A file's text and version", |request| {
            texts::open_existing(&request.context, request.segment("path"))
        }),
        Route::api(Method::PUT, FILE, "Create a file or replace its text, and commit it", put)
            .taking::<TextRequest>()
            .large(),
        Route::api(Method::PATCH, FILE, "Set some of a file's keys, and commit it", patch).taking::<KeysRequest>(),
        Route::api(Method::DELETE, FILE, "Delete a file, and commit that", delete).filtered_by::<Deletion>(),
        Route::api_list(
            "/revisions/{path:.+}",
            "A file's commits with their differences, newest first",
            file_history::list,
        ),
        Route::api(Method::POST, "/previews/{path:.+}", "Try a load on its first rows, and save nothing", try_out)
            .taking::<PreviewOfALoad>(),
        Route::api(Method::POST, "/samples/{name}/{file}", "Draft a load from a sample", draft)
            .filtered_by::<Hints>()
            .taking_a_file(),
        Route::api(Method::POST, "/batches/{name}/steps/{step}/move", "Move a step, and commit that", |request| {
            steps::move_step(&request.context, request.segment("name"), request.segment("step"), &request.json()?)
        })
        .taking::<StepMoveRequest>(),
        Route::api(Method::GET, "/git", "How the last exchange with the git remote went", |request| {
            request
                .context
                .require(crate::model::role::Right::Edit, None)
                .and_then(|()| following::status(&request.context))
        }),
        Route::api(Method::POST, "/git/sync", "Fetch, merge and push now", |request| {
            following::sync(&request.context, false)
        }),
        Route::api(Method::GET, "/git/conflicts", "Where the working folder and its branch clash", |request| {
            conflicts::show(&request.context)
        }),
        Route::api(Method::POST, "/git/conflicts", "Resolve them all, and merge", |request| {
            conflicts::resolve(&request.context, &request.json()?)
        })
        .taking::<Resolution>()
        .large(),
    ]
}

fn save(request: &Request, base: Option<String>, text: Option<String>, message: Option<String>) -> Result<Saved> {
    let first = request.context.settings.first_environment();
    if !["", first].contains(&request.asked("env")) {
        return Err(Error::conflict(format!("only `{first}` can be edited; later environments take releases")));
    }
    saving::save(&request.context, &[Edit { path: request.segment("path").to_owned(), base, text }], message.as_deref())
}

fn put(request: &Request) -> Result<Saved> {
    let TextRequest { base, text, message } = request.json()?;
    save(request, base, Some(text), message)
}

fn patch(request: &Request) -> Result<Saved> {
    let (opened, KeysRequest { base, set, message }) =
        (texts::open_existing(&request.context, request.segment("path"))?, request.json()?);
    if !opened.kind.is_toml() {
        return Err(Error::invalid(format!("a {} has no keys; put its whole text", opened.kind)));
    }
    save(request, Some(base), Some(keys::patched(&opened.text, &set)?), message)
}

fn delete(request: &Request) -> Result<Saved> {
    texts::open_existing(&request.context, request.segment("path"))?;
    let Deletion { base, message } = request.filter()?;
    save(request, Some(base), None, message)
}

fn try_out(request: &Request) -> Result<Glimpse> {
    let (context, path, PreviewOfALoad { text }) = (&request.context, request.segment("path"), request.json()?);
    preview::preview(
        context,
        path,
        &text.map_or_else(|| texts::open_existing(context, path).map(|opened| opened.text), Ok)?,
    )
}

fn draft(request: &Request) -> Result<Draft> {
    samples::draft(
        &request.context,
        request.segment("name"),
        (request.segment("file"), request.body()),
        request.filter()?,
    )
}
