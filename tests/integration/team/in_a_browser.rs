//! Editing, in Chromium.

use serde_json::json;

use super::following::{push, with_a_remote};
use super::{commit_all, git};
use crate::support::assert_has;
use crate::support::project::Project;
use crate::support::server::Server;
use crate::web::in_a_browser::as_first_admin;

const ENTER: &str = "\u{e007}";
const ESCAPE: &str = "\u{e00c}";
const UP: &str = "\u{e013}";

#[test]
#[cfg_attr(not(has_browser), ignore = "needs BACKROOM_TEST_WEBDRIVER")]
fn a_load_is_made_from_a_sample_changed_and_deleted() {
    let project = Project::new();
    commit_all(&project);
    project.write("Sales März.csv", "Sold on,Amount\n2024-05-29,2.50\n2024-05-30,4.00\n");
    let server = Server::start(&project);
    let browser = as_first_admin(&server);
    browser.visit(&format!("{}/jobs", server.url));
    browser.click("#new");
    browser.type_into("[name=load]", "sales");
    browser.type_into("[name=file]", project.path("Sales März.csv").to_str().unwrap());
    browser.click("#sample button");
    browser.wait_for("#rows", "2024-05-30");
    browser.type_into("[name='key.load.query']", "select sold_on, amount * 2 as twice from sales");
    browser.click("#preview");
    browser.wait_for("#rows", "8.00");
    browser.click("#as-text");
    browser.type_into("textarea[name=text]", "# Typed as text\n");
    browser.click("#as-form");
    browser.type_into("[name='key.owner']", "Finance\n");
    browser.wait_for(".notice", "Saved");
    assert_has(&project.read("jobs/sales.toml"), "# Typed as text");
    assert_eq!(project.ok("run sales")["rows_written"], 2);
    browser.click("#deletion summary");
    browser.click("#delete");
    browser.wait_for(".notice", "Delete jobs/sales.toml");
    browser.visit(&format!("{}/revisions/jobs/sales.toml", server.url));
    browser.wait_for("ins", "owner = \"Finance\"");
    browser.click(".revision");
    browser.click("#save");
    browser.wait_for(".notice", "back as it was");
    assert_eq!(git(&project, "log --format=%an"), "owner\nowner\nowner\ncolleague");
    assert_eq!(browser.complaints(), json!([]));
}

#[test]
#[cfg_attr(not(has_browser), ignore = "needs BACKROOM_TEST_WEBDRIVER")]
fn steps_move_between_batches_by_dragging_and_by_keyboard() {
    let project = Project::new();
    project.markers(&["a", "b", "c"]).batch("inner", "", &["a"]).batch("outer", "", &["inner", "b", "c"]);
    commit_all(&project);
    let server = Server::start(&project);
    let browser = as_first_admin(&server);
    browser.visit(&format!("{}/batches", server.url));
    browser.click("#as-tree");
    browser.drag("[data-step='outer/c'] > .node .grip", "[data-place='inner/a']");
    browser.wait_for(".notice", "Move c from outer to inner");
    let grip = "[data-step='outer/b'] > .node .grip";
    browser.type_into(grip, &format!("{ENTER}{UP}{UP}{ESCAPE}{ENTER}{UP}"));
    browser.wait_for("#whither", "in inner, at the end");
    browser.type_into(grip, ENTER);
    browser.wait_for(".notice", "Move b from outer to inner");
    assert_eq!(browser.evaluate("return document.activeElement.ariaLabel"), "Move b");
    assert_eq!(
        project.read("batches/inner.toml"),
        "steps = [\n  { run = 'c' },\n  { run = 'a' },\n  { run = 'b' },\n]\n\n"
    );
    assert_eq!(browser.complaints(), json!([]));
}

#[test]
#[cfg_attr(not(has_browser), ignore = "needs BACKROOM_TEST_WEBDRIVER")]
fn a_conflict_with_the_branch_is_resolved_on_its_page() {
    let project = with_a_remote("");
    project.job("job", "owner = 'ours'\nshell.command = 'true'\n");
    git(&project, "commit --quiet --all --message Ours");
    push(&project, "jobs/job.toml", "owner = 'theirs'\nshell.command = 'true'\n");
    project.fails("git sync");
    let server = Server::start(&project);
    let browser = as_first_admin(&server);
    browser.click("#git-trouble a");
    browser.wait_for("#conflicts", "+owner = 'theirs'");
    browser.click("[value=here]");
    browser.click("#merge");
    browser.wait_for("#state", "in step");
    assert_has(&git(&project, "-C remote.git show main:jobs/job.toml"), "ours");
}
