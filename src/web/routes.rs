//! Every route.

use actix_web::http::Method;

use super::api::{self, InEnvironment};
use super::pages::{
    audit_list, definition_list, definition_show, parameter_list, run_list, run_log, run_restart, run_show, run_start,
    sign_in, trace_show, welcome,
};
use super::reply::Reply;
use super::route::{API_ROOT, Route};
use super::{assets, lists, openapi};
use crate::runs::history::RunFilter;
use crate::runs::parameters::OverrideRequest;
use crate::runs::restart::RestartRequest;
use crate::runs::start::StartRequest;

pub(super) fn all() -> Vec<Route> {
    pages().into_iter().chain(api()).collect()
}

pub fn openapi() -> serde_json::Value {
    openapi::document(
        api().iter().filter_map(|route| Some((&route.method, route.path.as_str(), route.operation.as_ref()?))),
    )
}

fn pages() -> Vec<Route> {
    vec![
        Route::get("/healthz", api::health).open(),
        Route::get("/static/{file:.+}", assets::serve).open(),
        Route::get("/sign-in", sign_in::show).open(),
        Route::post("/sign-in", sign_in::submit).open(),
        Route::get("/enter/{link}", sign_in::by_link).open(),
        Route::get("/welcome/{link}", welcome::show).open(),
        Route::post("/welcome/{link}", welcome::submit).open(),
        Route::post("/sign-out", sign_in::sign_out),
        Route::get("/", |_| Ok(Reply::see_other("/runs"))),
        Route::get("/runs", run_list::show).exporting(lists::runs),
        Route::get("/runs/new", run_start::show),
        Route::post("/runs", run_start::submit),
        Route::get("/runs/{id}", run_show::show).exporting(lists::steps),
        Route::post("/runs/{id}/cancel", run_show::cancel),
        Route::get("/runs/{id}/restart", run_restart::show),
        Route::post("/runs/{id}/restart", run_restart::submit),
        Route::get("/runs/{id}/log", run_log::show).exporting(lists::log),
        Route::get("/runs/{id}/log/tail", run_log::tail),
        Route::get("/jobs", definition_list::jobs).exporting(lists::jobs),
        Route::get("/jobs/{name}", definition_show::job),
        Route::get("/batches", definition_list::batches).exporting(lists::batches),
        Route::get("/batches/{name}", definition_show::batch),
        Route::get("/parameters", parameter_list::show).exporting(lists::parameters),
        Route::post("/parameters", parameter_list::submit),
        Route::get("/secrets", parameter_list::secrets).exporting(lists::secrets),
        Route::get("/trace", trace_show::find),
        Route::get("/trace/{id}", trace_show::show),
        Route::get("/audit", audit_list::show).exporting(lists::audit),
    ]
}

fn api() -> Vec<Route> {
    let (get, post, put, delete) = (|| Method::GET, || Method::POST, || Method::PUT, || Method::DELETE);
    let in_environment = Route::filtered_by::<InEnvironment>;
    vec![
        Route::get(&format!("{API_ROOT}/openapi.json"), |_| Reply::json(&openapi())).open(),
        in_environment(Route::api_list("/runs", "Runs, newest first", lists::runs)).filtered_by::<RunFilter>(),
        in_environment(Route::api(post(), "/runs", "Start a run", api::start_run)).taking::<StartRequest>(),
        Route::api(get(), "/runs/{id}", "A run, with its steps and attempts", api::run),
        Route::api_list("/runs/{id}/steps", "A run and its steps as a flat list, parents first", lists::steps),
        Route::api_list("/runs/{id}/log", "A run's log, oldest first", lists::log),
        Route::api(post(), "/runs/{id}/restart", "Restart a run", api::restart_run).taking::<RestartRequest>(),
        Route::api(post(), "/runs/{id}/cancel", "Cancel a run or a step", api::cancel_run),
        Route::api(get(), "/trace/{id}", "All that is known of a batch ID", api::trace),
        in_environment(Route::api_list("/jobs", "Jobs", lists::jobs)),
        in_environment(Route::api(get(), "/jobs/{name}", "A job", api::job)),
        in_environment(Route::api_list("/batches", "Batches", lists::batches)),
        in_environment(Route::api(get(), "/batches/{name}", "A batch, with its graph", api::batch)),
        in_environment(Route::api_list("/parameters", "Parameters", lists::parameters)),
        in_environment(Route::api(put(), "/parameters/{name}", "Override a parameter", api::set_override))
            .taking::<OverrideRequest>(),
        in_environment(Route::api(delete(), "/parameters/{name}", "Take an override away", api::remove_override)),
        in_environment(Route::api_list("/secrets", "The names of secrets", lists::secrets)),
        Route::api_list("/audit", "The audit log, newest first", lists::audit),
        Route::api(get(), "/audit/verification", "Check the audit log's chain of hashes", api::verify_audit),
        Route::api_list("/events", "The event outbox, oldest first", lists::events),
    ]
}
