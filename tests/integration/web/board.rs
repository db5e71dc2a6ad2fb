//! The arrival board's pages, for users and for the public.

use serde_json::json;

use crate::support::assert_has;
use crate::support::browser::Browser;
use crate::support::noon::Noon;
use crate::support::process::eventually;
use crate::support::project::Project;
use crate::support::server::Server;

const PAGES: [&str; 7] =
    ["/arrivals", "/arrivals?format=csv", "/arrivals?wall=1", "/arrivals.ics", "/timetable", "/marts", "/marts/sales"];

/// All that is internal has `hidden` in its name.
fn failing(project: &Project) -> Noon<'_> {
    let noon = Noon::in_project(project, "");
    project.shell("hidden_job", "writes = 'hidden_table'", "echo hidden_error >&2; [ -e ready ]");
    project.batch("hidden_batch", "schedule.cron = '0 2 * * *'", &["hidden_job"]);
    let mart = "title = \"Sales, <b>net</b>; \\nEND:VEVENT\"\ntables = 'hidden_table'\npromised_by = '23:00'\nowner = 'hidden_owner'\nsupport = 'hidden_desk'";
    project.write("marts/sales.toml", mart).fails("run hidden_batch");
    noon
}

#[test]
fn the_public_gets_the_board_only_when_it_is_opened_and_no_internals() {
    let project = Project::new();
    let (noon, server) = (failing(&project), Server::start(&project));
    let (public, operator) = (server.anonymous(), server.signed_in("operator"));
    operator.submit("/announcements", &[("text", "Back <i>soon</i>"), ("mart", "sales")]).is(303);
    assert_has(&operator.get("/arrivals").body, "hidden_error");
    assert!(!server.signed_in("viewer").get("/arrivals").body.contains("hidden_error"));
    for page in PAGES.into_iter().chain(["/arrivals?key=wrong"]) {
        assert_has(public.get(page).is(303).header("location"), "/sign-in");
    }

    noon.settings("public_board = true");
    eventually("the board", || (public.get("/arrivals").status == 200).then_some(()));
    for page in PAGES {
        let body = public.get(page).is(200).body;
        assert!(["hidden_", "/runs", "operator"].iter().all(|internal| !body.contains(internal)), "{page}: {body}");
    }
    let board = public.get("/arrivals");
    assert_eq!(
        (board.texts(".status"), board.texts("b").len(), board.texts("i").len()),
        (vec!["At risk".to_owned()], 0, 0)
    );
    assert_has(&board.texts(".announcement")[0], "Back <i>soon</i>");
    for page in ["/runs", "/arrivals?env=prod", "/announcements", "/disks"] {
        public.get(page).is(303);
    }
    public.get("/api/v1/arrivals").is(401);
    operator.submit("/announcements/1/end", &[]).is(303);
    assert!(public.get("/arrivals").texts(".announcement").is_empty());
}

#[test]
fn a_key_opens_the_calendar_feed_and_nothing_else() {
    let project = Project::new();
    let (noon, server) = (failing(&project), Server::start(&project));
    let viewer = server.signed_in("viewer");
    let new_address = || viewer.submit("/timetable/key", &[]).is(200).texts("code").remove(0);
    let (replaced, address) = (new_address(), new_address());
    server.anonymous().get(&replaced).is(303);
    server.anonymous().get(&address.replace("arrivals.ics", "runs")).is(303);
    let feed = server.anonymous().get(&address).is(200).body;
    let count = |wanted: &str| feed.split("\r\n").filter(|line| line.starts_with(wanted)).count();
    assert_eq!((count("BEGIN:VEVENT"), count("END:VEVENT"), count("UID:")), (42, 42, 42));
    assert_has(&feed, "SUMMARY:Sales\\, <b>net</b>\\;  END:VEVENT: at risk\r\n");
    let promised = noon.day(1).and_hms_opt(23, 0, 0).unwrap().and_local_timezone(noon.zone).unwrap();
    assert_has(&feed, &promised.to_utc().format("DTSTART:%Y%m%dT%H%M%SZ").to_string());
    assert_eq!(viewer.get("/timetable").texts("time"), ["23:00"; 7]);
    project.ok("user disable viewer");
    server.anonymous().get(&address).is(303);
}

#[test]
fn only_operators_announce_and_users_subscribe_only_themselves() {
    let project = Project::new();
    let (_noon, server) = (failing(&project), Server::start(&project));
    let (viewer, operator) = (server.with_token("viewer"), server.with_token("operator"));
    viewer.send_json("POST", "/api/v1/announcements", &json!({ "text": "x" })).is(403);
    for (wrong, status) in [
        (json!({ "text": " " }), 400),
        (json!({ "text": "x".repeat(501) }), 400),
        (json!({ "text": "x", "mart": "sale" }), 404),
    ] {
        operator.send_json("POST", "/api/v1/announcements", &wrong).is(status);
    }
    let subscribe = |body| viewer.send_json("PUT", "/api/v1/subscriptions/sales", &body).status;
    let bodies = [
        json!({}),
        json!({ "email": "a@example.com, b@example.com" }),
        json!({ "user": "operator", "email": "a@example.com" }),
        json!({ "email": "a@example.com" }),
    ];
    assert_eq!(bodies.map(subscribe), [400, 400, 403, 200]);
    assert_eq!(operator.get("/api/v1/subscriptions").json()["items"], json!([]));
    assert_eq!(viewer.send("DELETE", "/api/v1/subscriptions/sales", "").is(200).json()["mart"], "sales");
}

#[test]
#[cfg_attr(not(has_browser), ignore = "needs BACKROOM_TEST_WEBDRIVER")]
fn the_board_is_in_the_viewers_zone_and_refreshes_itself() {
    let project = Project::new();
    let noon = failing(&project);
    noon.settings("public_board = true");
    let (server, browser) = (Server::start(&project), Browser::open());
    browser.move_to("Asia/Kathmandu");
    browser.visit(&server.url);
    let promised = noon.day(0).and_hms_opt(23, 0, 0).unwrap().and_local_timezone(noon.zone).unwrap();
    browser.wait_for(".promised", &promised.with_timezone(&chrono_tz::Asia::Kathmandu).format("%R").to_string());
    browser.wait_for(".status", "At risk");
    project.write("ready", "").ok("restart 1");
    browser.wait_for(".status", "Arrived");
    assert_eq!(browser.complaints(), json!([]));
}
