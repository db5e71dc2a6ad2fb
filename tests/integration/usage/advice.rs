//! Advice, volumes, and the readers in a release document.

use serde_json::json;

use crate::support::assert_has;
use crate::support::project::{Project, items, text};
use crate::support::shop::Shop;

on_both_databases!(
    each_kind_of_advice_has_its_evidence_and_its_saving,
    growth_is_measured_and_projected,
    a_release_document_names_the_readers
);

fn each_kind_of_advice_has_its_evidence_and_its_saving(project: &Project) {
    let load = |table: &str, mode: &str| {
        project.job(table, &format!("load.from.x = {{ file = 'in.csv', columns = ['n int'] }}\nload.into = {{ table = '{table}', mode = '{mode}' }}"))
    };
    [("monthly", "replace"), ("busy", "replace"), ("early", "append"), ("unread", "replace")]
        .iter()
        .for_each(|(table, mode)| _ = load(table, mode));
    project
        .sql("summed", "create table summed as select n, count(*) as k from early group by n")
        .write("in.csv", "n\n1\n");
    project
        .batch(
            "nightly",
            "sequential = true\nschedule.cron = '0 2 * * *'",
            &["monthly", "busy", "early", "unread", "summed"],
        )
        .ok("run nightly");
    let mut queries = vec![(60, 12, "ann", "select * from monthly"), (30, 12, "ann", "select * from monthly")];
    for day in 1..=60 {
        queries.extend((8..20).map(|hour| (day, hour, "bob", "select * from busy")).chain([(
            day,
            5,
            "cat",
            "select * from early",
        )]));
    }
    project.ran(&queries);
    assert_eq!(
        project.usage("advice", &["kind", "table"]),
        "drop_aggregate:summed load_earlier:early load_less_often:monthly purge_policy:early stop_job:unread swap_in:busy"
    );
    let all = project.ok("usage report advice");
    let of = |kind: &str| items(&all).iter().find(|advice| advice["kind"] == kind).unwrap();
    assert_has(text(&of("load_less_often")["evidence"]), "loaded 30 times a month, and was read on 2 of 60 days");
    assert_has(text(&of("load_earlier")["advice"]), "before busy");
    let [run, month] =
        ["saves_seconds_a_run", "saves_seconds_a_month"].map(|field| of("stop_job")[field].as_f64().unwrap());
    assert!(run > 0.0 && (month / run - 30.0).abs() < 2.0 && of("stop_job")["is_tentative"] == false, "{all}");
    assert_eq!(
        project.usage("aggregates", &["table", "status", "queries", "made_from", "base_queries"]),
        r#"summed:dormant:0:["early"]:60"#
    );
}

fn growth_is_measured_and_projected(project: &Project) {
    project.make("create table a (n int); create index by_n on a (n)").ok("usage collect");
    assert_eq!(project.usage("volumes", &["name", "table", "bytes_a_day"]), "a:a:null by_n:a:null");
    let day = chrono::Utc::now().date_naive() - chrono::Days::new(2);
    let earlier = (chrono::Utc::now() - chrono::Days::new(2)).format("%F %T");
    project.repository().rows(&format!("update usage_days set id = id + 1, day = '{day}', last_at = '{earlier}'"));
    project.make("insert into a with recursive r (n) as (select 1 union all select n + 1 from r where n < 20000) select n from r").ok("usage collect");
    for volume in items(&project.ok("usage report volumes")) {
        let [bytes, grown, daily, later] =
            ["bytes", "bytes_grown", "bytes_a_day", "bytes_in_30_days"].map(|field| volume[field].as_f64().unwrap());
        assert!(
            grown > 100_000.0 && (daily / grown - 0.5).abs() < 0.01 && (later - bytes - 30.0 * daily).abs() < 30.0,
            "{volume}"
        );
    }
}

fn a_release_document_names_the_readers(project: &Project) {
    let shop = Shop::sound(project);
    shop.stage("1.0.0");
    project.write("log.csv", "time,user,sql\n2024-05-29 10:00,ann,select total from totals\n2024-05-30 10:00,bob,select count(*) from totals\n");
    project.ok("usage import log.csv --env test");
    project.write("ddl/warehouse/0001_rename.sql", "alter table totals rename column total to amount;");
    project
        .write("ddl/warehouse/0001_rename.down.sql", "alter table totals rename column amount to total;")
        .ok("ddl apply");
    shop.release("1.1.0");
    let document = shop.document("1.1.0", "test");
    let section = items(&document["sections"]).iter().find(|section| section["id"] == "readers-affected").unwrap();
    let rows = items(&section["blocks"][1]["table"]["rows"]);
    let readers =
        |name: &str| &rows.iter().find(|row| row[0]["text"] == name).unwrap_or_else(|| panic!("{section}"))[2]["text"];
    assert_eq!(
        [readers("totals.total"), readers("totals")],
        [&json!("ann (last on 2024-05-29)"), &json!("ann (last on 2024-05-29), bob (last on 2024-05-30)")]
    );
}
