use serde_json::json;

use crate::support::browser::Browser;
use crate::support::project::Project;
use crate::support::server::Server;
use crate::support::shop::Shop;

#[test]
#[cfg_attr(not(has_browser), ignore = "needs BACKROOM_TEST_WEBDRIVER")]
fn a_row_is_traced_the_log_verified_a_hold_placed_and_an_archive_restored() {
    let project = Project::new();
    let shop = Shop::sound(&project);
    shop.ship("1.0").project.ok("run nightly --date 2024-05-29 --env prod");
    project.ok("archive create --table sales --to .backroom/vault --env prod");
    let server = Server::start(&project);
    let browser = Browser::signed_in(&server, "auditor", &server.url);

    browser.type_into("[name=table]", "sales");
    browser.type_into("[name=where]", "id = 2\n");
    browser.wait_for("#rows", "ink");
    let hash = project.sh("sha256sum sales.csv");
    for fact in ["sales.csv", &hash[..64], "1.0", "approved by release-manager"] {
        browser.wait_for(".chain", fact);
    }

    browser.click(".brand");
    browser.click("#verify");
    browser.wait_for(".notice.good", "intact");

    browser.click(".brand");
    browser.click("#hold");
    for (field, typed) in [("name", "case_7"), ("table", "sales"), ("where", "item = 'ink'"), ("reason", "Case 7\n")] {
        browser.type_into(&format!("#hold [name={field}]"), typed);
    }
    browser.wait_for("#holds", "In force");

    browser.click(".pages a[href^='/archives']");
    browser.click("#archives a");
    browser.wait_for(".notice", "under a hold");
    browser.click("#restore button");
    browser.wait_for("h1", "succeeded");
    assert_eq!(shop.warehouse("prod").rows("select id, item from sales_archive_1 order by 1"), ["1|pen", "2|ink"]);
    assert_eq!(browser.complaints(), json!([]));
}
