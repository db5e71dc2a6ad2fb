//! Stages, rejects and back-outs on the pages and in the API.

use serde_json::json;

use super::mending::{CHECKED, FLAWED};
use super::{STAR, step};
use crate::support::assert_has;
use crate::support::project::{Project, each};
use crate::support::server::Server;
use crate::web::in_a_browser::as_first_admin;

fn loaded() -> (Project, serde_json::Value) {
    let project = Project::new();
    let run = project
        .with_a_star(CHECKED, "reject")
        .extracts("a,tools,red", &FLAWED.replace("yesterday", "<b>then</b>"))
        .ok("run night --date 2024-01-01");
    (project, run)
}

#[test]
fn a_viewer_sees_the_stages_and_neither_rejects_nor_a_way_to_back_out() {
    let (project, run) = loaded();
    let (server, id) = (Server::start(&project), step(&run, "sales"));
    let (viewer, auditor) = (server.signed_in("viewer"), server.signed_in("auditor"));
    let page = viewer.get(&format!("/runs/{id}")).is(200);
    assert_eq!(page.texts("#stages").concat().matches("Source").count(), 2);
    assert_has(&page.texts("#checks").concat(), "1 failed");
    assert!(page.texts("#backout").is_empty() && page.texts("#see-rejects").is_empty());
    viewer.get(&format!("/runs/{id}/rejects")).is(403);
    assert!(auditor.get(&format!("/runs/{id}/rejects")).is(200).texts("b").is_empty());
    assert_has(&auditor.get(&format!("/runs/{id}/rejects?format=csv")).is(200).body, "a,<b>then</b>,2");
    auditor.get(&format!("/runs/{id}/backout")).is(403);
}

#[test]
fn the_api_corrects_resubmits_and_backs_out() {
    let (project, run) = loaded();
    let (server, id) = (Server::start(&project), step(&run, "sales"));
    let (api, at) = (server.with_token("operator"), |rest: &str| format!("/api/v1/runs/{id}/{rest}"));
    let done = |queued: &serde_json::Value| {
        project.wait_for_run(queued["id"].as_i64().unwrap(), |run| run["state"] == "succeeded")
    };
    assert_eq!(each(&api.get(&at("rejects")).is(200).json()["items"], "line"), "3 4 5 6");
    api.send_json("POST", &at("corrections"), &json!([{ "line": 4, "values": { "amount": "4" } }])).is(200);
    let again = done(&api.send_json("POST", &at("resubmit"), &json!({})).is(202).json());
    assert_eq!(again["rows_written"], 1);
    assert_eq!(api.get(&at("backout")).is(200).json()["dependents"][0]["batch_id"], again["id"]);
    api.send_json("POST", &at("backout"), &json!({})).is(409);
    api.send_json("POST", &at("backout"), &json!({ "cascade": true, "agreed": [id] })).is(409);
    done(&api.send_json("POST", &at("backout"), &json!({ "cascade": true })).is(202).json()[0]);
    assert_eq!(project.dump(&["sales", "totals"]), [[""; 0]; 2]);
}

#[test]
#[cfg_attr(not(has_browser), ignore = "needs BACKROOM_TEST_WEBDRIVER")]
fn in_a_browser_a_reject_is_corrected_and_resubmitted_and_that_is_backed_out() {
    let (project, run) = loaded();
    let (server, before) = (Server::start(&project), project.dump(&STAR));
    let browser = as_first_admin(&server);
    browser.visit(&format!("{}/runs/{}", server.url, step(&run, "sales")));
    browser.click("#see-rejects");
    browser.click("#correct-2 summary");
    browser.evaluate("document.querySelector('#correct-2 [name=\"value.amount\"]').value = '4'");
    browser.click("#correct-2 button");
    browser.wait_for(".correction", "amount = 4");
    browser.click("#resubmit");
    browser.wait_for("h1", "succeeded");
    assert_ne!(project.dump(&STAR), before);
    browser.click("#backout");
    browser.wait_for("#undoing", "remove 1 row");
    browser.click("#back-out");
    browser.wait_for("h1", "succeeded");
    assert_eq!((project.dump(&STAR), browser.complaints()), (before, json!([])));
}
