//! The service itself: its health, its servers, its disks and its events.

use actix_web::http::{Method, StatusCode};
use serde_json::json;

use crate::model::error::{Error, Result};
use crate::service::metrics;
use crate::service::status::{self, Status};
use crate::web::lists;
use crate::web::reply::Reply;
use crate::web::request::Request;
use crate::web::route::Route;

pub fn routes() -> Vec<Route> {
    vec![
        Route::api_list("/disks", "The free space on the server's disks", lists::disks).in_an_environment(),
        Route::api(
            Method::GET,
            "/status",
            "The snapshot that servers go by, and any problem in the working folder",
            status,
        )
        .in_an_environment(),
        Route::api_list("/servers", "The servers that run, oldest first", lists::servers),
        Route::api_list("/events", "The event outbox, oldest first", lists::events),
    ]
}

/// Anybody may ask, so it gives no cause.
pub fn health(request: &Request) -> Result<Reply> {
    if request.context.station.is_draining() {
        return Ok(Reply::json(&json!({ "status": "draining" }))?.with_status(StatusCode::SERVICE_UNAVAILABLE));
    }
    let answered = request.context.repository.read(|db| db.highest_batch_id());
    answered.map_err(|_| Error::unavailable("the repository does not answer"))?;
    Reply::json(&json!({ "status": "ok" }))
}

fn status(request: &Request) -> Result<Status> {
    status::status(&request.context, &request.environment()?)
}

pub fn metrics(request: &Request) -> Result<Reply> {
    Ok(Reply::bytes("text/plain; version=0.0.4; charset=utf-8", metrics::text(&request.context)?))
}
