//! `[wait]` and `[trigger]`.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::time::{Duration, SystemTime};

use serde_json::Value;

use crate::support::assert_has;
use crate::support::process::eventually;
use crate::support::project::{Project, each, states, text};
use crate::support::server::Server;

on_both_databases!(a_wait_for_a_row_takes_it_once, two_servers_start_one_run_for_each_file_and_each_row);

const NOTE_SIGNAL: &str = "echo \"$business_date ${signal##*/}\" >> trail";

fn noting(part: &'static str) -> impl Fn(&Value) -> bool {
    move |run| run["note"].as_str().is_some_and(|note| note.contains(part))
}

fn age(project: &Project, relative: &str, days: u64) {
    let file = File::options().append(true).open(project.path(relative)).unwrap();
    file.set_modified(SystemTime::now() - Duration::from_secs(days * 24 * 3600)).unwrap();
}

#[test]
fn a_wait_uses_no_slot_and_holds_only_what_follows_it() {
    let project = Project::new();
    project.environments("pools.default = 1").markers(&["other", "after"]);
    project.shell("held", "wait.file = 'in/ready_{{ business_date }}'", NOTE_SIGNAL);
    let run =
        project.batch("all", "", &["held", "other", "after, after = 'held'"]).spawn("run all --date 2024-05-29 --json");
    project.write("in/ready_2024-05-28", "");
    let waiting = project.wait_for_run(1, |run| run["children"][1]["state"] == "succeeded");
    assert_eq!(states(&waiting), "all:running(held:waiting other:succeeded after:queued)");
    project.write("in/ready_2024-05-29", "");
    assert_has(text(&run.wait().exited(0).json()["children"][0]["signal"]), "in/ready_2024-05-29");
    assert_eq!(project.trail(), ["other", "2024-05-29 ready_2024-05-29", "after"]);
}

#[test]
fn a_file_counts_once_and_not_while_it_is_stale_or_open() {
    let project = Project::new();
    project.shell("load", "", "test -e mended").batch("all", "wait = { file = 'ready', timeout = '1s' }", &["load"]);
    age(project.write("ready", ""), "ready", 3);
    let timed_out = project.fails("run all");
    assert_eq!(states(&timed_out), "all:failed(load:skipped)");
    assert_has(text(&timed_out["error"]), "is stale");

    let mut writer = File::create(project.path("ready")).unwrap();
    writeln!(writer, "half").unwrap();
    assert_has(text(&project.fails("restart 1")["error"]), "still being written");
    drop(writer);
    assert_eq!(states(&project.fails("restart 1")), "all:failed(load:failed)");
    project.write("mended", "").ok("restart 1");
    assert_has(text(&project.fails("run all")["error"]), "run 1 has consumed the one that is there");
    project.write("ready", "again").ok("restart 3");
}

#[test]
fn a_wait_can_be_cancelled_and_outlasts_its_dispatcher() {
    let project = Project::new();
    let cancelled =
        project.shell("held", "wait = { file = 'ready', timeout = '5s' }", NOTE_SIGNAL).spawn("run held --json");
    project.wait_for_run(1, noting("waiting for the file"));
    assert_eq!(project.ok("cancel 1")["state"], "cancelled");
    cancelled.wait().exited(1);

    let killed = project.spawn("run held");
    project.wait_for_run(2, noting("waiting for the file"));
    drop(killed);
    project.write("ready", "");
    // The lease takes longer to run out than the wait, and yet the file came in time.
    let _server = Server::start(&project);
    assert_eq!(project.wait_for_run(2, |run| run["finished_at"].is_string())["state"], "succeeded");
}

fn a_wait_for_a_row_takes_it_once(project: &Project) {
    let wait = "[wait]\nquery = 'select count(*) from control where day = :business_date'\nevery = '100ms'";
    let run = project.shell("held", wait, NOTE_SIGNAL).spawn("run held --date 2024-05-29");
    project.wait_for_run(1, |run| run["error"].as_str().is_some_and(|error| error.contains("control")));
    project.warehouse().rows("create table control (day date)");
    project.warehouse().rows("insert into control values ('2024-05-28')");
    project.wait_for_run(1, |run| run["error"].is_null());
    project.warehouse().rows("insert into control values ('2024-05-29')");
    run.wait().exited(0);
    project.ok("run held --date 2024-05-28");
    let _again = project.spawn("run held --date 2024-05-28");
    project.wait_for_run(3, noting("run 2 has consumed"));
}

fn two_servers_start_one_run_for_each_file_and_each_row(project: &Project) {
    project.environments("scheduled = true").shell("note", "", NOTE_SIGNAL);
    project.batch("files", "trigger.file = \"in/sales_{{ business_date | date('%Y%m%d') }}_*\"", &["note"]);
    project.batch(
        "rows",
        "trigger = { query = 'select id, day as business_date from control', every = '100ms' }",
        &["note"],
    );
    project.warehouse().rows("create table control (id int, day date)");
    let servers = (Server::start(project), Server::start(project));
    for name in ["sales_20140529_a", "sales_20140529_b", "sales_20140530_c.part", "sales_notadate_d"] {
        project.write(&format!("in/{name}"), "");
    }
    project.warehouse().rows("insert into control values (7, '2024-05-29')");
    project.wait_for_runs(|runs| runs.len() >= 3 && runs.iter().all(|run| run["state"] == "succeeded"));

    drop(servers);
    std::fs::rename(project.path("in/sales_20140530_c.part"), project.path("in/sales_20140530_c")).unwrap();
    project.warehouse().rows("insert into control values (8, '2024-05-30')");
    let _server = Server::start(project);
    project.wait_for_lines("trail", 5);
    project.write("in/sales_20140531_last", "");
    let mut trail = project.wait_for_lines("trail", 6);
    trail.sort();
    let expected = "2014-05-29 sales_20140529_a,2014-05-29 sales_20140529_b,2014-05-30 sales_20140530_c,2014-05-31 sales_20140531_last";
    assert_eq!(trail.join(","), format!("{expected},2024-05-29 7,2024-05-30 8"));
    assert_eq!(each(&project.ok("history list --limit 1"), "started_by"), "backroom:trigger");
}

#[test]
fn a_trigger_loads_its_file_but_not_a_stale_one_and_keeps_one_through_a_pause() {
    let project = Project::new();
    project.environments("scheduled = true").batch("live", "trigger.file = 'in/*.csv'", &["load"]);
    project.job("load", "load.from.s.file = '{{ signal }}'\nload.into = { table = 't', mode = 'append' }");
    age(project.write("in/old.csv", "v\nold\n"), "in/old.csv", 3);
    let _server = Server::start(&project);
    project.write("in/first.csv", "v\nfirst\n").wait_for_run(1, |run| run["state"] == "succeeded");
    project.ok("schedule pause live");
    project.write("in/second.csv", "v\nsecond\n");
    std::thread::sleep(Duration::from_millis(1500));
    assert_eq!(each(&project.ok("history list"), "id"), "1");
    project.ok("schedule resume live");
    project.wait_for_run(3, |run| run["state"] == "succeeded");

    project.call("run live").refused(2, "`signal` has no value");
    project.ok("run live --param signal=in/old.csv");
    assert_eq!(project.warehouse().rows("select v from t order by batch_id"), ["first", "second", "old"]);
}

#[test]
fn a_trigger_that_cannot_look_says_so_until_it_can() {
    let project = Project::new();
    project.environments("scheduled = true\nnotify = [{ on = 'missed', command = 'cat >> told' }]").markers(&["job"]);
    project.batch("rows", "trigger.query = 'select id from control'", &["job"]);
    let _server = Server::start(&project);
    assert_has(&project.wait_for_file("told"), "no such table: control");
    project.warehouse().rows("create table control (id int)");
    eventually("the trigger", || project.ok("schedule list")[0]["problem"].is_null().then_some(()));
}

#[test]
fn what_a_trigger_cannot_take_is_reported_and_holds_up_nothing_else() {
    let project = Project::new();
    project.environments("scheduled = true").shell("note", "", NOTE_SIGNAL);
    project.batch("dated", "trigger.file = 'in/d_{{ business_date }}'", &["note"]).batch(
        "plain",
        "trigger.file = 'in/*.csv'",
        &["note"],
    );
    project.batch(
        "rows",
        "trigger.query = \"select 1, 'soon' as business_date union select 2, '2024-05-28'\"",
        &["note"],
    );
    std::fs::write(project.write("in/d_2024-13-45", "").path("in").join(OsStr::from_bytes(b"caf\xe9.txt")), "")
        .unwrap();
    let _server = Server::start(&project);
    for name in ["d_2024-05-29", "kept_its_time.csv"] {
        age(project.write(name, ""), name, 3);
        std::fs::rename(project.path(name), project.path("in").join(name)).unwrap();
    }
    let problems = eventually("the problems", || {
        Some(each(&project.ok("schedule list"), "problem")).filter(|all| !all.contains("null"))
    });
    ["d_2024-13-45 was passed over", "kept_its_time.csv is stale", "`soon` is not a date"]
        .iter()
        .for_each(|part| assert_has(&problems, part));
    let mut trail = project.wait_for_lines("trail", 2);
    trail.sort();
    assert_eq!(trail, ["2024-05-28 2", "2024-05-29 d_2024-05-29"]);
}

#[test]
fn two_batches_share_a_sentinel_through_one_job() {
    let project = Project::new();
    project.shell("held", "wait = { file = 'ready', timeout = '1s' }", "true").write("ready", "");
    project.batch("a", "", &["held"]).batch("b", "", &["held"]).ok("run a");
    project.ok("run b");
}
