use serde_json::json;

use crate::support::assert_has;
use crate::support::project::{Project, each, states, text};
use crate::support::server::Server;

on_both_databases!(a_run_can_be_started_cancelled_and_restarted, bad_requests_get_an_answer_that_names_the_cause);

fn a_run_can_be_started_cancelled_and_restarted(project: &Project) {
    project.shell("wait", "params.v = 'usual'", "echo \"got $v\"; until [ -e go ]; do sleep 0.02; done").batch(
        "all",
        "",
        &["wait"],
    );
    let server = Server::start(project);
    let api = server.with_token("operator");
    let wanted = json!({ "name": "all", "business_date": "2024-05-29", "params": { "v": "given" } });
    assert_eq!(api.send_json("POST", "/api/v1/runs", &wanted).is(202).json()["started_by"], "operator");
    crate::support::process::eventually("the live log", || {
        (each(&api.get("/api/v1/runs/1/log").json()["items"], "text") == "got given").then_some(())
    });
    api.send("POST", "/api/v1/runs/1/restart", "").is(409);
    api.send("POST", "/api/v1/runs/1/cancel", "").is(202);
    project.wait_for_run(1, |run| run["state"] == "cancelled");
    project.write("go", "");
    api.send("POST", "/api/v1/runs/2/restart", "").is(202);
    let run = project.wait_for_run(1, |run| run["state"] == "succeeded");
    assert_eq!(
        (api.get("/api/v1/runs/1").json(), states(&run).as_str()),
        (run.clone(), "all:succeeded(wait:succeeded)")
    );
    assert_eq!(api.get("/api/v1/trace/2").json()["params"]["v"], "given");
    assert_eq!(api.get("/api/v1/batches/all").json()["plan"][0]["run"], "wait");
    assert!(each(&api.get("/api/v1/events").json()["items"], "kind").starts_with("run_queued run_finished"));
}

fn bad_requests_get_an_answer_that_names_the_cause(project: &Project) {
    project.shell("job", "params.n = 1", "echo $n");
    let server = Server::start(project);
    let api = server.with_token("admin");
    let start = |body: &str| api.send("POST", "/api/v1/runs", body);
    let cases = [
        (start("{"), 400, "not the JSON"),
        (start(r#"{"name": "job", "parms": {}}"#), 400, "unknown field `parms`"),
        (start(r#"{"name": "jb"}"#), 404, "did you mean `job`?"),
        (start(r#"{"name": "job", "params": {"n": "x"}}"#), 400, "not a whole number"),
        (start(r#"{"name": "job", "params": {"n": [1]}}"#), 400, "text, a number"),
        (start(&" ".repeat((1 << 20) + 1)), 413, "over the limit"),
        (api.get("/api/v1/runs/abc"), 404, "not a batch ID"),
        (api.get("/api/v1/runs?limit=100000"), 400, "between 1 and 1000"),
        (api.get("/api/v1/runs?state=fine"), 400, "state=fine"),
        (api.get("/api/v1/runs?q=%00"), 400, "NUL"),
        (api.get("/api/v1/jobs?env=moon"), 404, "unknown environment"),
        (api.get("/api/v1/nothing"), 404, "nothing answers"),
    ];
    for (answer, status, cause) in cases {
        assert_has(text(&answer.is(status).json()["error"]), cause);
    }
    start(r#"{"name": "job", "params": {"n": 5}}"#).is(202);
}
