//! Schedules and triggers.

use actix_web::http::Method;

use crate::model::error::Result;
use crate::schedule::calendar::CalendarRequest;
use crate::schedule::overview::{self, Coming, PreviewRequest, Scheduled};
use crate::schedule::pausing::{self, PauseRequest};
use crate::web::lists;
use crate::web::request::Request;
use crate::web::route::Route;

pub fn routes() -> Vec<Route> {
    vec![
        Route::api_list("/schedules", "The batches that start by themselves", lists::schedules).in_an_environment(),
        Route::api(Method::GET, "/schedules/{name}", "A batch's schedule and trigger", schedule).in_an_environment(),
        Route::api(Method::GET, "/schedules/{name}/preview", "A schedule's coming starts", preview)
            .in_an_environment()
            .filtered_by::<PreviewRequest>(),
        Route::api_list("/schedules/{name}/slots", "A schedule's past slots, newest first", lists::slots)
            .in_an_environment(),
        Route::api(Method::POST, "/schedules/{name}/pause", "Pause a schedule and trigger", pause)
            .in_an_environment()
            .taking::<PauseRequest>(),
        Route::api(Method::POST, "/schedules/{name}/resume", "Resume a schedule and trigger", resume)
            .in_an_environment(),
        Route::api_list("/calendar", "Past and coming runs by business date", lists::calendar)
            .in_an_environment()
            .filtered_by::<CalendarRequest>(),
    ]
}

fn schedule(request: &Request) -> Result<Scheduled> {
    overview::show(&request.context, &request.environment()?, request.segment("name"))
}

fn preview(request: &Request) -> Result<Vec<Coming>> {
    overview::preview(&request.context, &request.environment()?, request.segment("name"), &request.filter()?)
}

fn pause(request: &Request) -> Result<Scheduled> {
    pausing::pause(&request.context, &request.environment()?, request.segment("name"), &request.json()?)
}

fn resume(request: &Request) -> Result<Scheduled> {
    pausing::resume(&request.context, &request.environment()?, request.segment("name"))
}
