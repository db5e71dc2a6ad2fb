//! Jobs and batches.

use actix_web::http::Method;

use crate::model::error::Result;
use crate::monitor::critical_path::{self, CriticalPath, WhatIf};
use crate::runs::catalog::{self, DefinitionInFull, Shelf};
use crate::web::lists;
use crate::web::request::Request;
use crate::web::route::Route;

pub fn routes() -> Vec<Route> {
    vec![
        Route::api_list("/jobs", "Jobs", lists::jobs).in_an_environment(),
        Route::api(Method::GET, "/jobs/{name}", "A job", job).in_an_environment(),
        Route::api_list("/batches", "Batches", lists::batches).in_an_environment(),
        Route::api(Method::GET, "/batches/{name}", "A batch, with its graph", batch).in_an_environment(),
        Route::api_list("/jobs/{name}/measures", "What a job's runs took and used, newest first", lists::measures)
            .in_an_environment(),
        Route::api(Method::GET, "/batches/{name}/critical-path", "What decides a batch's length", critical_path)
            .in_an_environment()
            .filtered_by::<WhatIf>(),
    ]
}

fn job(request: &Request) -> Result<DefinitionInFull> {
    catalog::show(&request.context, Shelf::Jobs, &request.environment()?, request.segment("name"))
}

fn batch(request: &Request) -> Result<DefinitionInFull> {
    catalog::show(&request.context, Shelf::Batches, &request.environment()?, request.segment("name"))
}

fn critical_path(request: &Request) -> Result<CriticalPath> {
    critical_path::critical_path(&request.context, &request.environment()?, request.segment("name"), &request.filter()?)
}
