use serde_json::json;

use crate::purchasing;
use crate::support::browser::Browser;
use crate::support::project::Project;
use crate::support::server::{PASSWORD, Server};
use crate::web::in_a_browser::as_first_admin;

#[test]
#[cfg_attr(not(all(has_browser, has_public_data)), ignore = "needs BACKROOM_TEST_WEBDRIVER and ../shared/data")]
fn a_change_is_read_cleared_approved_promoted_and_rolled_back() {
    let project = Project::new();
    let shop = purchasing::under_git(&project);
    let server = Server::start(&project);
    let (admin, approver) = (as_first_admin(&server), Browser::open());
    project.call_with("user create approver --role release-manager --password-stdin", PASSWORD, |call| call).exited(0);
    approver.visit(&server.url);
    approver.type_into("[name=name]", "approver");
    approver.type_into("[name=password]", &format!("{PASSWORD}\n"));
    approver.wait_for("h1", "Releases");

    let ship = |version: &str| {
        shop.commit("CHG-1: Purchases").project.ok("run nightly --date 2024-05-29");
        admin.visit(&format!("{}/releases", server.url));
        admin.click("#create");
        admin.click("#release button");
        admin.wait_for("h1", &format!("Release {version} for test"));
        admin.click("#promote");
        admin.wait_for("#in-test .version", version);
        admin.click("a.next");
        admin.wait_for("#gate", "Blocked");
        admin.click("#scorecard .failing a");
        admin.wait_for("h1", "Start");
        admin.click("button.primary");
        admin.wait_for("h1", "succeeded");

        approver.click(".brand");
        approver.click("a.next");
        approver.wait_for(".paper", "CHG-1");
        approver.click("#approve");
        approver.wait_for("#gate", "Ready");
        approver.click("#promote");
        approver.wait_for("#in-prod .version", version);
    };
    ship("1.0.0");
    project.ok("run nightly --date 2024-05-29 --env prod");
    purchasing::add_unit_price(&shop);
    ship("1.1.0");
    assert!(shop.has_column("prod", "fact_purchases", "unit_price"));

    approver.click("#in-prod .back");
    approver.wait_for(".drop", "the column fact_purchases.unit_price");
    approver.click("#roll-back");
    approver.wait_for("#in-prod .version", "1.0.0");
    assert!(!shop.has_column("prod", "fact_purchases", "unit_price"));
    assert_eq!([admin.complaints(), approver.complaints()], [json!([]), json!([])]);
}
