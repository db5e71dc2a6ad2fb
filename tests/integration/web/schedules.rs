//! Schedules, the calendar and notices, on their pages and in the API.

use chrono::{Days, Utc};
use serde_json::json;

use super::in_a_browser::as_first_admin;
use crate::support::assert_has;
use crate::support::project::{Project, each};
use crate::support::server::Server;

on_both_databases!(the_calendar_shows_what_has_run_and_what_will);

fn with_a_nightly_batch(project: &Project) -> &Project {
    project.environments("scheduled = true\nparams.size = 1").shell("job", "", "test \"$business_date\" != 2024-02-29");
    project.batch("nightly", "schedule.cron = '0 0 * * *'", &["job"])
}

fn the_calendar_shows_what_has_run_and_what_will(project: &Project) {
    let server = Server::start(with_a_nightly_batch(project));
    let (operator, viewer) = (server.with_token("operator"), server.with_token("viewer"));
    let backfill = json!({ "name": "nightly", "first": "2024-02-28", "last": "2024-03-01" });
    viewer.send_json("POST", "/api/v1/backfills", &backfill).is(403);
    assert_eq!(operator.send_json("POST", "/api/v1/backfills", &backfill).is(202).json()["run"], 1);
    project.wait_for_run(3, |run| run["state"] == "failed");
    assert_eq!(each(&viewer.get("/api/v1/calendar?month=2024-02").json()["items"], "state"), "succeeded failed");
    let page = viewer.get("/calendar?month=2024-02").is(200);
    assert_eq!((page.texts("li").len(), page.texts("li")[28].as_str()), (29, "Thu 29 nightly failed"));
    viewer.get("/calendar?month=2024-13").is(400);

    let later = format!("/api/v1/calendar?date={}", Utc::now().date_naive() + Days::new(2));
    assert_eq!(each(&viewer.get(&later).json()["items"], "name"), "nightly");
    viewer.send_json("POST", "/api/v1/schedules/nightly/pause", &json!({})).is(403);
    operator.send_json("POST", "/api/v1/schedules/nightly/pause", &json!({ "reason": "<b>upkeep</b>" })).is(200);
    assert_eq!(viewer.get(&later).json()["items"], json!([]));
    assert_has(&viewer.get("/schedules/nightly").texts(".notice")[0], "<b>upkeep</b>");
    assert_has(&viewer.get("/schedules?format=csv").body, "nightly,paused");
}

#[test]
#[cfg_attr(not(has_browser), ignore = "needs BACKROOM_TEST_WEBDRIVER")]
fn an_operator_pauses_backfills_acknowledges_and_overrides() {
    let project = Project::new();
    let server = Server::start(with_a_nightly_batch(&project));
    let browser = as_first_admin(&server);
    browser.click("nav a[href^='/schedules']");
    browser.click("#schedules a");
    browser.type_into("[name=reason]", "upkeep\n");
    browser.wait_for(".notice", "Paused by owner");
    browser.click("#resume");
    browser.wait_for("h1", "active");

    browser.click("#backfill");
    browser.wait_for("h1", "Backfill");
    browser.evaluate("document.querySelector('[name=first]').value = '2024-02-28'; document.querySelector('[name=last]').value = '2024-03-01'");
    browser.click("button.primary");
    browser.wait_for(".runs", "failed");
    crate::support::process::eventually("the notice", || project.ok("notice list")[0]["id"].as_i64());
    browser.click("nav a[href^='/notices']");
    browser.click("#notices a");
    browser.click("#acknowledge");
    browser.wait_for(".notice", "Acknowledged by owner");

    browser.visit(&format!("{}/overrides", server.url));
    browser.type_into("[name=value]", "5");
    browser.type_into("[name=expires]", "4h\n");
    browser.wait_for("#overrides", "size");
    project.ok("run job --date 2024-01-01");
    browser.visit(&format!("{}/runs/5", server.url));
    browser.wait_for("#overrides", "owner");
    assert_eq!(browser.complaints(), json!([]));
}
