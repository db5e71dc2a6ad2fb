//! What loads and scripts do besides turning rows into rows.

use std::fmt::Write;

use crate::support::assert_has;
use crate::support::project::{Project, SETTINGS, each, states, text};

on_both_databases!(
    a_dry_run_shows_rows_and_writes_nothing,
    rejects_go_to_a_file,
    a_pattern_reads_every_match_and_records_each,
    a_join_larger_than_its_memory_spills,
    a_script_binds_parameters_and_is_one_transaction,
    loads_of_one_table_take_turns,
    a_ledger_that_is_behind_stops_work_until_it_is_accepted,
);

const APPEND: &str =
    "[load.from.s]\nfile = 'in.csv'\ncolumns = ['id int', 'name']\n[load.into]\ntable = 't'\nmode = 'append'\n";

fn a_dry_run_shows_rows_and_writes_nothing(project: &Project) {
    project
        .job("load", APPEND)
        .markers(&["other"])
        .batch("all", "", &["load", "other"])
        .write("in.csv", "id,name\n1,first\n2,\n");
    let trial = project.ok("run load --dry-run");
    assert_eq!((&trial["rows_read"], &trial["rows_written"]), (&2.into(), &2.into()));
    assert_eq!(trial["preview"]["rows"], serde_json::json!([["1", "first"], ["2", null]]));
    assert_has(&project.call("run all --dry-run").exited(0).stdout, "first");
    assert!(!project.path("warehouse.db").exists() && project.trail().is_empty());
    assert!(!project.warehouse().has_table("t") && !project.warehouse().has_table("backroom_ledger"));
    assert_eq!(each(&project.ok("history list"), "id"), "");

    project.ok("run load");
    project.ok("run load --dry-run");
    assert_eq!(project.warehouse().value("select count(*), (select count(*) from backroom_ledger) from t"), "2|1");
    project.write("in.csv", "id,name\nx,y\n");
    assert_has(text(&project.fails("run load --dry-run --reload")["error"]), "line 2, column 1");
}

fn rejects_go_to_a_file(project: &Project) {
    project.job("load", &format!("[load]\nmax_rejects = 1\n{APPEND}")).write("in.csv", "id,name\n1,a\nx,b\n");
    let run = project.ok("run load");
    let reject: serde_json::Value = serde_json::from_str(&project.read(".backroom/rejects/dev/1.jsonl")).unwrap();
    assert_eq!((&reject["line"], &reject["fields"]), (&3.into(), &serde_json::json!(["x", "b"])));
    let attempt = &run["attempts"][0];
    assert_eq!((&attempt["rows_rejected"], &attempt["bytes_read"]), (&1.into(), &16.into()));
    assert!(attempt["peak_memory_bytes"].as_i64() > Some(1 << 20) && attempt["duration_ms"].is_u64());
    assert_eq!(
        project.warehouse().value("select rows_read, rows_written, rows_rejected from backroom_ledger"),
        "2|1|1"
    );
}

fn a_pattern_reads_every_match_and_records_each(project: &Project) {
    project.job("load", &APPEND.replace("'in.csv'", "'in/*.csv'\nencoding = 'windows-1252'"));
    project
        .write("in/a.csv", b"id,name\n1,caf\xe9\n")
        .write("in/b.csv", "name,id\nb,2\n")
        .write("in/.part.csv", "broken");
    project.ok("run load");
    assert_eq!(project.warehouse().rows("select id, name from t order by id"), ["1|café", "2|b"]);
    assert_eq!(each(&project.ok("trace 1")["sources"], "bytes"), "15 12");
}

fn a_join_larger_than_its_memory_spills(project: &Project) {
    let rows = (0..60_000).fold("id,name\n".to_owned(), |mut rows, id| {
        writeln!(rows, "{id},{id:0>400}").unwrap();
        rows
    });
    let query =
        "select count(*) as n, sum(length(a.name) + length(b.name)) as size from s a join s b on a.name = b.name";
    project
        .job("load", &format!("[load]\nmemory_mb = 48\nquery = '{query}'\n{APPEND}"))
        .write("in.csv", rows)
        .ok("run load");
    assert_eq!(project.warehouse().value("select n, size from t"), "60000|48000000");
}

fn a_script_binds_parameters_and_is_one_transaction(project: &Project) {
    let script = "create table if not exists notes (said text, n bigint, day date, batch_id bigint);
                  insert into notes values (:said, :n + 1, :business_date, :batch_id); -- not :this
                  insert into checked values (:n);";
    project
        .job("note", "params = { said = 'x', n = 1 }\nsql.file = 'scripts/note.sql'")
        .write("scripts/note.sql", script);
    project.warehouse().rows("create table checked (n bigint check (n < 5))");
    project
        .call_with("run note --date 2024-01-02", "", |call| call.args(["--param", "said='); drop table notes; --"]))
        .exited(0);
    assert_has(text(&project.fails("run note --param n=5")["error"]), "line 3 of the script");
    assert_eq!(project.warehouse().rows("select * from notes"), ["'); drop table notes; --|2|2024-01-02|1"]);
    assert_eq!(project.warehouse().rows("select batch_id from backroom_ledger"), ["1"]);
}

fn loads_of_one_table_take_turns(project: &Project) {
    project
        .job("load", &format!("{}key = 'id'", APPEND.replace("append", "fact")))
        .write("in.csv", "id,name\n1,a\n2,b\n");
    project.ok("history list");
    let runs: Vec<_> = (0..4).map(|_| project.spawn("run load --json")).collect();
    let written: i64 = runs.into_iter().map(|run| run.wait().exited(0).json()["rows_written"].as_i64().unwrap()).sum();
    assert_eq!((written, project.warehouse().value("select count(*) from t").as_str()), (2, "2"));
}

fn a_ledger_that_is_behind_stops_work_until_it_is_accepted(project: &Project) {
    project.job("load", APPEND).write("in.csv", "id,name\n1,a\n").ok("run load");
    project.warehouse().rows("delete from backroom_ledger");
    assert_has(text(&project.fails("run load")["error"]), "is behind the repository");
    project.ok("ledger accept warehouse");
    assert_eq!(states(&project.ok("restart 2")), "load:succeeded");
}

#[test]
fn a_ledger_that_is_ahead_stops_work_until_it_is_accepted() {
    let project = Project::new();
    project.job("load", APPEND).write("in.csv", "id,name\n1,a\n");
    (0..3).for_each(|_| drop(project.ok("run load")));
    std::fs::remove_dir_all(project.path(".backroom")).unwrap();
    assert_has(text(&project.fails("run load")["error"]), "is ahead of the repository");
    project.ok("ledger accept warehouse");
    assert_eq!(project.ok("run load")["id"], 4);
}

#[test]
fn a_database_that_cannot_be_reached_is_named_without_its_password() {
    let project = Project::new();
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let url = format!("postgres://etl:hunter2hunter2@{closed}/dw");
    project
        .job("load", APPEND)
        .write("in.csv", "id,name\n1,a\n")
        .write("environments/dev.toml", format!("connections.warehouse = '{url}'"));
    let as_warehouse = project.call("run load").exited(1);
    let as_repository = project.call_with("run load", "", |call| call.env("BACKROOM_REPOSITORY", &url)).exited(1);
    for ended in [as_warehouse, as_repository] {
        assert_has(&ended.stderr, &closed.to_string());
        assert!(!format!("{ended:?}").contains("hunter2"));
    }
}

#[test]
fn a_query_reads_instants_by_the_clock_of_the_project() {
    let project = Project::new();
    project.write("backroom.toml", format!("timezone = 'America/New_York'\n{SETTINGS}"));
    let query = "select cast(at as date) as day, cast(at as timestamp) as local, at from s where at >= :window_start and at < :window_end";
    let source = "load.from.s = { file = 'in.csv', columns = ['at timestamptz'] }";
    project.job("load", &format!("load.query = '{query}'\n{source}\nload.into = {{ table = 't', mode = 'append' }}"));
    project.write("in.csv", "at\n2024-01-01T04:59:59Z\n2024-01-02T04:59:59Z\n").ok("run load --date 2024-01-01");
    let row = "2024-01-01|2024-01-01 23:59:59|2024-01-02 04:59:59+00:00";
    assert_eq!(project.warehouse().rows("select day, local, at from t"), [row]);
}

#[test]
fn long_queries_run_and_absurd_records_are_refused() {
    let project = Project::new();
    let (sum, source) = (vec!["n"; 600].join(" + "), "load.from.s = { file = '*.csv', columns = ['n int'] }");
    let into = "load.into = { table = 't', mode = 'append' }";
    project.job("load", &format!("load.query = 'select {sum} as total from s'\n{source}\n{into}"));
    project.write("in.csv", "n\n1\n").write("~$in.csv", "a spreadsheet's lock").ok("run load");
    assert_eq!(project.warehouse().value("select total from t"), "600");
    project.write("in.csv", format!("n\n{}\n", ",".repeat(100_000)));
    assert_has(
        text(&project.fails("run load --reload")["error"]),
        "line 2: the record is over the limit of 20000 fields",
    );
}

#[test]
fn sqlite_neither_makes_a_number_of_text_nor_a_folder_outside_the_project() {
    let project = Project::new();
    project.warehouse().rows("create table t (code string, batch_id int)");
    project.job("load", "load.from.s.file = 'in.csv'\nload.into = { table = 't', mode = 'append' }");
    project.write("in.csv", "code\n7\n007\n");
    assert_has(text(&project.fails("run load")["error"]), "SQLite would turn `007` into a number");
    project.write("environments/dev.toml", "connections.warehouse = 'sqlite:../no such folder/w.db'");
    assert_has(text(&project.fails("run load")["error"]), "its folder does not exist");
}
