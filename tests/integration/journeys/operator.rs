use serde_json::{Value, json};

use crate::support::browser::Browser;
use crate::support::project::{Project, text};
use crate::support::server::Server;

const RECOVERY: &str = "Back the night out, get the file again, and load that.";

#[test]
#[cfg_attr(not(has_browser), ignore = "needs BACKROOM_TEST_WEBDRIVER")]
fn a_notices_link_leads_to_the_recovery_the_back_out_and_the_reload() {
    let project = Project::new();
    project.environments("notify = [{ on = 'failed', command = 'cat >> pager' }]");
    project.job("sales", "load.from.s = { file = 'sales.csv', columns = ['id int', 'amount int'] }\nload.into = { table = 'sales', mode = 'append' }");
    project.shell(
        "balance",
        "",
        "! grep -q 25000 sales.csv || { echo the total is not that of the tills >&2; exit 1; }",
    );
    project.batch("nightly", &format!("recovery = '{RECOVERY}'"), &["sales", "balance, after = 'sales'"]);
    let server = Server::start(project.write("sales.csv", "id,amount\n1,25000\n"));
    project.fails("run nightly --date 2024-05-29");

    let notice: Value = serde_json::from_str(&project.wait_for_file("pager")).unwrap();
    let browser = Browser::signed_in(&server, "operator", text(&notice["link"]));
    browser.wait_for("#recovery", RECOVERY);
    browser.wait_for(".log", "not that of the tills");
    browser.click(".brand");
    browser.wait_for("#troubles", RECOVERY);
    browser.click("#troubles a");
    browser.click("#backout");
    browser.wait_for("#undoing", "sales");
    browser.click("#back-out");
    browser.wait_for("#load-again", "sales for 2024-05-29");
    assert_eq!(project.warehouse().value("select count(*) from sales"), "0");

    project.write("sales.csv", "id,amount\n1,250\n");
    browser.click("#load-again a");
    browser.click("button.primary");
    browser.wait_for("h1", "succeeded");
    assert_eq!(project.warehouse().rows("select amount from sales"), ["250"]);
    project.ok("run nightly --date 2024-05-29");
    browser.click(".brand");
    browser.wait_for("#all-well", "Nothing needs attention");
    assert_eq!(browser.complaints(), json!([]));
}
