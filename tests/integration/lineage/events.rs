//! Other tools' OpenLineage events.

use std::path::Path;

use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;
use serde_json::{Value, json};

use super::{PUBLIC_DATA, event, items, peer};
use crate::support::assert_has;
use crate::support::project::{Project, each, text};
use crate::support::server::Server;

on_both_databases!(
    #[cfg_attr(not(has_public_data), ignore = "needs ../shared/data")]
    real_events_give_one_graph_in_any_order,
    a_bad_event_is_refused_with_its_cause_and_nothing_is_stored,
    events_from_many_clients_are_all_kept,
);

const NOON: &str = "2024-05-29T12:00:00Z";

/// Of a folder's files, or of one file.
fn public_events(path: &str) -> Vec<Value> {
    let files = walkdir::WalkDir::new(Path::new(PUBLIC_DATA).join("openlineage").join(path))
        .sort_by_file_name()
        .into_iter()
        .map(Result::unwrap);
    let texts = files
        .filter(|file| file.path().extension().is_some_and(|end| end == "json"))
        .map(|file| std::fs::read(file.path()).unwrap());
    texts
        .map(|text| serde_json::from_slice::<Value>(&text).unwrap())
        .flat_map(|value| value.as_array().cloned().unwrap_or(vec![value]))
        .collect()
}

#[test]
#[cfg_attr(not(has_public_data), ignore = "needs ../shared/data")]
fn the_public_scenarios_have_their_known_sizes() {
    assert_eq!(Project::new().import(&public_events("marquez/metadata.json")).counts(), [13, 13, 13, 27, 39]);
    assert_eq!(Project::new().import(&public_events("compatibility-tests/airflow")).counts(), [16, 16, 13, 24, 16]);
    let spark = Project::new();
    assert_eq!(
        spark.import(&public_events("compatibility-tests/CLL")).edges("tbl1 --column trans --up 1"),
        "cll_source1.a>tbl1.trans cll_source1.b>tbl1.trans cll_source2.a>tbl1.trans"
    );
}

fn real_events_give_one_graph_in_any_order(project: &Project) {
    let mut events =
        ["marquez", "compatibility-tests", "spec/tests/example_full_event.json"].map(public_events).concat();
    let expected = Project::new().import(&events).ok("lineage export");
    events.extend_from_within(..);
    events.shuffle(&mut ChaCha8Rng::seed_from_u64(8));
    let server = Server::start(project);
    let client = server.with_token("developer");
    let new: i64 = events
        .iter()
        .map(|event| client.send_json("POST", "/api/v1/lineage", event).is(200).json()["new"].as_i64().unwrap())
        .sum();
    assert_eq!(project.ok("lineage export"), expected);

    let kept = project.call("lineage export --format received").exited(0).stdout;
    assert!(kept.lines().count() as i64 == new && events.iter().all(|event| kept.contains(&event.to_string())));
    for entry in items(&project.ok("lineage list")) {
        client.get(&format!("/lineage/{}?env=dev", text(&entry["id"]))).is(200);
    }
}

#[test]
fn a_file_holds_an_event_an_array_or_lines() {
    let (start, end) =
        (event("START", NOON, "j", &["a"], &[]), event("COMPLETE", "2024-05-29T12:05:00", "j", &[], &["b"]));
    for content in [
        format!("{end}\r\n\r\n{start}\r\n"),
        format!("\u{feff}[{start:#},{end:#}]"),
        format!("{start:#}{end:#}{start:#}"),
    ] {
        let project = Project::new();
        assert_eq!(project.write("in.json", content).ok("lineage import in.json")["new"], 2);
        assert_eq!(
            (project.edges("b"), each(&project.ok("lineage export")["runs"], "state")),
            ("[j]>b a>[j]".into(), "succeeded".into())
        );
        assert_eq!(project.ok("lineage import in.json")["new"], 0);
    }
    let project = Project::new();
    project.write("good.json", start.to_string()).write("bad.json", format!("{end}\n{{}}\n"));
    project
        .call("lineage import good.json bad.json")
        .refused(2, "bad.json: event 2, on line 2: `eventTime` is missing");
    assert_eq!(project.counts(), [0; 5]);
}

fn a_bad_event_is_refused_with_its_cause_and_nothing_is_stored(project: &Project) {
    let (server, good) = (Server::start(project), event("COMPLETE", NOON, "j", &["a"], &["b"]));
    let with = |pointer: &str, value: Value| {
        let mut changed = good.clone();
        *changed.pointer_mut(pointer).unwrap() = value;
        changed.to_string()
    };
    let cases = [
        (String::new(), 400, "it is empty"),
        ("{\"eventTime\":".to_owned(), 400, "not valid JSON"),
        ("7".to_owned(), 400, "is a JSON object"),
        ("[".repeat(100_000), 400, "not valid JSON"),
        (with("/eventTime", "soon".into()), 400, "`eventTime`"),
        (with("/eventType", "DONE".into()), 400, "`eventType` is `DONE`"),
        (with("/run/runId", 7.into()), 400, "`run.runId` must be text"),
        (with("/job", Value::Null), 400, "`job.namespace` is missing"),
        (with("/inputs", "a".into()), 400, "`inputs` must be a list"),
        (with("/outputs/0/name", "a\0".into()), 400, "`outputs[0].name` holds a NUL"),
        (format!("[{good},{{}}]"), 400, "event 2"),
        (with("/job/name", "j".repeat(8 << 20).into()), 413, "8 MiB"),
    ];
    let client = server.with_token("developer");
    for (body, status, cause) in cases {
        assert_has(text(&client.send("POST", "/api/v1/lineage", &body).is(status).json()["error"]), cause);
    }
    assert_has(
        &client.with("content-encoding", "gzip").send_json("POST", "/api/v1/lineage", &good).is(400).body,
        "gzip",
    );
    client.send_json("POST", "/api/v1/lineage?env=prod", &good).is(403);
    server.with_token("viewer").send_json("POST", "/api/v1/lineage", &good).is(403);
    assert_eq!(
        (project.counts(), project.repository().value("select count(*) from lineage_events")),
        ([0; 5], "0".into())
    );
}

fn events_from_many_clients_are_all_kept(project: &Project) {
    let server = Server::start(project);
    let client = &server.with_token("operator");
    std::thread::scope(|scope| {
        for kind in ["START", "RUNNING", "COMPLETE", "COMPLETE"] {
            let events =
                (0..30).map(move |job| event(kind, NOON, &format!("j{job}"), &["shared"], &[&format!("t{job}")]));
            scope.spawn(|| events.for_each(|event| drop(client.send_json("POST", "/api/v1/lineage", &event).is(200))));
        }
    });
    drop(server);
    assert_eq!(
        (project.counts(), project.repository().value("select count(*) from lineage_events")),
        ([30, 30, 31, 60, 0], "90".into())
    );
    assert!(items(&project.ok("lineage export")["runs"]).iter().all(|run| run["state"] == "succeeded"));
}

#[test]
#[cfg_attr(not(has_python_peers), ignore = "needs BACKROOM_TEST_PYTHON_PACKAGES")]
fn the_python_client_reports_with_an_api_key_and_gzip() {
    let project = Project::new();
    let server = Server::start(&project);
    let report = |key: &str| {
        let transport = json!({ "type": "http", "url": server.url, "compression": "gzip", "auth": { "type": "api_key", "apiKey": key } });
        peer("report_a_run.py", "", |python| python.env("OPENLINEAGE__TRANSPORT", transport.to_string()))
    };
    report("brt_wrong").refused(1, "401");
    report(&project.token("operator")).exited(0);
    assert_eq!(
        (project.counts(), project.edges("totals --column total")),
        ([1, 1, 2, 2, 1], "orders.amount>totals.total".into())
    );
}

#[test]
fn what_python_writes_in_place_of_json_is_taken_and_kept() {
    let mut sent = event("FAIL", "2024-05-29T12:00Z", "j", &["a"], &["b"]);
    sent["run"]["facets"] = json!({ "errorMessage": { "message": "NaN in caf#" }, "metrics": "@" });
    let (project, sent) =
        (Project::new(), sent.to_string().replace('#', r"\udce9 \ud83d\ude00").replace("\"@\"", "[NaN, -Infinity]"));
    project.write("in.json", &sent).ok("lineage import in.json");
    assert_eq!(project.ok("lineage export")["runs"][0]["error"], "NaN in caf\u{fffd} 😀");
    assert_eq!(project.call("lineage export --format received").exited(0).stdout.trim(), sent);
}
