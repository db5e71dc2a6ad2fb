//! The search, a table's page and its graph.

use serde_json::json;

use super::event;
use crate::support::assert_has;
use crate::support::process::eventually;
use crate::support::project::{Project, text};
use crate::support::server::Server;
use crate::support::shop::Shop;
use crate::web::in_a_browser::as_first_admin;

#[test]
fn a_tables_page_has_its_columns_loads_freshness_policy_and_archives() {
    let project = Project::new();
    Shop::sound(&project);
    project.ok("run nightly --date 2024-05-29");
    project.ok("archive create --table sales --to vault");
    project.import(&[event("COMPLETE", "2024-05-29T12:00:00Z", "<b>job", &[], &["<b>table"])]);
    let server = Server::start(&project);
    let viewer = server.signed_in("viewer");
    assert_eq!(viewer.get("/lineage?q=AMOUNT").is(200).texts("a.column"), ["amount", "amount"]);
    let page = viewer.get("/lineage/sales").is(200);
    for (part, text) in [
        ("#columns", "sales.csv: amount"),
        ("#loads", "succeeded"),
        (".facts", "2024-05-29"),
        ("#policy", "forever"),
        ("#readers", "totals"),
        ("main", "Archives"),
    ] {
        assert_has(&page.texts(part).concat(), text);
    }
    assert!(["/lineage", "/lineage/%3Cb%3Etable"].iter().all(|path| !viewer.get(path).is(200).body.contains("<b>")));
}

#[test]
#[cfg_attr(not(has_browser), ignore = "needs BACKROOM_TEST_WEBDRIVER")]
fn the_graph_zooms_pans_expands_and_follows_a_column() {
    let project = Project::new();
    project.sql("j0", "create table t0 (n int)").ok("run j0");
    for level in 1..4 {
        project
            .sql(&format!("j{level}"), &format!("create table t{level} as select n from t{}", level - 1))
            .ok(&format!("run j{level}"));
    }
    let server = Server::start(&project);
    let browser = as_first_admin(&server);
    browser.visit(&format!("{}/lineage/t3?up=1", server.url));
    browser.wait_for("#cut-short", "cut short");
    let view = || {
        browser.evaluate("const { x, width } = document.querySelector('svg.graph').viewBox.baseVal; return [x, width]")
    };
    let whole = view();
    browser.click("[aria-label='Zoom in']");
    let near = view();
    browser.type_into(".map .scroll", "\u{e014}");
    assert!(near[1].as_f64() < whole[1].as_f64() && view()[0].as_f64() > near[0].as_f64());
    browser.click("[data-zoom='0']");
    browser.click("a.more");
    eventually("the next level", || {
        text(&browser.evaluate("return document.querySelector('.map')?.textContent ?? ''")).contains("t1").then_some(())
    });
    browser.click("#columns a");
    browser.wait_for("#graph", "column n");
    browser.click("#trace-rows");
    browser.type_into("[name=where]", "n = 1\n");
    browser.wait_for(".notice", "No row fits");
    assert_eq!(browser.complaints(), json!([]));
}
