//! The gates of a protected environment.

use crate::support::assert_has;
use crate::support::project::{Project, each, text};
use crate::support::shop::Shop;

on_both_databases!(
    an_override_needs_an_admin_and_a_reason_and_stays_on_the_document,
    neither_its_creator_nor_an_author_nor_an_admin_approves_it,
    an_approval_is_bound_to_what_was_approved
);

const PROMOTE: &str = "release promote 1.1 --env prod --yes";

fn an_approval_is_bound_to_what_was_approved(project: &Project) {
    let shop = Shop::sound(project);
    shop.ship("1.0").stage("1.0.1").stage("1.1");
    project.call(PROMOTE).refused(1, "no release manager has approved it");
    shop.approve("1.1").exited(0);
    project.ok("release note 1.1 --comment later");
    project.call(PROMOTE).refused(1, "its approval is void");

    shop.approve("1.1").exited(0);
    shop.approve("1.0.1").exited(0);
    shop.promote("1.0.1", "prod");
    project.call(PROMOTE).refused(1, "its approval is void");

    shop.approve("1.1").exited(0);
    project.call("release promote 1.1 --env prod").refused(1, "--yes");
    shop.promote("1.1", "prod");
    assert_eq!(each(&shop.document("1.1", "prod")["approvals"], "is_void"), "true true false");
    project.ok("release rollback --env prod --yes");
    project.call(PROMOTE).refused(1, "its approval is void");
    assert_eq!(shop.live(), "- 1.1 1.0.1");
    project.ok("audit verify");
}

fn neither_its_creator_nor_an_author_nor_an_admin_approves_it(project: &Project) {
    let shop = Shop::sound(project);
    shop.ship("1.0").commit("Nothing").as_manager("release create 1.1").exited(0);
    shop.approve("1.1").refused(1, "created release 1.1");
    project.call("release approve 1.1 --env prod").refused(1, "may not approve");
    let developer = project.token("developer");
    project
        .call_with(PROMOTE, "", |call| call.env("BACKROOM_TOKEN", &developer))
        .refused(1, "may not import or promote");

    project.ok("user create second --role release-manager --email second@example.com");
    let token = project.ok("token create second");
    let approve = |version: &str| {
        project.call_with(&format!("release approve {version} --env prod"), "", |call| {
            call.env("BACKROOM_TOKEN", text(&token["token"]))
        })
    };
    // The commit is in a release that prod skips.
    shop.edit("jobs/totals.toml", "id >", "id >=").release("1.2");
    shop.release("1.3");
    project.ok("user git-email second Developer@example.com");
    approve("1.3").refused(1, "second wrote the commit");
    shop.edit("backroom.toml", "protected", "releases.authors_may_approve = true\nprotected").stage("1.4");
    approve("1.4").refused(1, "second wrote the commit");
    project.ok("release promote 1.4 --env prod --yes --emergency rules");
    shop.release("1.5");
    approve("1.5").exited(0);
    let document = project.call("release document 1.5 --env prod").exited(0).stdout;
    assert_has(&document, "one who wrote a commit in it may approve");
    assert_has(&document, "The account was issued by os:");
}

fn an_override_needs_an_admin_and_a_reason_and_stays_on_the_document(project: &Project) {
    let shop = Shop::sound(project);
    shop.release("1.1");
    let forced = format!("{PROMOTE} --emergency outage-17");
    project.call(&forced).refused(1, "it has not passed test");
    shop.promote("1.1", "test");
    project.call(PROMOTE).refused(1, "has not succeeded in test");
    assert_has(&shop.approve("1.1").exited(0).stderr, "its scorecard is not perfect");
    shop.as_manager(&forced).refused(1, "only an admin");
    project.call_with(PROMOTE, "", |call| call.args(["--emergency", " "])).refused(2, "needs a reason");
    project.ok(&forced);

    project.ok("run nightly --env test");
    let document = shop.document("1.1", "prod");
    assert!(document["scorecard"]["perfect"] == false && text(&document["overrides"][0]).ends_with("outage-17"));
    assert_has(&project.read("releases/1.1/prod/release.html"), "outage-17");
    assert_has(&each(&project.ok("audit list"), "action"), "release.override");
}

#[test]
fn an_edit_of_the_settings_opens_no_gate() {
    let project = Project::new();
    let shop = Shop::sound(&project);
    shop.ship("1.0").stage("1.1").edit("backroom.toml", "['prod']", "[]");
    project.call(PROMOTE).refused(1, "no release manager has approved it");
    shop.stage("1.2")
        .project
        .call("release promote 1.2 --env prod --yes")
        .refused(1, "no release manager has approved it");
    shop.edit("backroom.toml", "'test', 'prod'", "'prod', 'test'");
    project.call(PROMOTE).refused(1, "put the order back");
}

#[test]
fn a_merge_counts_as_writing_only_if_it_edits() {
    let project = Project::new();
    let shop = Shop::sound(&project);
    project.ok("user git-email release-manager manager@example.com");
    shop.ship("1");
    for (version, word) in [("2", "Trading"), ("3", "Finance")] {
        shop.git(&["checkout", "-b", version]);
        project.write(&format!("scripts/{version}.sh"), "true");
        shop.commit("A script").git(&["checkout", "-"]);
        shop.git(&["merge", "--no-ff", "--no-commit", version]);
        shop.edit("jobs/items.toml", "Trading", word).git(&[
            "commit",
            "--all",
            "--no-edit",
            "--author",
            "manager <manager@example.com>",
        ]);
        project.ok(&format!("release create {version}"));
    }
    shop.approve("2").exited(0);
    shop.approve("3").refused(1, "wrote the commit");
}
