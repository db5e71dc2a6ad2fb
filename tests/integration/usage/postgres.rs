//! A real PostgreSQL's statistics and logs.

use serde_json::json;

use crate::support::database::Backend;
use crate::support::process::{Running, eventually};
use crate::support::project::{Project, items};
use crate::support::server::Server;

impl Project {
    /// In one session, as another program would.
    fn psql(&self, statements: &[&str]) {
        let mut psql = std::process::Command::new("psql");
        psql.args(["-X", "-v", "ON_ERROR_STOP=1", self.warehouse_address()])
            .args(statements.iter().flat_map(|sql| ["-c", sql]));
        Running::start(&mut psql, "").wait().exited(0);
    }

    /// A session's scans are in the counts once it has gone.
    fn collect_when_quiet(&self) {
        let others =
            "select count(*) from pg_stat_activity where datname = current_database() and pid <> pg_backend_pid()";
        eventually("the sessions to end", || (self.warehouse().value(others) == "0").then_some(()));
        self.ok("usage collect");
    }
}

#[test]
#[cfg_attr(not(has_postgres), ignore = "needs BACKROOM_TEST_POSTGRES")]
fn scans_are_counted_across_resets_and_without_our_own() {
    let project = Project::on(Backend::Postgres);
    project.make("create table a (n int); create table b (n int); create index used on a (n); create index idle on b (n); insert into b values (1)");
    project.make("create table p (n int) partition by range (n); create table p1 partition of p default");
    project.sql("copy", "create table c as select * from b").collect_when_quiet();
    assert_eq!(project.usage("tables", &["status"]), "unknown unknown unknown unknown");

    project.ok("run copy");
    project.psql(&["set enable_seqscan = off", "select * from a where n = 1", "select * from p"]);
    project.collect_when_quiet();
    project.psql(&["select pg_stat_reset()"]);
    project.psql(&["select * from p", "select * from p1"]);
    project.collect_when_quiet();
    project.psql(&["select pg_stat_reset_single_table_counters('b'::regclass)", "create table filler as select 1"]);
    project.collect_when_quiet();
    assert_eq!(project.usage("tables --table a", &["queries", "users", "source"]), "1:null:statistics");
    assert_eq!(project.usage("dormant", &["table"]), "b c filler");
    assert_eq!(project.usage("indexes", &["index", "status", "scans"]), "idle:dormant:0 used:used:1");
    assert!(project.usage("advice", &["advice"]).contains("Drop the index idle."));
}

#[test]
#[cfg_attr(not(has_postgres), ignore = "needs BACKROOM_TEST_POSTGRES")]
fn a_server_collects_by_itself() {
    let project = Project::on(Backend::Postgres);
    project.environments("usage.collect_every = '1s'").make("create table a (n int)");
    let _server = Server::start(&project);
    eventually("a scan to be counted", || {
        project.psql(&["select * from a"]);
        (project.usage("tables", &["status"]) == "used").then_some(())
    });
}

#[test]
#[cfg_attr(not(has_postgres_logs), ignore = "needs BACKROOM_TEST_POSTGRES_LOGS")]
fn its_csvlog_and_its_jsonlog_give_each_execution_once() {
    let project = Project::on(Backend::Postgres);
    project.make(
        "create table a (n int); create table b (n int); create table c (n int); create view v as select n from a",
    );
    let database = project.warehouse().value("select current_database()");
    project.make(&format!("alter database {database} set log_statement = 'all'; alter database {database} set log_min_duration_statement = 0"));
    project.sql("own", "insert into b select n from c").shell(
        "shell",
        "",
        &format!("psql -X '{}' -c 'select * from c'", project.warehouse_address()),
    );
    ["own", "shell"].iter().for_each(|job| drop(project.ok(&format!("run {job}"))));
    project.psql(&[
        "select *\nfrom v where 'a\"\n2024-01-01 00:00:00.000 UTC,' > ''",
        "prepare p (int) as select n from a where n = $1",
        "execute p (1)",
        "execute p (2); select * from b",
    ]);
    project.psql(&["set log_statement = 'none'", "select * from a"]);
    project.write("three.sql", "select n from b where n = :client_id;\n");
    project.sh(&format!(
        "pgbench -n -M prepared -t 3 -f three.sql '{0}'; pgbench -n -M extended -t 2 -f three.sql '{0}'; pg_dump '{0}'",
        project.warehouse_address()
    ));

    let (folder, last) =
        (std::env::var("BACKROOM_TEST_POSTGRES_LOGS").unwrap(), format!("select 'the end of {database}'"));
    project.psql(&[&last]);
    let logs = ["csv", "json"].map(|format| {
        eventually("the log", || {
            Some(String::from_utf8_lossy(&std::fs::read(format!("{folder}/server.{format}")).unwrap()).into_owned())
                .filter(|log| log.contains(&last) && log.ends_with('\n'))
        })
    });
    // One line is cut off within its quotes.
    let lines: Vec<&str> = logs[0].lines().collect();
    let damaged =
        lines.iter().position(|line| line.contains(&database) && line.contains("statement: prepare p")).unwrap();
    let cut = lines[damaged].split_once(" (int)").unwrap().0;
    project
        .write("server.csv", [&lines[..damaged], &[cut], &lines[damaged + 1..]].concat().join("\n"))
        .write("server.json", &logs[1]);

    let imported = project.ok("usage import server.csv");
    assert_eq!(
        items(&imported["damaged_lines"]).iter().map(|line| &line["line"]).collect::<Vec<_>>(),
        [&json!(damaged + 1)]
    );
    assert_eq!(project.usage("tables", &["table", "queries"]), "a:4 b:6 c:0 v:1");
    let again = project.ok("usage import server.json");
    assert_eq!([&again["counted"], &again["repeated"], &again["damaged"]], [0, 9, 0]);
    project.call("usage import server.json --database other").refused(2, "none is of `other`");
}

#[test]
#[cfg_attr(not(has_postgres), ignore = "needs BACKROOM_TEST_POSTGRES")]
fn what_cannot_be_told_is_not_called_dormant() {
    let project = Project::on(Backend::Postgres);
    project.make("create table base as select 1 as x, 2 as y; create materialized view m as select * from base");
    project.make("create schema one; create schema two; create table one.t (n int); create table two.t (n int)");
    project.sql(
        "swap",
        "create table work as select 1 as n; drop table if exists swapped; alter table work rename to swapped",
    );
    for _ in 0..2 {
        project.ok("run swap");
        project.collect_when_quiet();
    }
    assert_eq!(project.usage("tables --table swapped", &["status"]), "unknown");
    project.ran(&[(1, 9, "ann", "select x from m"), (1, 9, "ann", "select * from t")]);
    assert_eq!(
        project.usage("tables", &["table", "status"]),
        "base:feeds m:used one.t:unknown swapped:dormant two.t:unknown"
    );
    assert_eq!(
        (project.usage("columns", &["column"]), project.usage("advice", &["advice"])),
        ("y".into(), "Stop the job swap.".into())
    );
}
