//! Forecasts from real runs. Only lower bounds on time are asserted, which a busy machine cannot break.

use serde_json::Value;

use crate::support::assert_has;
use crate::support::noon::{Noon, moment};
use crate::support::process::eventually;
use crate::support::project::{Project, text};
use crate::support::server::Server;

on_both_databases!(a_forecast_past_the_promise_is_a_risk_before_anything_runs);

fn seconds_after_start(arrival: &Value, time: &str) -> f64 {
    (moment(&arrival[time]) - moment(&arrival["starts_at"])).as_seconds_f64()
}

fn a_forecast_past_the_promise_is_a_risk_before_anything_runs(project: &Project) {
    let noon = Noon::in_project(project, "scheduled = true\npools.erp = 1");
    for name in ["a", "b", "c"] {
        project.shell(name, &format!("writes = '{name}'\npool = 'erp'"), "sleep 0.5");
    }
    project.batch("nightly", "schedule.cron = '0 20 * * *'", &["a", "b", "c"]);
    noon.mart("tables = ['a', 'b', 'c']\npromised_by = '20:00:01'").history("nightly", 2);
    let unsure = noon.arrival();
    assert_eq!(
        (text(&unsure["status"]), &unsure["expected_at"], &unsure["too_little_history"]),
        ("scheduled", &Value::Null, &true.into())
    );

    noon.history("nightly", 2);
    let arrival = noon.arrival();
    let [earliest, expected, latest] =
        ["earliest", "expected_at", "latest"].map(|time| seconds_after_start(&arrival, time));
    // Each job alone would keep the promise, but the pool makes them take turns.
    assert!(earliest <= expected && expected > 1.3 && expected < latest, "{arrival}");
    assert_eq!((text(&arrival["status"]), noon.told(1).as_str()), ("at_risk", "at_risk"));
}

#[test]
fn a_file_that_is_later_than_ever_is_a_risk() {
    let project = Project::new();
    let noon = Noon::in_project(&project, "");
    let wait = "wait = { file = '{{ business_date }}.done', settle = '10ms', description = \"the bank's statement\" }";
    project.shell("load", &format!("writes = 't'\n{wait}"), "true");
    (-3..0).for_each(|day| _ = project.write(&format!("{}.done", noon.day(day)), ""));
    noon.mart(&format!("tables = 't'\npromised_by = '{}'", noon.time(120))).history("load", 3);
    let (_server, run) = (Server::start(&project), project.spawn("run load"));
    assert_eq!(noon.notices(1)[0]["message"], "Waiting for the bank's statement, which is later than usual.");
    project.write(&format!("{}.done", noon.day(0)), "");
    run.wait().exited(0);
    assert_eq!(noon.told(2), "at_risk arrived");
}

#[test]
fn real_forecasts_are_kept_and_judged() {
    let project = Project::new();
    let noon = Noon::in_project(&project, "");
    project.shell("load", "writes = 't'", "while [ -e hold ]; do sleep 0.05; done");
    noon.mart("tables = 't'\npromised_by = '23:00'").history("load", 3);
    let (server, run) = (Server::start(project.write("hold", "")), project.spawn("run load"));
    eventually("a forecast", || {
        (project.repository().value("select count(*) from promises where forecasts <> '[]'") == "1").then_some(())
    });
    let loading = noon.arrival();
    assert!(loading["status"] == "on_time" && loading["expected_at"].is_string(), "{loading}");
    project.remove("hold");
    run.wait().exited(0);
    let mart = eventually("the verdict", || {
        Some(project.ok("mart show sales")).filter(|mart| mart["accuracy"]["forecasts"] == 1)
    });
    let past = &mart["history"][0];
    let error = (moment(&past["arrived_at"]) - moment(&past["forecast"]["expected_at"])).abs().as_seconds_f64();
    assert!((mart["accuracy"]["mean_error_seconds"].as_f64().unwrap() - error).abs() < 1e-3, "{mart}");
    assert_has(&server.signed_in("viewer").get("/marts/sales").texts("#accuracy")[0], "of 1 arrival in range");
}
