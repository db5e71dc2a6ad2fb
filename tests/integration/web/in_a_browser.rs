//! Runs and traces, in Chromium.

use serde_json::json;

use crate::purchasing;
use crate::support::browser::Browser;
use crate::support::project::{Project, text};
use crate::support::server::{PASSWORD, Server};

pub fn as_first_admin(server: &Server<'_>) -> Browser {
    let browser = Browser::open();
    browser.visit(server.link.as_ref().unwrap());
    browser.type_into("[name=name]", "owner");
    browser.type_into("[name=password]", &format!("{PASSWORD}\n"));
    browser.wait_for("h1", "Today");
    browser.click("nav a[href^='/runs']");
    browser.wait_for("h1", "Runs");
    browser
}

#[test]
#[cfg_attr(not(all(has_browser, has_public_data)), ignore = "needs BACKROOM_TEST_WEBDRIVER and ../shared/data")]
fn a_fact_rows_batch_id_leads_to_its_source_files_and_its_run() {
    let project = Project::new();
    purchasing::load(&project);
    let batch_id = project.warehouse().value("select batch_id from fact_purchases where line_id = 4711");
    let server = Server::start(&project);
    let browser = as_first_admin(&server);
    browser.type_into(".finder input", &format!("{batch_id}\n"));
    browser.wait_for("h1", "fact_purchases");
    browser.wait_for("#sources", "PurchaseOrderDetail.csv");
    browser.wait_for("#sources", text(&project.ok(&format!("trace {batch_id}"))["sources"][0]["sha256"]));
    browser.click("#run");
    browser.wait_for("#attempts", "8,845");
    browser.click(".trail a");
    browser.wait_for("h1", "nightly");
    assert_eq!(browser.complaints(), json!([]));
}

#[test]
#[cfg_attr(not(has_browser), ignore = "needs BACKROOM_TEST_WEBDRIVER")]
fn a_run_is_started_watched_cancelled_and_restarted() {
    let project = Project::new();
    let wait = |file| format!("until [ -e {file} ]; do sleep 0.02; done");
    project.shell(
        "work",
        "params.region = 'north'",
        &format!("{}; echo \"loading $region\"; {}; echo all done", wait("first"), wait("second")),
    );
    project.batch("all", "", &["work"]);
    let server = Server::start(&project);
    let browser = as_first_admin(&server);
    browser.click("a.primary");
    browser.wait_for("h1", "Start a run");
    browser.click("button.primary");
    browser.type_into("[name='param.region']", "south\n");
    browser.wait_for("#steps", "running");
    project.write("first", "");
    browser.wait_for(".log", "loading south");
    browser.click("#cancel");
    browser.wait_for("h1", "cancelled");
    browser.click("#restart");
    browser.wait_for("h1", "running");
    project.write("second", "");
    browser.wait_for("h1", "succeeded");
    browser.wait_for("#steps", "2 attempts");
    browser.wait_for(".log", "all done");
    assert_eq!(browser.evaluate("return document.querySelector('.log').innerText.match(/loading/g).length"), 2);
    assert_eq!(browser.complaints(), json!([]));
}
