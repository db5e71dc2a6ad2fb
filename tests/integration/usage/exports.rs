//! Query histories as CSV.

use serde_json::json;

use crate::support::assert_has;
use crate::support::project::{Project, each, text};

on_both_databases!(
    overlapping_exports_count_nothing_twice,
    a_table_is_dormant_only_if_it_was_observed_and_feeds_nothing,
    a_column_is_dormant_if_no_query_and_no_job_uses_it,
    literals_are_not_kept,
);

const TABLES: &str =
    "create table a (id int, x int, y int); create table b (id int, z int); create view v as select x from a";

fn overlapping_exports_count_nothing_twice(project: &Project) {
    let (first, twice, last) = (
        (3, 9, "ann", "select * from v"),
        (2, 9, "bob", "select x from a join b using (id)"),
        (1, 15, "ann", "SELECT 1 FROM public.A"),
    );
    assert_eq!(project.make(TABLES).ran(&[first, twice, (2, 9, "bob", "commit"), twice])["counted"], 3);
    let again = project.ran(&[twice, last, twice, twice]);
    assert_eq!((&again["counted"], &again["repeated"]), (&json!(2), &json!(2)));
    assert_eq!(project.ran(&[last, twice, first])["counted"], 0);
    assert_eq!(
        project.usage("tables", &["table", "queries", "users", "source"]),
        "a:5:2:query_log b:3:1:query_log v:1:1:query_log"
    );
    let a = &project.ok("usage report tables --table a")[0];
    assert!(
        text(&a["first_access"]).ends_with("T09:00:00Z")
            && text(&a["last_access"]).ends_with("T15:00:00Z")
            && a["observed_days"] == 2.25,
        "{a}"
    );
    assert_eq!(each(&project.ok("usage report days --table a"), "queries"), "1 3 1");
    assert_eq!(project.ok("usage report hours")[9]["queries"], 4);
    assert_eq!(project.usage("readers --table a", &["user", "queries"]), "ann:2 bob:3");
    assert_eq!(
        project.usage(&format!("tables --since {:.10}", text(&a["last_access"])), &["table", "queries", "status"]),
        "a:1:used b:0:dormant v:0:dormant"
    );
}

fn a_table_is_dormant_only_if_it_was_observed_and_feeds_nothing(project: &Project) {
    project.make("create table odd (n int); create table old (n int)");
    for (table, from) in
        [("stage", "(select 1 as n) one"), ("fact", "stage"), ("side", "fact"), ("dead_end", "side"), ("sent", "fact")]
    {
        project.sql(table, &format!("create table {table} as select n from {from}")).ok(&format!("run {table}"));
    }
    project.shell("send", "reads = 'sent'", "true").sql("late", "create table late (n int)");
    assert_eq!(
        (project.usage("dormant", &["table"]), project.usage("tables --table fact", &["status", "queries"])),
        (String::new(), "unknown:null".into())
    );

    project.ran(&[
        (200, 9, "ann", "select * from old"),
        (2, 9, "ann", "select * from fact"),
        (1, 9, "ann", "selekt * from odd"),
    ]);
    project.ok("run late");
    project.ok("usage collect");
    assert_eq!(
        project.usage("tables", &["table", "status"]),
        "dead_end:dormant fact:used late:unknown odd:unknown old:dormant sent:feeds side:dormant stage:feeds"
    );
    assert_eq!(project.usage("dormant", &["table", "jobs"]), r#"dead_end:["dead_end"] old:[] side:["side"]"#);
    assert_eq!(project.usage("unparsed", &["statement", "times"]), "? * from odd:1");
}

fn a_column_is_dormant_if_no_query_and_no_job_uses_it(project: &Project) {
    project.make("create table a (id int primary key, shown int, filtered int, summed int, idle int); create table b (p int, q int)");
    project.sql("sum", "create table s as select sum(summed) as n from a where 1 = :batch_id").ok("run sum");
    project.ran(&[(1, 9, "ann", "select shown from a where filtered > 3"), (1, 9, "ann", "select * from b")]);
    assert_eq!(project.usage("columns", &["table", "column"]), "a:idle");
}

fn literals_are_not_kept(project: &Project) {
    let queries = [
        "select x from a where y = 'Hush' -- hush",
        "selec 'hush', $$hush$$, hush",
        r#"select x from elsewhere where y = "hush""#,
        r"select x from a where y = 'it\'s hush",
    ];
    project.make(TABLES).ran(&queries.map(|sql| (1, 9, "ann", sql)));
    for table in ["usage_days", "usage_readers", "usage_unparsed", "usage_warehouses", "audit"] {
        let stored = project.repository().value(&format!("select * from {table}"));
        assert!(!stored.is_empty() && !stored.to_lowercase().contains("hush"), "{stored}");
    }
}

#[test]
fn an_export_is_read_as_people_save_it() {
    let files = [
        "time,user,sql\n2024-05-29 10:00:00,ann,\"select x, y\nfrom a\"\n",
        "\u{feff}Query history\r\n\r\nQUERY_ID;Query Text;User Name;Start Time\r\n7;select x, y from a;ann;2024-05-29 03:00:00.000 -0700\r\n;;;\r\n",
        "Date\tTime\tLogin\tStatement\r2024/05/29\t10:00\tann\tselect x, y from a\r",
        "2024-05-29T10:00:00Z,ann,\"select x, y from a\"",
        "timestamp, username, query\n1716976800, ann, select x, y from a\n",
    ];
    let project = Project::new();
    project.make(TABLES);
    for file in files {
        let imported = project.write("log.csv", file).ok("usage import log.csv");
        assert_eq!((&imported["statements"], &imported["damaged"]), (&json!(1), &json!(0)), "{file}");
    }
    project.write("log.csv", "time,user,sql\n29/05/2024 12:00,ann,\"select x, y from a\"\n");
    project
        .call("usage import log.csv")
        .refused(2, "line 2: its time is not like 2024-05-29 14:30:00; for another order, give --time-format");
    project
        .call_with("usage import log.csv --timezone Europe/Berlin", "", |call| {
            call.args(["--time-format", "%d/%m/%Y %H:%M"])
        })
        .exited(0);
    assert_eq!(project.usage("tables --table a", &["queries", "first_access"]), "1:2024-05-29T10:00:00Z");
    project
        .write("log.csv", "day,who,what\n")
        .call("usage import log.csv")
        .refused(2, "needs columns headed `time`, `user` and `sql`");
}

#[test]
fn a_damaged_line_is_named_and_loses_no_other() {
    let project = Project::new();
    let lines = [
        "time,user,sql",
        "2024-05-29 10:00:01,ann,\"select * from a where",
        "2024-05-29 10:00:02,ann,select * from a",
        "2024-05-29 10:00:03,ann,\"select *",
        "from a\"",
        "\0\u{1}junk",
        "never,ann,select * from a",
        "2024-05-29 10:00:04,ann,\"select * fr",
        "2024-05-29 10:00:05,ann,select * from a",
    ];
    let ended = project.make(TABLES).write("log.csv", lines.join("\n")).call("usage import log.csv --json").exited(0);
    assert_eq!((each(&ended.json()["damaged_lines"], "line"), &ended.json()["counted"]), ("2 6 7 8".into(), &json!(3)));
    assert_has(&ended.stderr, "log.csv, line 7: its time");
}

#[test]
fn old_usage_is_pruned_with_what_keeps_it_from_being_counted_twice() {
    let (project, queries) = (Project::new(), [(900, 9, "ann", "select * from a"), (1, 9, "bob", "select * from a")]);
    project.make(TABLES).ran(&queries);
    project.ok("prune --yes");
    assert_eq!(project.usage("tables --table a", &["queries", "users"]), "1:1");
    assert_eq!(project.ran(&queries)["counted"], 1);
}
