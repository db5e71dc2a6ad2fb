//! Promises: when they are due, how they stand, and who is told.

use serde_json::json;

use crate::support::assert_has;
use crate::support::noon::{Noon, moment};
use crate::support::process::eventually;
use crate::support::project::{Project, each, text};
use crate::support::server::Server;

on_both_databases!(
    a_promise_is_watched_with_no_run_and_each_notice_goes_once,
    a_mart_arrives_with_its_last_table_and_a_failure_puts_it_at_risk,
    a_later_promise_of_the_day_wants_a_later_load,
    a_frequent_schedule_is_late_once,
);

fn a_promise_is_watched_with_no_run_and_each_notice_goes_once(project: &Project) {
    let noon = Noon::in_project(project, "");
    project.shell("load", "writes = 't'", "true");
    noon.mart(&format!("tables = 't'\npromised_by = '{}'", noon.time(3)));
    let servers = [Server::start(project), Server::start(project)];
    assert_eq!(noon.told(1), "late");
    assert_eq!(noon.arrival()["waiting_for"], "The load has not started yet.");
    drop(servers);

    let _server = Server::start(project);
    project.ok(&format!("run load --date {}", noon.day(-3)));
    assert_eq!(noon.arrival()["status"], "late");
    project.ok("run load");
    project.ok("run load");
    assert_eq!(noon.told(2), "late arrived");
    let arrival = noon.arrival();
    assert_eq!(
        (&arrival["record"], &arrival["expected_at"]),
        (&json!({ "kept": 0, "broken": 1 }), &arrival["arrived_at"])
    );
    assert_eq!(each(&project.ok("notice list"), "acknowledged_by"), "null the data's arrival");
}

fn a_mart_arrives_with_its_last_table_and_a_failure_puts_it_at_risk(project: &Project) {
    let noon = Noon::in_project(project, "");
    let checked = "load.from.x = { file = 'in.csv', columns = ['n int'] }\nload.checks = [{ name = 'positive', rule = 'n > 0', on_failure = 'fail' }]";
    project
        .job("facts", &format!("{checked}\nload.into = {{ table = 'facts', mode = 'append' }}"))
        .write("in.csv", "n\n-1\n");
    project.shell("names", "writes = 'names'", "true").shell("aside", "", "false");
    project.batch("nightly", "", &["names", "facts, after = 'names'", "aside, after = 'facts'"]);
    noon.mart("tables = ['names', 'Public.Facts']\nbatch = 'nightly'\npromised_by = '23:00'");
    assert_eq!(noon.arrival()["status"], "scheduled");

    project.fails("run nightly");
    let at_risk = noon.arrival();
    assert_eq!(
        (text(&at_risk["status"]), &at_risk["data_as_of"], &at_risk["run"]),
        ("at_risk", &json!(null), &json!(1))
    );
    assert_has(text(&at_risk["waiting_for"]), "failed a quality check");
    assert_has(text(&at_risk["detail"]), "line 2: the check `positive`");
    project.fails("restart 1");

    // What fails after its tables is nothing to the mart.
    project.write("in.csv", "n\n1\n").fails("restart 1");
    let arrived = noon.arrival();
    assert_eq!((text(&arrived["status"]), &arrived["data_as_of"]), ("arrived", &json!(noon.day(0))));
    assert_eq!((noon.told(2), &arrived["record"]["kept"]), ("at_risk arrived".to_owned(), &json!(1)));
}

fn a_later_promise_of_the_day_wants_a_later_load(project: &Project) {
    let noon = Noon::in_project(project, "");
    project.shell("load", "writes = 't'", "true").ok("run load");
    noon.mart(&format!("tables = 't'\npromised_by = ['23:00', '{}']", noon.time(2)));
    assert_eq!(each(&project.ok("arrivals"), "status"), "arrived scheduled");
    eventually("the second", || {
        project.ok("run load");
        (each(&project.ok("arrivals"), "status") == "arrived arrived").then_some(())
    });
    assert_eq!(noon.told(2), "arrived arrived");
}

fn a_frequent_schedule_is_late_once(project: &Project) {
    let noon = Noon::in_project(project, "scheduled = true");
    project.shell("load", "writes = 't'", "[ ! -e broken ]").batch("often", "schedule.cron = '* * * * * *'", &["load"]);
    noon.mart("tables = 't'\npromised_by = '4s'");
    let _server = Server::start(project);
    noon.told(1);
    project.write("broken", "");
    eventually("missed starts", || (noon.arrival()["record"]["broken"].as_i64() > Some(2)).then_some(()));
    project.remove("broken");
    eventually("the recovery", || noon.told(1).ends_with("late arrived").then_some(()));
    assert_eq!(noon.told(1).matches("late").count(), 1);
}

#[test]
fn promises_follow_the_schedule_across_midnight_and_the_calendar() {
    let project = Project::new();
    let noon = Noon::in_project(&project, "scheduled = true");
    project.shell("load", "writes = 't'", "true").write(
        "calendars/office.toml",
        format!("working_days = ['mon', 'tue', 'wed', 'thu', 'fri', 'sat', 'sun']\nholidays = ['{}']", noon.day(4)),
    );
    let promised = |schedule: &str, promise: &str, day| {
        project.batch("nightly", &format!("schedule = {{ {schedule} }}"), &["load"]);
        noon.mart(&format!("tables = 't'\npromised_by = {promise}"));
        let board = project.ok(&format!("arrivals --date {}", noon.day(day)));
        board.as_array().unwrap().iter().map(|row| noon.local(&row["promised_at"])).collect::<Vec<_>>().join(", ")
    };
    assert_eq!(promised("cron = '0 22 * * *'", "'02:00'", 3), "4 02:00");
    assert_eq!(promised("cron = '0 2 * * *', business_date_offset = -1", "07:00:00", 3), "4 07:00");
    assert_eq!(promised("cron = '0 23 * * *'", "'90m'", 3), "4 00:30");
    assert_eq!(promised("cron = '0 6,14 * * *'", "['3:00 PM', '7:00']", 3), "3 07:00, 3 15:00");
    assert_eq!(promised("cron = '0 6,14 * * *'", "'30m'", 3), "3 06:30, 3 14:30");
    assert_eq!(promised("cron = '0 2 * * *', calendar = 'office'", "'07:00'", 4), "");
    project.call("arrivals --date soon").refused(2, "soon");
    noon.mart("tables = 't'\npromised_by = '25:00'");
    assert_has(&project.call("check --json").exited(2).json().to_string(), "neither a time of day");
}

#[test]
fn a_pause_or_a_start_that_was_missed_is_a_risk() {
    let project = Project::new();
    let noon = Noon::in_project(&project, "scheduled = true");
    project.shell("load", "writes = 't'", "true").batch("nightly", "schedule.cron = '0 20 * * *'", &["load"]);
    noon.mart("tables = 't'\npromised_by = '23:00'");
    let _server = Server::start(&project);
    assert_eq!(noon.arrival()["status"], "scheduled");
    project.ok("schedule pause nightly");
    assert_eq!(noon.notices(1)[0]["message"], "The load is paused.");
    project.batch("nightly", "schedule.cron = '0 2 * * *'", &["load"]).ok("schedule resume nightly");
    assert_eq!(noon.arrival()["waiting_for"], "The load did not start when it should have.");
}

#[test]
fn a_table_with_two_writers_waits_for_both_and_a_skipped_one_never_comes() {
    let project = Project::new();
    let noon = Noon::in_project(&project, "");
    project.shell("east", "writes = 't'", "true").shell("west", "writes = 't'", "false").batch(
        "both",
        "sequential = true",
        &["east", "west"],
    );
    noon.mart("tables = 't'\nbatch = 'both'\npromised_by = '1h'");
    let run = project.fails("run both");
    let arrival = noon.arrival();
    assert_eq!(
        (text(&arrival["status"]), (moment(&arrival["promised_at"]) - moment(&run["queued_at"])).num_seconds()),
        ("at_risk", 3600)
    );
    project.ok("restart 1 --skip west --reason none");
    assert_eq!(noon.arrival()["waiting_for"], "Part of the load was left out.");
}

#[test]
fn edits_backfills_and_long_delays_raise_no_false_news_and_hide_none() {
    let project = Project::new();
    let noon = Noon::in_project(&project, "");
    project.shell("load", "writes = 't'", "[ ! -e broken ]").batch("nightly", "schedule.cron = '0 2 * * *'", &["load"]);
    noon.mart("tables = 't'\npromised_by = '1h'");
    project.ok(&format!("backfill nightly {} {}", noon.day(-20), noon.day(-18)));
    assert_eq!(project.read("told"), "");

    noon.mart("tables = 't'\npromised_by = '23:00'");
    project.ok("run nightly");
    noon.mart("tables = ['t', 'added']\npromised_by = '23:00'");
    assert_eq!(noon.arrival()["status"], "arrived");

    Noon::in_project(&project, "scheduled = true").mart("tables = 't'\npromised_by = '72h'");
    project.write("broken", "").fails(&format!("run nightly --date {}", noon.day(1)));
    assert_has(&each(&project.ok("arrivals"), "status"), "at_risk");
}
