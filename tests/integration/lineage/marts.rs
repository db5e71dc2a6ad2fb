//! Marts of tables that other tools write.

use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};

use super::event;
use crate::support::assert_has;
use crate::support::noon::Noon;
use crate::support::project::{Project, text};

on_both_databases!(events_give_a_mart_its_status, their_past_gives_its_forecast);

fn minutes_ago(kind: &str, minutes: i64, table: &str) -> Value {
    event(
        kind,
        &(Utc::now() - TimeDelta::minutes(minutes)).to_rfc3339(),
        &format!("fill_{table}"),
        &[],
        &[&format!("dw.public.{table}")],
    )
}

fn events_give_a_mart_its_status(project: &Project) {
    let noon = Noon::in_project(project, "");
    noon.mart("tables = ['orders', 'stores', 'own']\npromised_by = '23:00'");
    project
        .shell("own", "writes = 'own'", "true")
        .import(&["orders", "stores"].map(|table| minutes_ago("COMPLETE", 24 * 60 - 30, table)));
    assert_eq!(noon.arrival()["status"], "scheduled");
    project.ok("run own");
    project.import(&[minutes_ago("COMPLETE", 9, "stores"), minutes_ago("START", 8, "orders")]);
    assert_eq!(noon.arrival()["status"], "on_time");
    project.import(&[minutes_ago("FAIL", 7, "orders")]);
    assert_eq!(noon.arrival()["status"], "at_risk");
    assert_has(text(&noon.arrival()["detail"]), "fill_orders");
    let mut dropped = minutes_ago("COMPLETE", 8, "orders");
    (dropped["run"]["runId"], dropped["outputs"][0]["facets"]) =
        ("drop".into(), json!({ "lifecycleStateChange": { "lifecycleStateChange": "DROP" } }));
    project.import(&[dropped]);
    assert_eq!(noon.arrival()["status"], "at_risk");
    project.import(&[minutes_ago("COMPLETE", 0, "orders")]);
    let arrived = noon.arrival();
    assert_eq!(
        (text(&arrived["status"]), &arrived["data_as_of"], noon.told(2)),
        ("arrived", &json!(noon.day(0)), "at_risk arrived".into())
    );
}

fn their_past_gives_its_forecast(project: &Project) {
    let noon = Noon::in_project(project, "");
    let at_three = |day| {
        event(
            "COMPLETE",
            &format!("{}T15:00:00{}", noon.day(day), Utc::now().with_timezone(&noon.zone).format("%:z")),
            "fill",
            &[],
            &["orders"],
        )
    };
    noon.mart("tables = 'orders'\npromised_by = '16:00'");
    project.import(&(-14..0).map(at_three).collect::<Vec<_>>());
    let arrival = noon.arrival();
    assert_eq!((noon.local(&arrival["expected_at"]), &arrival["data_as_of"]), ("0 15:00".into(), &json!(noon.day(-1))));
    assert_eq!(noon.mart("tables = 'orders'\npromised_by = '14:00'").arrival()["status"], "at_risk");
}
