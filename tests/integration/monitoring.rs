//! Measures, alarms, the critical path and estimates.

use serde_json::Value;

use crate::support::assert_has;
use crate::support::noon::Noon;
use crate::support::project::{Project, each, text};
use crate::support::server::Server;

on_both_databases!(a_load_is_measured_and_an_odd_one_reported, an_estimate_projects_a_sample_and_writes_nothing);

const LOAD: &str = "load.from.x = { file = 'in*.csv', columns = ['n int', 'name'] }";

fn rows(numbers: std::ops::Range<i64>) -> String {
    numbers.fold("n,name\n".to_owned(), |text, n| text + &format!("{n:07},some name\n"))
}

fn figure(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

fn a_load_is_measured_and_an_odd_one_reported(project: &Project) {
    let noon = Noon::in_project(project, "");
    project
        .job("load", &format!("{LOAD}\nload.into = {{ table = 't', mode = 'replace' }}"))
        .write("in.csv", rows(0..300));
    noon.history("load", 5);
    project.write("in.csv", rows(0..3)).ok("run load");
    let notices = noon.notices(1);
    let odd =
        notices.as_array().unwrap().iter().find(|notice| text(&notice["subject"]).contains("far smaller")).unwrap();
    assert_has(text(&odd["note"]), "3 rows, where 300 rows is usual");

    noon.mart("tables = 't'\npromised_by = '23:00'");
    let server = Server::start(project);
    let (program, user) = (server.with_token("operator"), server.signed_in("viewer"));
    let measure = &program.get("/api/v1/jobs/load/measures").is(200).json()["items"][1];
    assert_eq!((figure(&measure["rows_read_per_second"]) * figure(&measure["seconds"])).round(), 300.0);
    assert!(
        ["bytes_per_second", "cpu_seconds", "peak_memory_bytes", "io_read_bytes"]
            .iter()
            .all(|name| figure(&measure[name]) > 0.0),
        "{measure}"
    );
    assert_eq!(user.get("/jobs/load").texts("figure").len(), 11);

    server.anonymous().get("/metrics").is(401);
    let metrics = program.get("/metrics").is(200).body;
    for line in [
        "# TYPE backroom_runs gauge",
        "backroom_runs{environment=\"dev\",state=\"succeeded\"} 6",
        "backroom_job_last_rows_written{environment=\"dev\",name=\"load\"} 3",
        "backroom_mart_status{environment=\"dev\",mart=\"sales\",status=\"arrived\"} 1",
    ] {
        assert!(metrics.lines().any(|other| other == line), "{line} is not in:\n{metrics}");
    }
}

fn an_estimate_projects_a_sample_and_writes_nothing(project: &Project) {
    project.job(
        "load",
        &format!("{LOAD}\nload.into = {{ table = 't', mode = 'dimension', key = 'n', close_missing = true }}"),
    );
    project.write("in1.csv", rows(0..30_000)).write("in2.csv", rows(30_000..60_000)).shell("other", "", "true").batch(
        "all",
        "",
        &["load", "other"],
    );
    let estimate = project.ok("estimate load --sample-rows 1000");
    assert!(
        figure(&estimate["sample_rows"]) < 10_000.0 && (figure(&estimate["rows"]) / 60_000.0 - 1.0).abs() < 0.01,
        "{estimate}"
    );
    let parts = ["query_response", "retrieval", "transformation", "load"]
        .map(|part| figure(&estimate[format!("{part}_seconds")]));
    assert!(
        parts.iter().all(|part| *part > 0.0) && figure(&estimate["total_seconds"]) <= parts.iter().sum(),
        "{estimate}"
    );
    assert!(!project.warehouse().has_table("t") && project.ok("history list")[0].is_null());

    project.ok("run load");
    let whole = project.ok("estimate all --sample-rows 1000");
    assert_eq!(
        (each(&whole["children"], "name"), project.warehouse().value("select count(*) from t")),
        ("load".to_owned(), "60001".to_owned())
    );
    project.call("estimate other").refused(2, "has no load");
}

#[test]
fn a_job_that_hangs_is_reported_while_it_does_and_once() {
    let project = Project::new();
    let noon = Noon::in_project(&project, "");
    project.shell("job", "", "while [ -e hold ]; do sleep 0.05; done");
    noon.history("job", 5);
    let (server, run) = (Server::start(project.write("hold", "")), project.spawn("run job"));
    assert_has(text(&noon.notices(1)[0]["note"]), "still running after");
    drop(server);
    project.remove("hold");
    run.wait().exited(0);
    assert_eq!(project.repository().value("select count(*) from alarms"), "1");
}

#[test]
fn a_disk_that_is_low_raises_one_alarm() {
    let project = Project::new();
    let noon = Noon::in_project(&project, "disks.min_free_percent = 100");
    let server = Server::start(&project);
    let disks = server.with_token("viewer").get("/api/v1/disks").json()["items"].take();
    let count = disks.as_array().unwrap().len();
    assert_eq!(
        (each(&disks, "is_low"), noon.told(count)),
        (vec!["true"; count].join(" "), vec!["low_disk"; count].join(" "))
    );
}

#[test]
fn the_critical_path_has_slack_hot_spots_and_what_ifs() {
    let project = Project::new();
    project.environments("pools.erp = 1");
    project
        .shell("one", "pool = 'erp'", "sleep 1")
        .shell("two", "pool = 'erp'", "sleep 1")
        .shell("quick", "", "true")
        .shell("last", "", "true");
    project.batch("all", "", &["one", "two", "quick", "last, after = ['one', 'two', 'quick']"]);
    assert_eq!(project.ok("critical-path all")["without_history"].as_array().unwrap().len(), 4);
    let run = project.ok("run all");
    let took = |step: usize| figure(&run["children"][step]["attempts"][0]["duration_ms"]) / 1000.0;
    assert!(figure(&run["children"][1]["attempts"][0]["slot_wait_ms"]) > 500.0, "{run}");

    let near =
        |value: &Value, seconds: f64| assert!((figure(value) - seconds).abs() < 0.005, "{value} is not {seconds}");
    let path = project.ok("critical-path all");
    assert_eq!(
        (each(&path["steps"], "path"), each(&path["steps"], "is_critical")),
        ("one quick two last".into(), "true false true true".into())
    );
    near(&path["finish"], took(0) + took(1) + took(3));
    near(&path["steps"][1]["slack"], took(0) + took(1) - took(2));
    near(&path["hot_spots"][0]["saved_if_halved"], took(0).max(took(1)).max(took(3)) / 2.0);
    near(&project.ok("critical-path all --pool erp")["finish"], took(0).max(took(1)).max(took(2)) + took(3));
    near(&project.ok("critical-path all --job two --percent 25")["finish"], took(0) + took(1) * 0.75 + took(3));
    project.call("critical-path all --job tow").refused(2, "did you mean `two`");

    let server = Server::start(&project);
    let user = server.signed_in("viewer");
    assert_eq!(user.get("/batches/all/critical-path").is(200).attributes("rect.critical", "x").len(), 3);
    assert_has(&user.get("/batches/all/critical-path?job=two&percent=200").is(400).texts(".notice")[0], "0 to 100");
}
