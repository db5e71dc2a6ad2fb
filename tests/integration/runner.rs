//! The protocol of orders and reports, and executors that speak it.

use serde_json::{Value, json};

use crate::support::assert_has;
use crate::support::project::{BINARY, Project, SETTINGS, each, text};

on_both_databases!(an_order_commits_once_and_never_after_its_fence);

fn order(project: &Project, nonce: &str, attempt: i32, work: Value) -> Value {
    json!({
        "version": 1, "batch_id": 7, "attempt": attempt, "nonce": format!("{nonce}{}{}", std::process::id(), project.backend() as u8),
        "job": "trial", "environment": "dev", "business_date": "2024-05-29", "timezone": "UTC", "snapshot": "none",
        "project_dir": project.path(""), "work": work,
        "warehouse": { "connection": "warehouse", "url": project.warehouse_address() },
    })
}

fn obey(project: &Project, order: &Value) -> Value {
    project
        .call_with("runner", &order.to_string(), |call| call)
        .stdout
        .lines()
        .map(|line| line.parse::<Value>().unwrap())
        .collect()
}

fn an_order_commits_once_and_never_after_its_fence(project: &Project) {
    project.warehouse().rows("create table t (n integer)");
    let insert = || json!({ "sql": { "script": "insert into t values (1)", "transaction": true } });
    let status = |nonce, attempt, work| {
        obey(project, &order(project, nonce, attempt, work)).as_array().unwrap().last().unwrap()["status"].clone()
    };
    assert_eq!([status("a", 1, insert()), status("a", 2, insert()), status("a", 2, json!("fence"))], ["succeeded"; 3]);
    assert_eq!([status("b", 1, json!("fence")), status("b", 1, insert())], ["fenced", "failed"]);
    assert_eq!(project.warehouse().value("select count(*) from t"), "1");
}

#[test]
fn reports_are_numbered_and_end_with_a_result() {
    let project = Project::new();
    let reports = obey(
        &project,
        &order(&project, "c", 1, json!({ "shell": { "command": "echo hello; echo n=1 > $BACKROOM_OUTPUT" } })),
    );
    let (numbers, kinds) = (each(&reports, "number"), each(&reports, "type"));
    assert!(numbers.starts_with("1 2 3 4"), "{numbers}");
    assert_eq!(kinds.replace("progress ", ""), "started log outputs result");
}

#[test]
fn an_order_of_another_version_is_refused() {
    let project = Project::new();
    project.call_with("runner", "{\"version\": 2}", |call| call).refused(2, "takes orders of version 1, not 2");
    project.call_with("runner", "hello", |call| call).refused(2, "is not an order");
}

#[test]
fn a_command_executor_takes_the_jobs_of_its_pool() {
    let project = Project::new();
    let executors = format!("[executors.etl1]\npools = 'remote'\ncommand = \"tee order.json | '{BINARY}' runner\"\n");
    project.write("backroom.toml", format!("{SETTINGS}{executors}")).environments("pools.remote = 2");
    project
        .job("there", "pool = 'remote'\nshell.command = 'sh scripts/greet.sh'")
        .write("scripts/greet.sh", "echo from the snapshot");
    let run = project.markers(&["here"]).batch("all", "", &["here", "there"]).ok("run all");
    assert_eq!([0, 1].map(|step| each(&run["children"][step]["attempts"], "executor")), ["local", "etl1"]);
    assert_eq!(each(&project.ok("history log 3"), "text"), "from the snapshot");
    assert_eq!(project.read("order.json").parse::<Value>().unwrap()["job"], "there");
}

#[test]
fn an_executor_that_is_no_runner_is_named() {
    let project = Project::new();
    project.write("backroom.toml", format!("{SETTINGS}executors.etl1.command = 'echo no route to host >&2; exit 255'"));
    let error = project.markers(&["job"]).fails("run job")["error"].take();
    assert_has(text(&error), "the executor `etl1` ended without a result");
    assert_has(text(&error), "no route to host");
}

#[test]
fn a_shell_job_stops_at_its_first_failure_and_is_measured() {
    let project = Project::new();
    project.shell(
        "busy",
        "",
        "i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done; printf 'odd \\377 byte\\n'; false; touch reached",
    );
    let attempt = project.fails("run busy")["attempts"][0].take();
    assert!(attempt["cpu_ms"].as_i64() > Some(0) && attempt["peak_memory_bytes"].as_i64() > Some(0), "{attempt}");
    assert!(!project.path("reached").exists());
    assert_has(&project.call("history log 1").stdout, "odd \u{fffd} byte");
}
