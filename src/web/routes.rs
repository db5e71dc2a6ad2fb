//! Every route.

use std::collections::BTreeSet;

use actix_web::http::Method;

use super::api::{self, InEnvironment};
use super::lineage_api::{self, AsAFile};
use super::pages::{
    announcement_list, arrivals, audit_list, backfill, calendar, critical_path, definition_list, definition_show,
    disk_list, mart_list, mart_show, notice_list, notice_show, override_list, parameter_list, release_create,
    release_list, release_show, rollback, run_list, run_log, run_restart, run_show, run_start, schedule_list,
    schedule_show, scorecard, sign_in, snapshot, timetable, trace_show, transfer_list, transfer_show, welcome,
};
use super::pages::{archive_list, archive_show, hold_list, policy_list};
use super::pages::{lineage_list, lineage_show, trace_ask};
use super::release_api::RollbackQuery;
use super::reply::Reply;
use super::request::Request;
use super::route::{API_ROOT, Route};
use super::{account_routes, custody_api, editing_routes, mending_routes, usage_routes};
use super::{assets, feed, lists, openapi, release_api, transfer_api};
use crate::arrivals::announcements::AnnouncementRequest;
use crate::arrivals::board::BoardRequest;
use crate::arrivals::subscriptions::SubscriptionRequest;
use crate::arrivals::timetable::WeekRequest;
use crate::audit::checkpoint::Checkpoint;
use crate::audit::entries::AuditFilter;
use crate::custody::holds::HoldRequest;
use crate::lineage::catalog::KindFilter;
use crate::lineage::walk::Question;
use crate::model::error::Result;
use crate::model::listing::Paging;
use crate::model::release::Notes;
use crate::monitor::critical_path::WhatIf;
use crate::releases::approval::ApproveRequest;
use crate::releases::create::CreateRequest;
use crate::releases::promotion::PromoteRequest;
use crate::releases::rollback::RollbackRequest;
use crate::repository::archives::ArchiveFilter;
use crate::runs::backfill::BackfillRequest;
use crate::runs::history::RunFilter;
use crate::runs::overrides::OverrideRequest;
use crate::runs::restart::RestartRequest;
use crate::runs::start::StartRequest;
use crate::schedule::calendar::CalendarRequest;
use crate::schedule::overview::PreviewRequest;
use crate::schedule::pausing::PauseRequest;
use crate::trace::evidence::Inquiry;
use crate::transfers::history::TransferFilter;
use crate::transfers::upload::Claims;

pub(super) fn all() -> Vec<Route> {
    let parts =
        [pages(), api(), usage_routes::all(), mending_routes::all(), editing_routes::all(), account_routes::all()];
    let mut all: Vec<Route> = parts.into_iter().flatten().collect();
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
        Route::get("/healthz", api::health).open().uncounted(),
        Route::get("/static/{file:.+}", assets::serve).open().uncounted(),
        Route::get("/sign-in", sign_in::show).open(),
        Route::post("/sign-in", sign_in::submit).open(),
        Route::get("/enter/{link}", sign_in::by_link).open(),
        Route::get("/welcome/{link}", welcome::show).open(),
        Route::post("/welcome/{link}", welcome::submit).open(),
        Route::post("/sign-out", sign_in::sign_out),
        Route::get("/", arrivals::front_door).on_the_board(),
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
        Route::post("/releases/{version}/export", release_api::export),
        Route::post("/releases/{version}", release_show::submit),
        Route::get("/releases/{version}/document", release_api::file),
        Route::get("/rollback", rollback::show),
        Route::post("/rollback", rollback::submit),
        Route::get("/scorecard", scorecard::show),
        Route::get("/snapshots/{snapshot}", snapshot::list).exporting(lists::files),
        Route::get("/snapshots/{snapshot}/{path:.+}", snapshot::file),
        Route::get("/disks", disk_list::show).exporting(lists::disks),
        Route::get("/metrics", api::metrics),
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
        Route::get("/secrets", parameter_list::secrets).exporting(lists::secrets),
        Route::get("/lineage", lineage_list::show).exporting(lists::lineage),
        Route::get("/lineage/{name}", lineage_show::show),
        Route::get("/trace", trace_ask::show).with_a_file(lineage_api::report),
        Route::get("/trace/{id}", trace_show::show),
        Route::get("/audit", audit_list::show).exporting(lists::audit),
        Route::post("/audit/checkpoint", audit_list::checkpoint),
    ]
}

fn api() -> Vec<Route> {
    let (get, post, put, delete) = (|| Method::GET, || Method::POST, || Method::PUT, || Method::DELETE);
    let in_environment = Route::filtered_by::<InEnvironment>;
    let upload = |method, path| {
        in_environment(Route::api(method, path, "Send a file to an inbox", transfer_api::receive))
            .filtered_by::<Claims>()
            .of_an_inbox()
    };
    vec![
        Route::get(&format!("{API_ROOT}/openapi.json"), served_openapi).open(),
        in_environment(Route::api_list("/runs", "Runs, newest first", lists::runs)).filtered_by::<RunFilter>(),
        in_environment(Route::api_queueing("/runs", "Start a run", api::start_run)).taking::<StartRequest>(),
        Route::api(get(), "/runs/{id}", "A run, with its steps and attempts", api::run),
        Route::api_list("/runs/{id}/steps", "A run and its steps as a flat list, parents first", lists::steps),
        Route::api_list("/runs/{id}/log", "A run's log, oldest first", lists::log),
        Route::api_queueing("/runs/{id}/restart", "Restart a run", api::restart_run).taking::<RestartRequest>(),
        Route::api_queueing("/runs/{id}/cancel", "Cancel a run or a step", api::cancel_run),
        Route::api(get(), "/trace/{id}", "All that is known of a batch ID", api::trace),
        in_environment(Route::api(
            get(),
            "/trace",
            "The evidence for a batch ID, some rows or a file",
            lineage_api::evidence,
        ))
        .filtered_by::<Inquiry>()
        .filtered_by::<AsAFile>()
        .with_a_file(lineage_api::report),
        in_environment(Route::api(
            post(),
            "/lineage",
            "Report an OpenLineage event, or a list of them",
            lineage_api::receive,
        ))
        .taking::<serde_json::Value>()
        .streamed()
        .uncounted(),
        in_environment(Route::api_list(
            "/lineage",
            "Jobs and datasets, by their names and their columns'",
            lists::lineage,
        ))
        .filtered_by::<KindFilter>(),
        in_environment(Route::api(get(), "/lineage/export", "The whole graph", lineage_api::export)),
        in_environment(Route::api_list(
            "/lineage/received",
            "Other tools' events as they came, oldest first",
            lists::lineage_events,
        )),
        in_environment(Route::api(
            get(),
            "/lineage/emitted",
            "This project's runs as OpenLineage events",
            lineage_api::emitted,
        ))
        .filtered_by::<Paging>(),
        in_environment(Route::api(
            get(),
            "/lineage/nodes/{name}",
            "A dataset or a job, by its name or ID",
            lineage_api::profile,
        )),
        in_environment(Route::api(
            get(),
            "/lineage/nodes/{name}/graph",
            "The graph around a dataset or a job",
            lineage_api::graph,
        ))
        .filtered_by::<Question>(),
        in_environment(Route::api_list("/jobs", "Jobs", lists::jobs)),
        in_environment(Route::api(get(), "/jobs/{name}", "A job", api::job)),
        in_environment(Route::api_list("/batches", "Batches", lists::batches)),
        in_environment(Route::api(get(), "/batches/{name}", "A batch, with its graph", api::batch)),
        in_environment(Route::api_list(
            "/jobs/{name}/measures",
            "What a job's runs took and used, newest first",
            lists::measures,
        )),
        in_environment(Route::api(
            get(),
            "/batches/{name}/critical-path",
            "What decides a batch's length",
            api::critical_path,
        ))
        .filtered_by::<WhatIf>(),
        Route::api_list("/releases", "Releases, newest first", lists::releases),
        Route::api(post(), "/releases", "Make a release of the last commit", release_api::create)
            .taking::<CreateRequest>(),
        Route::api(post(), "/releases/import", "Take in a release from another installation", release_api::import)
            .taking_a_file(),
        in_environment(Route::api_for_a_file(
            "/releases/{version}/export",
            "A release as one signed file",
            release_api::export,
        )),
        Route::api(get(), "/releases/{version}", "A release", release_api::release),
        Route::api(put(), "/releases/{version}/notes", "Replace a release's notes", release_api::set_notes)
            .taking::<Notes>(),
        in_environment(Route::api(
            get(),
            "/releases/{version}/document",
            "A release's document",
            release_api::document,
        )),
        in_environment(Route::api(
            get(),
            "/releases/{version}/scorecard",
            "A release's scorecard",
            release_api::scorecard,
        )),
        in_environment(Route::api(
            post(),
            "/releases/{version}/rehearse",
            "Rehearse a release again, and give its plan",
            release_api::rehearse,
        )),
        in_environment(Route::api(post(), "/releases/{version}/approve", "Approve a release", release_api::approve))
            .taking::<ApproveRequest>(),
        in_environment(Route::api_queueing("/releases/{version}/promote", "Promote a release", release_api::promote))
            .taking::<PromoteRequest>(),
        in_environment(Route::api(
            post(),
            "/releases/{version}/steps/{id}/tick",
            "Tick off a one-time step",
            release_api::tick,
        )),
        in_environment(Route::api(get(), "/rollback", "What a rollback would do", release_api::rollback_plan))
            .filtered_by::<RollbackQuery>(),
        in_environment(Route::api_queueing("/rollback", "Return to the release before", release_api::roll_back))
            .taking::<RollbackRequest>(),
        Route::api_list("/environments", "What is live in each environment", lists::environments),
        Route::api_list("/moves", "Promotions and rollbacks, newest first", lists::moves),
        Route::api(get(), "/moves/{id}", "A promotion or a rollback", release_api::one_move),
        in_environment(Route::api(
            get(),
            "/marts/{name}/scorecard",
            "A live mart's scorecard",
            release_api::mart_scorecard,
        )),
        in_environment(Route::api_list("/disks", "The free space on the server's disks", lists::disks)),
        in_environment(Route::api_list("/arrivals", "The arrival board", lists::arrivals))
            .filtered_by::<BoardRequest>(),
        in_environment(Route::api_list("/timetable", "A week's promises", lists::timetable))
            .filtered_by::<WeekRequest>(),
        in_environment(Route::api_list("/marts", "Marts", lists::marts)),
        in_environment(Route::api(get(), "/marts/{name}", "A mart, with its past promises", api::mart)),
        in_environment(Route::api_list("/subscriptions", "Subscriptions to marts", lists::subscriptions)),
        in_environment(Route::api(put(), "/subscriptions/{name}", "Subscribe to a mart", api::subscribe))
            .taking::<SubscriptionRequest>(),
        in_environment(Route::api(
            delete(),
            "/subscriptions/{name}",
            "End one's own subscription to a mart",
            api::unsubscribe,
        )),
        in_environment(Route::api_list("/announcements", "The announcements on the board", lists::announcements)),
        in_environment(Route::api(post(), "/announcements", "Post an announcement", api::announce))
            .taking::<AnnouncementRequest>(),
        in_environment(Route::api(
            delete(),
            "/announcements/{id}",
            "Take an announcement off the board",
            api::end_announcement,
        )),
        in_environment(Route::api_list("/parameters", "Parameters", lists::parameters)),
        in_environment(Route::api(put(), "/parameters/{name}", "Override a parameter", api::set_parameter))
            .taking::<OverrideRequest>(),
        in_environment(Route::api(
            delete(),
            "/parameters/{name}",
            "Take a parameter's override away",
            api::unset_parameter,
        )),
        in_environment(Route::api_list("/overrides", "The overrides in force", lists::overrides)),
        in_environment(Route::api(
            put(),
            "/overrides/{kind}/{name}",
            "Override a `param`, a `connection` or a `route`",
            api::set_override,
        ))
        .taking::<OverrideRequest>(),
        in_environment(Route::api(delete(), "/overrides/{kind}/{name}", "Take an override away", api::remove_override)),
        in_environment(Route::api_queueing("/backfills", "Run a range of business dates", api::backfill))
            .taking::<BackfillRequest>(),
        in_environment(Route::api_list("/schedules", "The batches that start by themselves", lists::schedules)),
        in_environment(Route::api(get(), "/schedules/{name}", "A batch's schedule and trigger", api::schedule)),
        in_environment(Route::api(get(), "/schedules/{name}/preview", "A schedule's coming starts", api::preview))
            .filtered_by::<PreviewRequest>(),
        in_environment(Route::api_list(
            "/schedules/{name}/slots",
            "A schedule's past slots, newest first",
            lists::slots,
        )),
        in_environment(Route::api(post(), "/schedules/{name}/pause", "Pause a schedule and trigger", api::pause))
            .taking::<PauseRequest>(),
        in_environment(Route::api(post(), "/schedules/{name}/resume", "Resume a schedule and trigger", api::resume)),
        in_environment(Route::api_list("/calendar", "Past and coming runs by business date", lists::calendar))
            .filtered_by::<CalendarRequest>(),
        in_environment(Route::api_list("/notices", "Notices, newest first", lists::notices)),
        Route::api(get(), "/notices/{id}", "A notice, with its deliveries", api::notice),
        Route::api(post(), "/notices/{id}/acknowledge", "Stop a notice's escalation", api::acknowledge),
        in_environment(Route::api(
            get(),
            "/status",
            "The snapshot that servers go by, and any problem in the working folder",
            api::status,
        )),
        in_environment(Route::api_list("/transfers", "Transfers, newest first", lists::transfers))
            .filtered_by::<TransferFilter>(),
        Route::api(get(), "/transfers/{id}", "A transfer", transfer_api::transfer),
        in_environment(Route::api_list("/inboxes", "Inboxes", lists::inboxes)),
        in_environment(Route::api(get(), "/inbox/{name}", "An inbox's key and limit", transfer_api::terms))
            .of_an_inbox(),
        upload(put(), "/inbox/{name}/{file}"),
        upload(post(), "/inbox/{name}/{file}"),
        // Only to tell whoever has left the file's name out.
        Route { operation: None, ..upload(put(), "/inbox/{name}") },
        in_environment(Route::api_list("/policies", "Each mart table's policy, and what is due next", lists::policies)),
        in_environment(Route::api_list("/policies/matrix", "The jobs that touch each table's rows", lists::matrix)),
        Route::api(get(), "/runs/{id}/receipt", "What a purge or an archiving has done", custody_api::receipt),
        in_environment(Route::api_list("/holds", "Legal holds, those in force first", lists::holds)),
        in_environment(Route::api(put(), "/holds/{name}", "Place a hold", custody_api::place_hold))
            .taking::<HoldRequest>(),
        in_environment(Route::api(delete(), "/holds/{name}", "Lift a hold", custody_api::lift_hold)),
        in_environment(Route::api_list("/archives", "Archives, newest first", lists::archives))
            .filtered_by::<ArchiveFilter>(),
        Route::api(get(), "/archives/{id}", "An archive, with its chain of custody", custody_api::archive),
        Route::api(post(), "/archives/{id}/check", "Check an archive's copies", custody_api::check),
        Route::api(post(), "/archives/{id}/approve", "Approve an archive's destruction", custody_api::approve),
        Route::api(post(), "/archives/{id}/destroy", "Destroy an archive", custody_api::destroy),
        in_environment(Route::api_list("/secrets", "The names of secrets", lists::secrets)),
        Route::api_list("/audit", "The audit log, newest first", lists::audit).filtered_by::<AuditFilter>(),
        in_environment(Route::api(post(), "/audit/checkpoint", "Sign the audit log's head", api::checkpoint)),
        Route::api(post(), "/audit/verification", "Check the audit log against a checkpoint", api::verify_checkpoint)
            .taking::<Checkpoint>(),
        Route::api(get(), "/audit/verification", "Check the audit log's chain of hashes", api::verify_audit),
        Route::api_list("/servers", "The servers that run, oldest first", lists::servers),
        Route::api_list("/events", "The event outbox, oldest first", lists::events),
    ]
}
