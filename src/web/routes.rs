//! Every page's route, and with them those of the API.

use std::collections::BTreeSet;

use super::pages::{
    announcement_list, archive_list, archive_show, arrivals, audit_list, backfill, calendar, critical_path,
    definition_list, definition_show, disk_list, file_edit, file_history, file_list, git_status, hold_list,
    lineage_list, lineage_show, mart_list, mart_show, notice_list, notice_show, override_list, parameter_list,
    password, policy_list, release_create, release_list, release_show, rollback, run_backout, run_list, run_log,
    run_rejects, run_restart, run_show, run_start, schedule_list, schedule_show, scorecard, sign_in, snapshot,
    step_tree, timetable, today, token_list, trace_ask, trace_show, transfer_list, transfer_show, usage, user_list,
    user_show, welcome,
};
use super::reply::Reply;
use super::request::Request;
use super::route::{API_ROOT, Route};
use super::{api, assets, feed, links, lists, openapi};
use crate::model::error::Result;
use crate::usage::reports::tables;

pub(super) fn all() -> Vec<Route> {
    let mut all = [pages(), api::routes()].concat();
    // A plain path is compared at once, where each pattern before it would cost a regular expression.
    all.sort_by_key(|route| route.path.contains('{'));
    all
}

/// Each as its method and its pattern.
pub fn names() -> BTreeSet<String> {
    all().iter().map(|route| format!("{} {}", route.method, route.path)).collect()
}

pub fn openapi() -> serde_json::Value {
    openapi::document(
        all().iter().filter_map(|route| Some((&route.method, route.path.as_str(), route.operation.as_ref()?))),
    )
}

fn served_openapi(request: &Request) -> Result<Reply> {
    let (mut document, base) = (openapi(), request.context.settings.base_path());
    if !base.is_empty() {
        document["servers"] = serde_json::json!([{ "url": base }]);
    }
    Reply::json(&document)
}

fn pages() -> Vec<Route> {
    vec![
        Route::get("/healthz", api::service::health).open().uncounted(),
        Route::get("/static/{file:.+}", assets::serve).open().uncounted(),
        Route::get("/sign-in", sign_in::show).open(),
        Route::post("/sign-in", sign_in::submit).open(),
        Route::get("/enter/{link}", sign_in::by_link).open(),
        Route::get("/welcome/{link}", welcome::show).open(),
        Route::post("/welcome/{link}", welcome::submit).open(),
        Route::post("/sign-out", sign_in::sign_out),
        Route::get("/", |request| Ok(Reply::see_other(links::home(&request.context)))).on_the_board(),
        Route::get("/today", today::show),
        Route::get("/arrivals", arrivals::show).exporting(lists::arrivals).on_the_board(),
        Route::get("/arrivals.ics", feed::serve).on_the_board(),
        Route::get("/timetable", timetable::show).exporting(lists::timetable).on_the_board(),
        Route::post("/timetable/key", timetable::make_key),
        Route::get("/marts", mart_list::show).exporting(lists::marts).on_the_board(),
        Route::get("/marts/{name}", mart_show::show).on_the_board(),
        Route::post("/marts/{name}/subscription", mart_show::submit),
        Route::get("/announcements", announcement_list::show).exporting(lists::announcements),
        Route::post("/announcements", announcement_list::submit),
        Route::post("/announcements/{id}/end", announcement_list::end),
        Route::get("/releases", release_list::show).exporting(lists::moves),
        Route::get("/releases/new", release_create::show),
        Route::post("/releases", release_create::submit),
        Route::post("/releases/import", release_list::import).large(),
        Route::get("/releases/{version}", release_show::show),
        Route::post("/releases/{version}/export", api::releases::export),
        Route::post("/releases/{version}", release_show::submit),
        Route::get("/releases/{version}/document", api::releases::file),
        Route::get("/rollback", rollback::show),
        Route::post("/rollback", rollback::submit),
        Route::get("/scorecard", scorecard::show),
        Route::get("/snapshots/{snapshot}", snapshot::list).exporting(lists::files),
        Route::get("/snapshots/{snapshot}/{path:.+}", snapshot::file),
        Route::get("/disks", disk_list::show).exporting(lists::disks),
        Route::get("/metrics", api::service::metrics),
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
        Route::get("/jobs/{name}", definition_show::job).exporting(lists::measures),
        Route::get("/batches", definition_list::batches).exporting(lists::batches),
        Route::get("/batches/{name}", definition_show::batch).exporting(lists::measures),
        Route::get("/batches/{name}/critical-path", critical_path::show),
        Route::get("/parameters", parameter_list::show).exporting(lists::parameters),
        Route::get("/overrides", override_list::show).exporting(lists::overrides),
        Route::post("/overrides", override_list::submit),
        Route::get("/backfill", backfill::show),
        Route::post("/backfill", backfill::submit),
        Route::get("/schedules", schedule_list::show).exporting(lists::schedules),
        Route::get("/schedules/{name}", schedule_show::show).exporting(lists::slots),
        Route::post("/schedules/{name}/pause", schedule_show::pause),
        Route::post("/schedules/{name}/resume", schedule_show::resume),
        Route::get("/calendar", calendar::show).exporting(lists::calendar),
        Route::get("/notices", notice_list::show).exporting(lists::notices),
        Route::get("/notices/{id}", notice_show::show),
        Route::post("/notices/{id}/acknowledge", notice_show::acknowledge),
        Route::get("/transfers", transfer_list::show).exporting(lists::transfers),
        Route::get("/transfers/{id}", transfer_show::show),
        Route::get("/policies", policy_list::show).exporting(lists::policies),
        Route::get("/policies/matrix", policy_list::matrix).exporting(lists::matrix),
        Route::get("/holds", hold_list::show).exporting(lists::holds),
        Route::post("/holds", hold_list::submit),
        Route::get("/archives", archive_list::show).exporting(lists::archives),
        Route::get("/archives/{id}", archive_show::show),
        Route::post("/archives/{id}", archive_show::submit),
        Route::post("/archives/{id}/restore", archive_show::restore),
        Route::get("/secrets", parameter_list::secrets).exporting(lists::secrets),
        Route::get("/lineage", lineage_list::show).exporting(lists::lineage),
        Route::get("/lineage/{name}", lineage_show::show),
        Route::get("/trace", trace_ask::show).with_a_file(api::lineage::report),
        Route::get("/trace/{id}", trace_show::show),
        Route::get("/audit", audit_list::show).exporting(lists::audit),
        Route::post("/audit/checkpoint", audit_list::checkpoint),
        Route::get("/sign-in/provider", sign_in::go_to_provider).open(),
        Route::get(sign_in::CALLBACK, sign_in::come_back).open(),
        Route::get("/users", user_list::show).exporting(user_list::list),
        Route::post("/users", user_list::submit),
        Route::get("/users/{name}", user_show::show),
        Route::post("/users/{name}", user_show::submit),
        Route::get("/password", password::show),
        Route::post("/password", password::submit),
        Route::get("/tokens", token_list::show).exporting(token_list::list),
        Route::post("/tokens", token_list::submit),
        Route::get("/edit", file_list::show).exporting(file_list::list),
        Route::post("/edit", file_list::submit).large(),
        Route::get("/edit/{path:.+}", file_edit::show),
        Route::post("/edit/{path:.+}", file_edit::submit).large(),
        Route::get("/revisions/{path:.+}", file_history::show).exporting(file_history::list),
        Route::get("/steps", step_tree::show),
        Route::post("/steps", step_tree::submit),
        Route::get("/git", git_status::show),
        Route::post("/git", git_status::submit).large(),
        Route::get("/runs/{id}/backout", run_backout::show),
        Route::post("/runs/{id}/backout", run_backout::submit),
        Route::post("/runs/{id}/rerun", run_backout::rerun),
        Route::get("/runs/{id}/rejects", run_rejects::show).with_a_file(run_rejects::download),
        Route::post("/runs/{id}/rejects", run_rejects::correct),
        Route::post("/runs/{id}/resubmit", run_rejects::resubmit),
        Route::get("/usage", usage::show::<tables::TableUsage>).exporting(usage::list::<tables::TableUsage>),
        Route::post("/usage", usage::collect_now),
        Route::get(&format!("{API_ROOT}/openapi.json"), served_openapi).open(),
    ]
}
