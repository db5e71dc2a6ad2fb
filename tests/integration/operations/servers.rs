//! Several servers on one repository.

use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::assert_has;
use crate::support::database::Backend;
use crate::support::process::eventually;
use crate::support::project::{Project, each, states, text};
use crate::support::server::Server;

on_both_databases!(
    a_pool_holds_across_servers_and_each_shows_the_others_log,
    when_the_owner_dies_the_other_takes_its_runs_and_the_folder,
    sigterm_lets_a_job_finish_and_leaves_the_rest_of_its_batch,
);

fn a_pool_holds_across_servers_and_each_shows_the_others_log(project: &Project) {
    project.environments("pools.one = 1").shell(
        "alone",
        "pool = 'one'",
        "mkdir busy; echo in run $batch_id; sleep 0.2; rmdir busy",
    );
    let servers = [Server::start(project), Server::start(project)];
    let token = format!("Bearer {}", project.token("operator"));
    let clients = servers.each_ref().map(|server| server.anonymous().with("authorization", &token));
    for client in clients.iter().cycle().take(10) {
        client.send_json("POST", "/api/v1/runs", &json!({ "name": "alone" })).is(202);
    }
    let runs = project.wait_for_runs(|runs| runs.iter().all(|run| !run["finished_at"].is_null()));
    assert!(runs.iter().all(|run| run["state"] == "succeeded"), "{runs:?}");
    assert_eq!(project.repository().value("select count(distinct holder) from leases"), "2");
    for client in &clients {
        assert_eq!(each(&client.get("/api/v1/runs/2/log").json()["items"], "text"), "in run 2");
        assert_eq!(each(&client.get("/api/v1/servers").json()["items"], "owns_the_working_folder"), "true false");
    }
}

fn when_the_owner_dies_the_other_takes_its_runs_and_the_folder(project: &Project) {
    project.shell("slow", "shell.idempotent = true", "echo began >> trail; until [ -e go ]; do sleep 0.02; done");
    let first = Server::start(project);
    first.with_token("operator").send_json("POST", "/api/v1/runs", &json!({ "name": "slow" })).is(202);
    project.wait_for_lines("trail", 1);
    let second = Server::start(project);
    drop(first);
    project.wait_for_lines("trail", 2);
    project.write("go", "");
    assert_eq!(
        each(&project.wait_for_run(1, |run| run["state"] == "succeeded")["attempts"], "state"),
        "lost succeeded"
    );
    project.environments("scheduled = true").markers(&["tick"]).batch(
        "beat",
        "schedule.cron = '* * * * * *'",
        &["tick"],
    );
    project.wait_for_lines("trail", 3);
    assert_eq!(
        each(&second.with_token("admin").get("/api/v1/servers").json()["items"], "owns_the_working_folder"),
        "true"
    );
}

fn sigterm_lets_a_job_finish_and_leaves_the_rest_of_its_batch(project: &Project) {
    project.shell("slow", "", "echo slow >> trail; until [ -e go ]; do sleep 0.02; done").markers(&["next"]);
    let first = Server::start(project.batch("all", "sequential = true", &["slow", "next"]));
    first.with_token("operator").send_json("POST", "/api/v1/runs", &json!({ "name": "all" })).is(202);
    project.wait_for_lines("trail", 1);
    first.process.signal(Signal::SIGTERM);
    eventually("the drain", || (first.anonymous().get("/healthz").status == 503).then_some(()));
    project.write("go", "");
    first.process.wait().exited(0);
    assert_eq!(states(&project.ok("history show 1")), "all:running(slow:succeeded next:queued)");

    let _second = Server::start(project);
    let run = project.wait_for_run(1, |run| run["state"] == "succeeded");
    assert!(project.trail() == ["slow", "next"] && each(&run["children"][0]["attempts"], "state") == "succeeded");
    assert!(!each(&project.ok("audit list"), "action").contains("take_over"));
}

#[test]
#[cfg_attr(not(has_postgres), ignore = "needs BACKROOM_TEST_POSTGRES")]
fn a_server_in_another_folder_goes_by_the_owners_and_refuses_edits() {
    let (owner, other) = (Project::on(Backend::Postgres), Project::new());
    owner.shell("job", "", "echo the owners").secret("word", "sesame");
    other.shell("job", "", "echo a stale copy");
    other
        .write("backroom.toml", format!("{}repository = '{}'", owner.read("backroom.toml"), owner.warehouse_address()));
    let (first, second) = (Server::start(&owner), Server::start(&other));
    let developer = second.with_token("developer");
    developer.send_json("POST", "/api/v1/runs", &json!({ "name": "job" })).is(202);
    owner.wait_for_run(1, |run| run["state"] == "succeeded");
    assert_eq!(each(&owner.ok("history log 1"), "text"), "the owners");
    assert_has(text(&developer.get("/api/v1/jobs/job").json()["text"]), "the owners");
    assert_has(&developer.get("/edit/jobs/job.toml").is(409).body, &first.url);
    assert_has(&second.process.complaints(), "every server needs the same .backroom/keys");
    assert_has(&other.call("doctor").exited(1).stdout, "is not the one here");
}
