//! Transfers and inboxes.

use actix_web::http::Method;

use crate::model::error::{Error, Result};
use crate::transfers::history::{self, RecordedTransfer, TransferFilter};
use crate::transfers::inbox::{self, Terms};
use crate::transfers::upload::{self, Claims, Upload};
use crate::web::lists;
use crate::web::request::Request;
use crate::web::route::Route;

pub fn routes() -> Vec<Route> {
    vec![
        Route::api_list("/transfers", "Transfers, newest first", lists::transfers)
            .in_an_environment()
            .filtered_by::<TransferFilter>(),
        Route::api(Method::GET, "/transfers/{id}", "A transfer", transfer),
        Route::api_list("/inboxes", "Inboxes", lists::inboxes).in_an_environment(),
        Route::api(Method::GET, "/inboxes/{name}", "An inbox's key and limit", terms).in_an_environment().of_an_inbox(),
        upload(Method::PUT, "/inboxes/{name}/{file}"),
        upload(Method::POST, "/inboxes/{name}/{file}"),
        // Only to tell whoever has left the file's name out.
        Route { operation: None, ..upload(Method::PUT, "/inboxes/{name}") },
    ]
}

fn transfer(request: &Request) -> Result<RecordedTransfer> {
    history::show(&request.context, request.id()?)
}

fn terms(request: &Request) -> Result<Terms> {
    inbox::terms(&request.context, &request.environment()?, request.segment("name"))
}

fn receive(request: &Request) -> Result<RecordedTransfer> {
    let is_a_form = request.header("content-type").is_some_and(|kind| kind.to_lowercase().starts_with("multipart/"));
    if is_a_form || request.header("content-encoding").is_some_and(|encoding| encoding != "identity") {
        return Err(Error::invalid("send the file's own bytes as the body, as `curl -T FILE` does"));
    }
    let name = request.segment("file");
    let length = request.header("content-length").and_then(|length| length.parse().ok());
    let upload =
        Upload { name, length, claims: request.filter()?, peer: &request.peer, body: request.incoming.take()? };
    upload::receive(&request.context, &request.environment()?, request.segment("name"), upload)
}

fn upload(method: Method, path: &str) -> Route {
    Route::api(method, path, "Send a file to an inbox", receive)
        .in_an_environment()
        .filtered_by::<Claims>()
        .of_an_inbox()
}
