//! The origins of columns in SQL jobs.

use std::collections::BTreeSet;

use super::{items, peer, short};
use crate::support::assert_has;
use crate::support::database::Backend;
use crate::support::project::{Project, text};

on_both_databases!(queries_are_followed, statements_are_followed);

const TABLES: &str = "create table a (id int primary key, x int, y int); create table b (id int, z int);
    create view v (vid, total) as select a.id, x + z from a join b on a.id = b.id; create view w as select total as t from v;";

/// Each case is a script that writes `t`, and the origins of its columns.
#[track_caller]
fn check(project: &Project, cases: &[(&str, &str)]) {
    project.sql("tables", TABLES).ok("run tables");
    let mut wrong = Vec::new();
    for (number, (script, expected)) in cases.iter().enumerate() {
        let table = format!("t{number}");
        project.sql(&table, &script.replace('@', &table)).ok(&format!("run {table}"));
        let found = project.origins(&table).replace(&format!("[{table}]"), "job").replace(&table, "@");
        wrong.extend((found != *expected).then(|| format!("{script}\n  gives {found}\n  not   {expected}")));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn queries_are_followed(project: &Project) {
    check(
        project,
        &[
            ("create table @ as select * from a", "id<a.id x<a.x y<a.y"),
            ("create table @ as select * from a join b using (id)", "id<a.id,b.id x<a.x y<a.y z<b.z"),
            ("create table @ as select B.*, X * 2 as twice from a, b where y > 0", "id<b.id z<b.z twice<a.x"),
            ("create table @ as select count(*) as n, 1 as one, max(x) as m from a group by y", "n<job one<job m<a.x"),
            ("create table @ as with a as (select z as x from b), c (k) as (select x from a) select k from c", "k<b.z"),
            ("create table @ as select x from a union all select z from b except select y from a", "x<a.x,b.z"),
            (
                "create table @ as select (select max(z) from b where b.id = a.id) as m, q from a, (select y as q from a) s",
                "m<b.z q<a.y",
            ),
            (
                "create table @ as select case when x > 0 then y end as c, sum(x) over (partition by id) as s from a",
                "c<a.x,a.y s<a.id,a.x",
            ),
            ("create table @ as select * from w", "t<a.x,b.z"),
            (
                "create table @ as with recursive r (p, q) as (select x, y from a union select q, p from r) select p from r",
                "p<a.x,a.y",
            ),
        ],
    );
    assert_eq!(project.edges("t8 --up 1"), "[t8]>t8 a>[t8] b>[t8] v>[t8] w>[t8]");
}

fn statements_are_followed(project: &Project) {
    let mut cases = vec![
        ("create table @ (p int, q int); insert into @ select z, id from b", "p<b.z q<b.id"),
        ("create table @ (p int, q int); insert into @ (q) select x from a", "p< q<a.x"),
        ("create table @ (p int, q int); update @ set p = z + q from b where b.id = q", "p<b.z,@.q q<"),
        ("create table @ (p int, q int); update @ set (p, q) = (select y, x from a)", "p<a.y q<a.x"),
        (
            "create table @ (p int primary key, q int); insert into @ select id, x from a where true on conflict (p) do update set q = excluded.p",
            "p<a.id q<a.id,a.x",
        ),
        ("create temp table s as select x + y as n from a; create table @ as select n from s", "n<a.x,a.y"),
        ("create table s as select z from b; alter table s rename to @", "z<b.z"),
        ("create table @ as select x from a; alter table @ rename column x to w", "w<a.x"),
        (
            "create table n as select x from a; create table @ as select z as x from b; drop table @; alter table n rename to @",
            "x<a.x",
        ),
    ];
    if project.backend() == Backend::Postgres {
        cases.extend([
            ("create table @ (p int, q int); merge into @ using a on id = p when matched then update set q = y when not matched then insert values (id, x)", "p<a.id q<a.x,a.y"),
            ("create table @ (p int); with gone as (delete from b returning z) insert into @ select z from gone", "p<b.z"),
            ("select l.n into @ from a, lateral (select x + y as n) l", "n<a.x,a.y"),
("create table @ as select z from only b", "z<b.z"),
            ("create function f() returns setof int language sql as 'select 1'; create table @ as select n from f() n", "n<?"),
        ]);
    } else {
        cases.push(("create table @ as select x from a where x is not 3", "x<?"));
    }
    check(project, &cases);
}

#[test]
#[cfg_attr(not(has_postgres), ignore = "needs BACKROOM_TEST_POSTGRES")]
fn what_a_procedure_does_is_unknown() {
    let project = Project::on(Backend::Postgres);
    project.sql("tables", TABLES).ok("run tables");
    project
        .job(
            "hidden",
            "reads = 'a'\nwrites = 'b'\nsql.script = 'do $$ begin insert into b select id, x from a; end $$'",
        )
        .ok("run hidden");
    assert_eq!(project.origins("b"), "id<? z<?");
    assert_has(
        &project.call("lineage show b").exited(0).stdout,
        "Unknown in hidden: the `do` on line 1 is not followed.",
    );
}

#[test]
#[cfg_attr(
    not(all(has_postgres, has_python_peers)),
    ignore = "needs BACKROOM_TEST_POSTGRES and BACKROOM_TEST_PYTHON_PACKAGES"
)]
fn sqlglot_finds_the_same_in_the_queries_of_tpc_h() {
    let (project, theirs) = (Project::on(Backend::Postgres), peer("tpch.py", "", |python| python).exited(0).json());
    items(&theirs["tables"]).iter().for_each(|sql| drop(project.warehouse().rows(text(sql))));
    let queries: Vec<_> = (1..).map(|number| format!("q{number}")).zip(items(&theirs["queries"])).collect();
    for (name, query) in &queries {
        project.sql(name, &format!("create table {name} as {}", text(&query["sql"]))).ok(&format!("run {name}"));
    }
    let (graph, mut differences, mut columns) = (project.ok("lineage export"), Vec::new(), 0);
    let as_set = |list| items(list).iter().map(|item| text(item).to_owned()).collect::<BTreeSet<_>>();
    for (name, query) in &queries {
        let into = |list: &str| {
            items(&graph[list])
                .iter()
                .filter(|edge| short(&edge["to"]["name"]) == name && edge["from"]["kind"] != "job")
        };
        assert_eq!(
            into("edges").map(|edge| short(&edge["from"]["name"]).to_owned()).collect::<BTreeSet<_>>(),
            as_set(&query["tables"]),
            "{name}"
        );
        let own =
            items(&items(&graph["datasets"]).iter().find(|dataset| dataset["table"] == **name).unwrap()["columns"]);
        assert_eq!(own.len(), items(&query["columns"]).len());
        for (column, origins) in own.iter().map(|field| text(&field["name"])).zip(items(&query["columns"])) {
            let edges = into("column_edges").filter(|edge| edge["to"]["column"] == column);
            let ours: BTreeSet<_> = edges
                .map(|edge| format!("{}.{}", short(&edge["from"]["name"]), text(&edge["from"]["column"])))
                .collect();
            differences
                .extend(ours.symmetric_difference(&as_set(origins)).map(|origin| format!("{name}.{column}: {origin}")));
            columns += 1;
        }
    }
    assert_eq!((queries.len(), columns, items(&graph["column_edges"]).len(), differences), (22, 76, 89, Vec::new()));
}

#[test]
#[cfg_attr(not(has_postgres), ignore = "needs BACKROOM_TEST_POSTGRES")]
fn a_view_over_a_schema_that_is_closed_to_the_job_is_followed() {
    let project = Project::on(Backend::Postgres);
    project.warehouse().rows("create schema closed; create table closed.t (x int); create view v as select x from closed.t; grant select on v to pg_monitor");
    project.sql("read", "set local role pg_monitor; create temp table s as select x from v; reset role; create table o as select x from s").ok("run read");
    assert_eq!(project.origins("o"), "x<t.x");
}
