//! Notices.

use actix_web::http::Method;

use crate::model::error::Result;
use crate::notify::notices::{self, FiledNotice};
use crate::web::lists;
use crate::web::request::Request;
use crate::web::route::Route;

pub fn routes() -> Vec<Route> {
    vec![
        Route::api_list("/notices", "Notices, newest first", lists::notices).in_an_environment(),
        Route::api(Method::GET, "/notices/{id}", "A notice, with its deliveries", notice),
        Route::api(Method::POST, "/notices/{id}/acknowledge", "Stop a notice's escalation", acknowledge),
    ]
}

fn notice(request: &Request) -> Result<FiledNotice> {
    notices::show(&request.context, request.id()?)
}

fn acknowledge(request: &Request) -> Result<FiledNotice> {
    notices::acknowledge(&request.context, request.id()?)
}
