//! Schedules in real servers: each slot once, outages, pauses, overlap, and edits of the working folder.

use std::collections::BTreeSet;
use std::time::Duration;

use chrono::{DateTime, Utc};
use serde_json::Value;

use crate::support::assert_has;
use crate::support::process::eventually;
use crate::support::project::{Project, each, text};
use crate::support::server::Server;

on_both_databases!(two_servers_and_a_crash_leave_each_slot_exactly_once, catch_up_decides_what_an_outage_costs);

impl Project {
    fn every_second(&self, name: &str, keys: &str) -> &Self {
        self.batch(name, &format!("[schedule]\ncron = '* * * * * *'\n{keys}"), &["tick"])
    }

    /// Oldest first.
    fn slots(&self, name: &str) -> Vec<Value> {
        self.ok(&format!("schedule history {name}")).as_array().unwrap().iter().rev().cloned().collect()
    }

    /// Returns once a slot after this instant has been run.
    fn slots_beyond(&self, name: &str, instant: DateTime<Utc>) -> Vec<Value> {
        eventually("a slot", || {
            Some(self.slots(name))
                .filter(|slots| slots.iter().any(|slot| slot["run"].is_i64() && time(&slot["at"]) > instant))
        })
    }
}

fn ticking(project: &Project) -> &Project {
    project.environments("scheduled = true").shell(
        "tick",
        "shell.idempotent = true",
        "echo \"$window_start/$window_end\" >> trail",
    )
}

fn time(value: &Value) -> DateTime<Utc> {
    text(value).parse().unwrap()
}

#[track_caller]
fn assert_no_gap_and_no_repeat(slots: &[Value]) {
    for pair in slots.windows(2) {
        assert_eq!((time(&pair[1]["at"]) - time(&pair[0]["last_at"])).num_seconds(), 1, "{pair:?}");
    }
}

fn skipped(slots: &[Value], reason: &str) -> i64 {
    slots.iter().filter(|slot| slot["skipped"] == reason).map(|slot| slot["count"].as_i64().unwrap()).sum()
}

fn two_servers_and_a_crash_leave_each_slot_exactly_once(project: &Project) {
    ticking(project).every_second("beat", "catch_up = 'all'\nmax_catch_up = 1000");
    let (first, second) = (Server::start(project), Server::start(project));
    project.slots_beyond("beat", Utc::now() + Duration::from_secs(3));
    drop((first, second));
    let _third = Server::start(project);
    let slots = project.slots_beyond("beat", Utc::now());
    assert_no_gap_and_no_repeat(&slots);
    let runs: BTreeSet<i64> = slots.iter().map(|slot| slot["run"].as_i64().unwrap()).collect();
    assert_eq!(runs.len(), slots.len());

    let last = project.wait_for_run(*runs.last().unwrap(), |run| run["state"] == "succeeded");
    assert_eq!(
        (&last["started_by"], &last["scheduled_at"]),
        (&"backroom:schedule".into(), &slots[slots.len() - 1]["at"])
    );
    let mut windows = project.trail();
    // The job that the crash cut off may have written its line before it was run again.
    windows.dedup();
    for pair in windows.windows(2) {
        assert_eq!(pair[0].split('/').nth(1), pair[1].split('/').next());
    }
}

fn catch_up_decides_what_an_outage_costs(project: &Project) {
    ticking(project).every_second("none", "catch_up = 'none'").every_second("latest", "");
    project.every_second("all", "catch_up = 'all'\nmax_catch_up = 3");
    let server = Server::start(project);
    project.slots_beyond("none", Utc::now());
    for name in ["none", "latest", "all"] {
        project.ok(&format!("schedule pause {name}"));
    }
    project.wait_for_runs(|runs| runs.iter().all(|run| run["finished_at"].is_string()));
    drop(server);
    for name in ["none", "latest", "all"] {
        project.ok(&format!("schedule resume {name}"));
    }
    let down_at = Utc::now();
    std::thread::sleep(Duration::from_secs(6));
    let (up_at, _server) = (Utc::now(), Server::start(project));

    let made_up = |name: &str| {
        let slots = project.slots_beyond(name, up_at + Duration::from_secs(1));
        assert_no_gap_and_no_repeat(&slots);
        assert!(skipped(&slots, "outage") >= 3, "{slots:?}");
        slots
            .iter()
            .filter(|slot| {
                slot["run"].is_i64() && (down_at..up_at - Duration::from_millis(250)).contains(&time(&slot["at"]))
            })
            .count()
    };
    assert_eq!(made_up("none"), 0);
    assert!(made_up("latest") <= 1 && made_up("all") <= 3);
    assert_has(&project.call("notice list").stdout, "none missed");
}

#[test]
fn the_latest_slot_or_all_of_them_are_made_up_for() {
    let project = Project::new();
    ticking(&project);
    for policy in ["latest", "all"] {
        project.batch(policy, &format!("[schedule]\ncron = '0 0 * * *'\ncatch_up = '{policy}'"), &["tick"]);
    }
    let server = Server::start(&project);
    eventually("the schedules", || (project.repository().value("select count(*) from schedules") == "2").then_some(()));
    drop(server);
    let today = Utc::now().date_naive();
    project.repository().rows(&format!("update schedules set through = '{} 12:00:00'", today - chrono::Days::new(3)));
    let _server = Server::start(&project);
    let runs = project.wait_for_runs(|runs| runs.len() == 4 && runs.iter().all(|run| run["state"] == "succeeded"));
    let dates = |name: &str| each(&runs.iter().filter(|run| run["name"] == name).cloned().collect(), "business_date");
    assert_eq!(dates("latest"), today.to_string());
    assert_eq!(dates("all"), format!("{} {} {today}", today - chrono::Days::new(2), today - chrono::Days::new(1)));
    assert_eq!(skipped(&project.slots("latest"), "outage"), 2);
}

#[test]
fn a_pause_is_not_replayed_and_outlasts_a_restart() {
    let project = Project::new();
    ticking(&project).every_second("beat", "catch_up = 'all'");
    assert_eq!(project.ok("schedule pause beat --reason upkeep")["state"], "paused");
    drop(Server::start(&project));
    let _server = Server::start(&project);
    eventually("skipped slots", || (skipped(&project.slots("beat"), "paused") >= 3).then_some(()));
    assert_eq!(each(&project.ok("history list"), "id"), "");

    let resumed_at = Utc::now();
    project.ok("schedule resume beat");
    let slots = project.slots_beyond("beat", resumed_at);
    assert!(slots.iter().all(|slot| slot["run"].is_null() || time(&slot["at"]) > resumed_at));
    assert_has(&project.call("audit list").stdout, "schedule.pause");
    assert_eq!(project.ok("notice list"), serde_json::json!([]));
}

#[test]
fn a_batch_does_not_overlap_itself_whoever_starts_it() {
    let project = Project::new();
    let alone = "mkdir alone; echo up > started; until [ -e go ]; do sleep 0.02; done; rmdir alone";
    project.environments("scheduled = true").shell("tick", "", alone).every_second("beat", "catch_up = 'none'");
    let _server = Server::start(&project);
    project.wait_for_file("started");
    let by_hand = project.spawn("run beat --json");
    assert_has(text(&project.wait_for_run(3, |run| run["note"].is_string())["note"]), "waiting for run 1");
    eventually("skipped slots", || (skipped(&project.slots("beat"), "overlap") >= 2).then_some(()));
    project.write("go", "");
    assert_eq!(by_hand.wait().exited(0).json()["state"], "succeeded");
}

#[test]
fn only_a_scheduled_environment_starts_anything() {
    let project = Project::new();
    project.markers(&["tick"]).every_second("beat", "catch_up = 'all'");
    let _server = Server::start(&project);
    assert_eq!(each(&project.ok("schedule list"), "state"), "off");
    std::thread::sleep(Duration::from_secs(2));
    let switched_on = Utc::now();
    project.environments("scheduled = true");
    assert!(time(&project.slots_beyond("beat", switched_on)[0]["at"]) > switched_on);
}

#[test]
fn an_invalid_edit_leaves_the_last_good_snapshot_running_and_says_so() {
    let project = Project::new();
    let route = "scheduled = true\nnotify = [{ on = 'invalid_project', command = 'cat >> told' }]";
    project.markers(&["tick"]).every_second("beat", "").environments(route);
    let server = Server::start(&project);
    let user = server.signed_in("operator");
    project.batch("beat", "schedule.cron = '61 * * * *'", &["tick"]);
    assert_has(&project.wait_for_file("told"), "batches/beat.toml:4");
    assert_has(&user.get("/runs").texts(".stale")[0], "stays on its last good snapshot");
    assert_has(text(&user.get("/api/v1/status").json()["problem"]), "not a cron expression");
    project.slots_beyond("beat", Utc::now());
    user.submit("/runs", &[("name", "tick")]).is(303);

    drop(server);
    let server = Server::start(&project);
    project.slots_beyond("beat", Utc::now());
    project.shell("tick", "", "echo mended > mended").every_second("beat", "");
    project.wait_for_file("mended");
    assert!(server.with_token("viewer").get("/api/v1/status").json()["problem"].is_null());
    assert_eq!(project.read("told").lines().count(), 1);
}

#[test]
fn preview_parts_the_start_from_the_business_date_and_the_window() {
    let project = Project::new();
    project.markers(&["tick"]).write("calendars/bank.toml", "holidays = [2024-04-01, '2024-03-29']");
    let keys = "[schedule]\ncron = '30 2 * * *'\ntimezone = 'Europe/Berlin'";
    project.batch("daily", keys, &["tick"]);
    project.batch("working", &format!("{keys}\ncalendar = 'bank'\nbusiness_date_offset = -1"), &["tick"]);
    project.batch("closing", &format!("{keys}\ncalendar = 'bank'\ndays = 'last_working'"), &["tick"]);
    project.batch("moved", "schedule = { cron = '0 9 1 * *', calendar = 'bank', days = 'next_working' }", &["tick"]);
    let preview = |name: &str, field: &str| {
        each(&project.ok(&format!("schedule preview {name} --after 2024-03-29T00:00:00Z --count 3")), field)
    };

    assert_eq!(preview("daily", "at"), "2024-03-29T01:30:00Z 2024-03-30T01:30:00Z 2024-03-31T01:00:00Z");
    assert_eq!(preview("working", "at"), "2024-03-29T01:30:00Z 2024-04-03T00:30:00Z 2024-04-04T00:30:00Z");
    assert_eq!(preview("working", "business_date"), "2024-03-28 2024-04-02 2024-04-03");
    assert_eq!(preview("working", "window_start"), "2024-03-28T00:00:00 2024-03-29T00:00:00 2024-04-03T00:00:00");
    assert_eq!(preview("closing", "business_date"), "2024-04-30 2024-05-31 2024-06-28");
    assert_eq!(preview("moved", "at"), "2024-04-02T09:00:00Z 2024-05-01T09:00:00Z 2024-06-03T09:00:00Z");
    assert_eq!(preview("moved", "business_date"), "2024-04-01 2024-05-01 2024-06-01");
    project.call("schedule preview tick").refused(2, "has no [schedule]");
    project.call("schedule preview daily --after tomorrow").refused(2, "is not a time");
}

#[test]
fn a_run_that_was_passed_while_nobody_held_it_waits_for_its_turn_again() {
    let project = Project::new();
    let hold = "echo $batch_id >> trail; until [ -e go ]; do sleep 0.02; done";
    project.shell("tick", "shell.idempotent = true", hold).batch("beat", "schedule.cron = '@yearly'", &["tick"]);
    let crashed = project.spawn("run beat");
    project.wait_for_lines("trail", 1);
    drop(crashed);
    let passing = project.spawn("run beat");
    project.wait_for_lines("trail", 2);
    let resumed = project.spawn("restart 1");
    assert_has(text(&project.wait_for_run(1, |run| run["note"].is_string())["note"]), "waiting for run 3");
    project.write("go", "");
    [passing, resumed].into_iter().for_each(|run| drop(run.wait().exited(0)));
    assert_eq!(project.trail(), ["2", "4", "2"]);
}

#[test]
fn moving_a_daily_schedule_does_not_run_its_date_again() {
    let project = Project::new();
    // By a clock on which it is far from midnight.
    let zone =
        if (6..18).contains(&chrono::Timelike::hour(&Utc::now())) { chrono_tz::UTC } else { chrono_tz::Etc::GMTPlus12 };
    let soon = || {
        let cron = (Utc::now() + Duration::from_secs(6)).with_timezone(&zone).format("%-S %-M %-H * * *");
        project.batch("daily", &format!("schedule = {{ cron = '{cron}', timezone = '{zone}' }}"), &["tick"]);
    };
    let _server = Server::start(ticking(&project));
    soon();
    project.wait_for_lines("trail", 1);
    soon();
    eventually("the second slot", || (skipped(&project.slots("daily"), "repeat") == 1).then_some(()));
    assert_eq!(each(&project.ok("history list"), "id"), "1");
}
