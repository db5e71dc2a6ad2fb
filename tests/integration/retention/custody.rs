//! Checks, copies, migrations and the end of an archive, at the terminal and on the pages.

use serde_json::json;

use super::ARCHIVED;
use crate::support::assert_has;
use crate::support::file_servers::{FileServer, Kind};
use crate::support::process::eventually;
use crate::support::project::{Project, SETTINGS, each, text};
use crate::support::server::Server;

on_both_databases!(
    a_scheduled_check_reports_damage_which_a_refresh_mends,
    an_expired_archive_goes_only_with_approval_and_no_hold,
    old_logs_are_pruned_and_batch_ids_still_trace
);

fn a_scheduled_check_reports_damage_which_a_refresh_mends(project: &Project) {
    let bag = project.with_sales("[archive]\nto = ['disk', 'tape']").archived_by("purge sales --yes");
    project.sh(&format!("sed -i s/nail/mail/ {bag}/data/rows/sales.csv; touch {bag}/data/stray"));
    project.write("backroom.toml", format!("{SETTINGS}housekeeping.check_archives_every = '1s'"));
    let server = Server::start(project);
    let notice = eventually("the notice", || project.ok("notice list").as_array().unwrap().first().cloned());
    assert_eq!(notice["kind"], "archive_damaged");
    drop(server);
    project.call("archive check").refused(1, "data/stray is in the bag");
    assert_eq!(project.ok("archive refresh 1")["state"], "intact");
    project.call(&format!("archive refresh 1 --to {bag} --retire --yes")).refused(1, "or is inside it");
    project.sh("ln -s disk alias");
    project.call("archive refresh 1 --to alias --retire --yes").refused(1, "or is inside it");
    let moved = project.ok(&format!("archive refresh {bag} --to new --to tape --retire --yes"));
    assert_has(&each(&moved["custody"], "kind"), "checked copied retired");
    assert_eq!(["disk", "tape", "new"].map(|folder| project.bags_in(folder)), [0, 1, 1]);
    project.sh("rm -r new tape");
    project.call("archive refresh 1").refused(1, "no copy that is intact");
}

fn an_expired_archive_goes_only_with_approval_and_no_hold(project: &Project) {
    project.with_sales(ARCHIVED).ok("archive create --table items --to vault/dev");
    project.policy("[archive]\nto = 'brief'\nkeep = '0 days'").ok("purge sales --yes");
    let token = project.token("auditor");
    let as_auditor = |command: &str| project.call_with(command, "", |call| call.env("BACKROOM_TOKEN", &token));
    as_auditor("archive approve 1").refused(1, "it is kept forever");
    project.call("archive approve 2").refused(1, "may not approve");
    project.call("archive destroy --yes 2").refused(1, "needs the approval of an auditor");
    as_auditor("archive approve 2").exited(0);
    as_auditor("archive destroy --yes 2").refused(1, "may not");
    for table in ["sales", "items"] {
        as_auditor(&format!("hold create case --table {table} --reason lawsuit --where false")).exited(0);
        project.call("archive destroy --yes 2").refused(1, "under the hold `case`");
        as_auditor("hold lift case").exited(0);
    }
    project.sh("mv brief unmounted");
    project.call("archive destroy --yes 2").refused(1, "mount it");
    project.sh("mv unmounted brief");
    let gone = project.ok("archive destroy --yes 2");
    assert_eq!(
        (text(&gone["state"]), each(&gone["custody"], "kind").as_str(), project.bags_in("brief")),
        ("destroyed", "created approved destroyed", 0)
    );
}

#[test]
fn a_migration_gives_a_new_bag_that_names_the_old_one() {
    let project = Project::new();
    let (first, second) = (project.recovery_key("first"), project.recovery_key("second"));
    let old = project
        .with_sales(&format!("{ARCHIVED}\nrecipients = '{first}'\nparquet = true"))
        .archived_by("purge sales --yes");
    project.ok("key rotate");
    let new = project
        .call_with("archive refresh 1 --json --to next --recipient", "", |call| call.arg(&second))
        .exited(0)
        .json();
    assert_eq!(new["recipients"], json!([project.ok("key show")["recipient"], second]));
    assert_eq!(project.sh("cd next/*/data/rows; echo *"), "sales.csv.age sales.parquet.age\n");
    assert_eq!(each(&project.ok("archive list --batch-id 2"), "state"), "intact superseded");
    assert_has(
        &project.sh("cat next/*/README.txt"),
        &format!("It was migrated from {}", old.rsplit('/').next().unwrap()),
    );
    project.ok(&format!("archive restore --yes next/{} --table back", text(&new["name"])));
    assert_eq!(
        (project.ids("back").as_str(), each(&project.ok("archive show 2")["custody"], "kind").as_str()),
        ("1 2 3", "created restored")
    );
}

#[test]
#[cfg_attr(not(has_s3_server), ignore = "needs BACKROOM_TEST_SEAWEEDFS")]
fn an_archive_lives_in_s3() {
    let project = Project::new();
    let server = FileServer::start(&project, Kind::S3);
    let bag = text(&project.with_sales("[archive]\nto = 'far:vault'").ok("purge sales --yes")["archive"]).to_owned();
    project.ok(&format!("archive verify {bag}"));
    project.ok(&format!("archive restore --yes {bag} --table back"));
    assert_eq!(project.ids("back"), "1 2 3");
    project.ok("archive refresh 1 --to home");
    server.put(&format!("{}/data/schema.sql", &bag[4..]), "rot");
    project.call("archive check").refused(1, "data/schema.sql does not match");
    assert_has(&project.call("archive list").stdout, &bag);
    project.ok("archive refresh 1");
    project.ok("archive refresh 1 --to home --retire --yes");
    assert!(server.names(&bag[4..]).is_empty() && project.bags_in("home") == 1);
}

#[test]
fn an_auditor_finds_archives_and_places_holds_on_the_pages() {
    let project = Project::new();
    project.with_sales(ARCHIVED).ok("purge sales --yes --date 2005-01-01");
    project.ok("purge sales --yes");
    let server = Server::start(&project);
    let (auditor, viewer) = (server.signed_in("auditor"), server.signed_in("viewer"));
    for (query, found) in [
        ("", 2),
        ("table=sales&from=2002-01-01", 1),
        ("to=2001-01-05", 1),
        ("batch_id=2", 2),
        ("batch_id=1", 0),
        ("q=vault", 2),
        ("table=items", 0),
    ] {
        assert_eq!(viewer.get(&format!("/archives?{query}")).is(200).texts(".state").len(), found, "{query}");
    }
    auditor.submit("/archives/1", &[("action", "check")]).is(303);
    assert_has(&viewer.get("/archives/1").is(200).texts("#custody")[0], "is intact");
    viewer.submit("/archives/1", &[("action", "check")]).is(403);
    let hold = |condition| [("name", "case"), ("table", "sales"), ("where", condition), ("reason", "<b id=injected>")];
    assert_has(&auditor.submit("/holds", &hold("nope = 1")).is(400).texts(".notice")[0], "nope");
    auditor.submit("/holds", &hold("id = 4")).is(303);
    assert!(auditor.get("/holds").is(200).texts("#injected").is_empty() && viewer.get("/holds").status == 403);
    assert_has(&viewer.get("/policies").is(200).texts("#policies")[0], "under a hold");
    assert_has(&viewer.get("/policies/matrix").is(200).texts("#matrix")[0], "never purged");
    assert_eq!(viewer.get("/trace/2").is(200).texts("#archives").len(), 1);
    auditor.submit("/holds", &[("lift", "case")]).is(303);
    assert_eq!(each(&project.ok("hold list"), "lifted_by"), "auditor");
}

fn old_logs_are_pruned_and_batch_ids_still_trace(project: &Project) {
    let before = project.with_sales("").ok("trace 1");
    project.repository().rows("update logs set at = '2001-01-01 00:00:00' where run_id = 1");
    project.repository().rows("update events set at = '2001-01-01 00:00:00'");
    let pruned = project.ok("prune --yes");
    assert!(pruned["log_lines"].as_i64() > Some(0) && pruned["events"].as_i64() > Some(0), "{pruned}");
    assert!(
        project.ok("history log 1") == json!([])
            && project.ok("history log 2") != json!([])
            && project.ok("trace 1") == before
    );
    project.ok("audit verify");
}
