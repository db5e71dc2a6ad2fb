use serde_json::json;

use crate::support::browser::Browser;
use crate::support::noon::Noon;
use crate::support::project::{Project, each};
use crate::support::server::Server;

#[test]
#[cfg_attr(not(has_browser), ignore = "needs BACKROOM_TEST_WEBDRIVER")]
fn on_a_phone_the_board_says_why_sales_are_late_and_takes_a_subscription() {
    let project = Project::new();
    let _noon = Noon::in_project(&project, "");
    project.shell(
        "sales",
        "writes = 'sales'\nwait = { file = 'tills.done', description = \"the tills' file\" }",
        "true",
    );
    project.batch("nightly", "schedule.cron = '0 2 * * *'", &["sales"]);
    project.write("marts/sales.toml", "title = 'Sales'\ntables = 'sales'\npromised_by = '07:00'");
    let server = Server::start(&project);
    server.with_token("operator").send_json("POST", "/api/v1/runs", &json!({ "name": "nightly" })).is(202);
    let browser = Browser::signed_in(&server, "viewer", &server.url);
    browser.resize(360);

    browser.wait_for("[data-mart=sales] .status", "Late");
    browser.wait_for("[data-mart=sales] .why", "the tills' file");
    let answer_ends_at = "return document.querySelector('.why').getBoundingClientRect().bottom";
    assert!(browser.evaluate(answer_ends_at).as_f64() < Some(640.0), "the answer is not on the first screen");
    browser.photograph("phone");

    browser.click("[data-mart=sales] .what a");
    browser.type_into("[name=email]", "buyer@example.com\n");
    browser.wait_for("#subscription", "You are subscribed");
    assert_eq!(each(&project.ok("mart subscribers"), "user"), "viewer");
    project.write("tills.done", "");
    browser.wait_for(".status", "Arrived");
    assert_eq!(browser.complaints(), json!([]));
}
