//! The Kubernetes executor. One test, since a cluster takes a while to start and loses a node at the end.

use std::io::Write;

use nix::sys::signal::Signal;
use nix::sys::stat::Mode;
use serde_json::json;

use super::cluster::Cluster;
use crate::purchasing;
use crate::support::assert_has;
use crate::support::database::Backend;
use crate::support::process::eventually;
use crate::support::project::{Project, each, text};
use crate::support::server::Server;

const IMAGE: &str = "localhost/job:1";

#[test]
#[cfg_attr(
    not(all(has_kubernetes, has_public_data, is_root)),
    ignore = "needs BACKROOM_TEST_KUBERNETES, ../shared and root"
)]
fn attempts_run_as_jobs_and_outlast_servers_and_nodes() {
    let Some(cluster) = &Cluster::enter() else { return };
    std::thread::scope(|scope| {
        for part in [
            a_job_outlasts_its_servers_and_shows_no_secret,
            cancel_and_timeout_end_the_pod,
            a_pod_that_cannot_start_says_why,
        ] {
            scope.spawn(move || part(cluster));
        }
    });
    cluster.wait_until_it_has_no_job();
    a_node_dies_in_the_middle_of_a_load(cluster);
}

fn log(project: &Project, id: i64) -> String {
    each(&project.ok(&format!("history log {id}")), "text")
}

fn wait_for_log(project: &Project, id: i64, part: &str) {
    project.wait_for_run(id, |_| true);
    eventually(part, || log(project, id).contains(part).then_some(()));
}

fn a_job_outlasts_its_servers_and_shows_no_secret(cluster: &Cluster) {
    let project = &Project::on(Backend::Postgres);
    let steps = "for step in one two three; do echo step $step $word; until [ -e $step ]; do sleep 0.1; done; done";
    cluster.take_jobs_of(project, IMAGE, "2m").secret("word", "open-sesame").shell(
        "steps",
        "shell.secrets = 'word'",
        steps,
    );
    let first = Server::start(project);
    first.with_token("operator").send_json("POST", "/api/v1/runs", &json!({ "name": "steps" })).is(202);
    wait_for_log(project, 1, "step one");
    let held = cluster.all_it_holds();
    assert!(held.contains("backroom-1-1-") && !held.contains("sesame") && !held.contains("for step"), "{held}");

    drop(first);
    project.write("one", "");
    let second = Server::start(project);
    wait_for_log(project, 1, "step two");
    second.process.signal(Signal::SIGTERM);
    second.process.wait().exited(0);
    project.write("two", "").write("three", "");
    let _third = Server::start(project);
    let run = project.wait_for_run(1, |run| !run["finished_at"].is_null());
    assert_eq!(each(&run["attempts"], "state"), "succeeded", "{}", log(project, 1));
    assert!(
        log(project, 1).matches("step ").count() == 3 && !log(project, 1).contains("sesame"),
        "{}",
        log(project, 1)
    );
}

fn cancel_and_timeout_end_the_pod(cluster: &Cluster) {
    let project = &Project::on(Backend::Postgres);
    let lingering = "trap 'echo stopped > stopped; exit 1' TERM; echo lingering; while :; do sleep 0.1; done";
    cluster.take_jobs_of(project, IMAGE, "2m").shell("linger", "", lingering).shell(
        "fail",
        "",
        "echo sorry >&2; exit 7",
    );
    project.job("slow", "timeout = '2s'\nsql.script = 'create table t as select pg_sleep(600)::text'");
    let run = project.spawn("run linger");
    wait_for_log(project, 1, "lingering");
    assert_eq!(project.ok("cancel 1")["state"], "cancelled");
    assert!(run.wait().status == Some(1) && project.read("stopped") == "stopped\n");
    assert_has(text(&project.fails("run slow")["error"]), "timed out after 2s");
    assert_eq!(project.warehouse().value("select count(*) from backroom_fences"), "1");
    assert_has(text(&project.fails("run fail")["error"]), "7");
    assert_has(&project.call("doctor").exited(0).stdout, "a runner on node");
}

fn a_pod_that_cannot_start_says_why(cluster: &Cluster) {
    let project = &Project::on(Backend::Postgres);
    cluster.take_jobs_of(project, "localhost/missing:1", "15s").sql("job", "select 1");
    let run = project.fails("run job");
    assert_has(text(&run["error"]), "did not start within 15s: ErrImageNeverPull");
}

fn a_node_dies_in_the_middle_of_a_load(cluster: &Cluster) {
    let project = &Project::on(Backend::Postgres);
    purchasing::copy(project);
    let dev =
        project.read("environments/dev.toml").replace("sqlite:.backroom/warehouse-dev.db", project.warehouse_address());
    cluster.take_jobs_of(project, IMAGE, "2m").write("environments/dev.toml", dev);
    project.write("jobs/fact_purchases.toml", format!("retries = 1\n{}", project.read("jobs/fact_purchases.toml")));
    project.ok("run dimensions --date 2024-05-29");

    // A pipe that stays open, so that the load is in its transaction, has read rows, and cannot end.
    const LINES: &str = "erp/PurchaseOrderDetail.csv";
    let whole = project.read(LINES);
    project.remove(LINES);
    nix::unistd::mkfifo(&project.path(LINES), Mode::S_IRWXU).unwrap();
    let load = project.spawn("run fact_purchases --date 2024-05-29 --json");
    let mut pipe = std::fs::File::create(project.path(LINES)).unwrap();
    pipe.write_all(whole.as_bytes()).unwrap();
    let running = project.wait_for_run(4, |run| run["attempts"][0]["rows_read"].as_i64() > Some(0));
    project.remove(LINES);
    project.write(LINES, &whole);
    cluster.kill_node(text(&running["attempts"][0]["host"]));

    let run = load.wait().exited(0).json();
    assert_eq!(each(&run["attempts"], "state"), "lost succeeded");
    assert_ne!(run["attempts"][0]["host"], run["attempts"][1]["host"]);
    project.ok("run nightly --date 2024-05-29");
    let warehouse = project.warehouse();
    let figures =
        "select count(*), count(distinct line_id), sum(quantity), min(batch_id), max(batch_id) from fact_purchases";
    assert_eq!(warehouse.value(figures), "8845|8845|2348637|4|4");
    assert_eq!(warehouse.value("select batch_id, attempt from backroom_fences"), "4|1");
    assert_eq!(warehouse.value("select round(sum(spend), 2) from vendor_spend"), "63791994.84");
}
