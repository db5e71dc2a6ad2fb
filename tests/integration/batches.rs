//! The order in which steps run, and what a failure does to the others.

use crate::support::assert_has;
use crate::support::project::{Project, each, states, text};
use crate::support::server::Server;

on_both_databases!(
    a_failure_skips_only_what_depends_on_it,
    steps_run_side_by_side,
    any_nesting_finishes_with_one_slot,
    a_pool_holds_across_processes,
    retries_back_off_and_keep_the_batch_id,
    two_dispatchers_never_take_the_same_attempt,
);

/// Fails if another job is between the same two lines.
const ALONE: &str = "mkdir busy; sleep 0.05; echo $batch_id >> trail; rmdir busy";

#[test]
fn declared_sequential_and_inferred_orders_hold() {
    let project = Project::new();
    project.markers(&["first", "second", "last"]);
    project.shell("writer", "writes = 'stock'", "sleep 0.2; echo writer >> trail").shell(
        "reader",
        "reads = 'STOCK'",
        "echo reader >> trail",
    );
    project.batch("inner", "sequential = true", &["first", "second", "writer"]);
    project.batch("all", "", &["last, after = 'reader'", "reader", "inner"]).ok("run all");
    assert_eq!(project.trail(), ["first", "second", "writer", "reader", "last"]);
}

fn a_failure_skips_only_what_depends_on_it(project: &Project) {
    project.markers(&["next", "apart", "tidy"]).shell("bad", "", "echo 'no extract' >&2; exit 3");
    project.batch("inner", "", &["bad"]);
    project.batch("all", "", &["inner", "next, after = 'inner'", "apart", "tidy, after = 'next', always = true"]);
    let run = project.fails("run all");
    assert_eq!(states(&run), "all:failed(inner:failed(bad:failed) next:skipped apart:succeeded tidy:succeeded)");
    assert_eq!(run["error"], "inner: bad: the command exited with status 3: no extract");
}

#[test]
fn a_step_that_may_fail_only_warns() {
    let project = Project::new();
    project.markers(&["next"]).shell("bad", "", "false").batch(
        "all",
        "",
        &["bad, on_failure = 'warn'", "next, after = 'bad'"],
    );
    assert_eq!(states(&project.ok("run all")), "all:warned(bad:failed next:succeeded)");
}

fn steps_run_side_by_side(project: &Project) {
    project.shell("meet", "timeout = '60s'", "touch \"$me\"; until [ -e a ] && [ -e b ]; do sleep 0.01; done");
    project.batch("all", "", &["meet, name = 'a', params.me = 'a'", "meet, name = 'b', params.me = 'b'"]);
    assert_eq!(states(&project.ok("run all")), "all:succeeded(a:succeeded b:succeeded)");
}

fn any_nesting_finishes_with_one_slot(project: &Project) {
    project.environments("pools.default = 1").shell("level0", "", ALONE);
    for level in 1..=3 {
        let below = format!("level{}", level - 1);
        project.batch(&format!("level{level}"), "", &[&below, &format!("{below}, name = 'twin'")]);
    }
    project.ok("run level3");
    assert_eq!(project.trail().len(), 8);
}

fn a_pool_holds_across_processes(project: &Project) {
    project.environments("pools.erp = 1").shell("pull", "pool = 'erp'", ALONE).ok("history list");
    let runs: Vec<_> = (0..4).map(|_| project.spawn("run pull")).collect();
    runs.into_iter().for_each(|run| drop(run.wait().exited(0)));
    assert_eq!(project.trail().len(), 4);
}

fn retries_back_off_and_keep_the_batch_id(project: &Project) {
    project.shell("flaky", "retries = 2\nretry_delay = '100ms'", "echo $batch_id >> trail; [ $(wc -l < trail) -eq 3 ]");
    let run = project.ok("run flaky");
    assert_eq!(
        (each(&run["attempts"], "state").as_str(), project.trail().join(" ").as_str()),
        ("failed failed succeeded", "1 1 1")
    );
    let at = |attempt: usize, field: &str| {
        text(&run["attempts"][attempt][field]).parse::<chrono::DateTime<chrono::Utc>>().unwrap()
    };
    let pause = |attempt: usize| (at(attempt, "started_at") - at(attempt - 1, "finished_at")).num_milliseconds();
    assert!(pause(1) >= 100 && pause(2) >= 200);

    let used_up = project.fails("run flaky");
    assert_eq!(each(&used_up["attempts"], "state"), "failed failed failed");
    assert_has(&project.call("history log 2").stdout, "attempt 3 failed");
}

fn two_dispatchers_never_take_the_same_attempt(project: &Project) {
    project.shell("mark", "", "echo $batch_id >> trail");
    let servers = [Server::start(project), Server::start(project)];
    let operator = servers[0].with_token("operator");
    for _ in 0..30 {
        operator.send_json("POST", "/api/v1/runs", &serde_json::json!({ "name": "mark" })).is(202);
    }
    for id in 1..=30 {
        assert_eq!(each(&project.wait_for_run(id, |run| run["state"] == "succeeded")["attempts"], "number"), "1");
    }
    let mut marked: Vec<i64> = project.trail().iter().map(|id| id.parse().unwrap()).collect();
    marked.sort();
    assert_eq!(marked, (1..=30).collect::<Vec<_>>());
}
