//! Queries as sources: their types, watermarks and ranges.

use super::{fails_with, replacing};
use crate::support::assert_has;
use crate::support::database::Backend;
use crate::support::project::{Project, each};

on_both_databases!(
    a_query_keeps_its_values_and_types,
    a_watermark_moves_only_with_the_commit,
    an_overlap_finds_rows_that_were_committed_late,
    other_values_of_a_parameter_need_a_word_on_what_they_mean
);

fn a_query_keeps_its_values_and_types(project: &Project) {
    let warehouse = project.warehouse();
    warehouse.rows(
        "create table erp (id bigint, name text, amount decimal(12,2), due date, seen timestamp, is_paid boolean)",
    );
    warehouse.rows("insert into erp values (1, 'a,\"b\"\n\\N', -0.07, '2024-05-29', '2024-05-29 14:30:00', true), (2, '', null, null, null, null), (3, null, 1, '2024-05-30', null, false)");
    let query = "select * from erp where due is null or due <= :business_date;";
    replacing(project, &format!("connection = 'warehouse'\nquery = '{query}'")).ok("run j --date 2024-05-29");
    let rows = |table: &str| {
        warehouse.rows(&format!("select id, name, amount, due, seen, is_paid from {table} where id < 3 order by id"))
    };
    assert_eq!(rows("t"), rows("erp"));
    assert_eq!(warehouse.value("select count(*), sum(amount) from t"), "2|-0.07");

    fails_with(replacing(project, "connection = 'warehouse'\nquery = 'select nothing_here from erp'"), "nothing_here");
}

fn incremental(project: &Project, watermark: &str, target: &str) {
    let source = format!("connection = 'warehouse'\nquery = 'select id, seen from erp'\nwatermark = {{ {watermark} }}");
    let check = "[[load.checks]]\nname = 'small'\nrule = 'id < 100'";
    project.job("j", &format!("[load.from.s]\n{source}\n{check}\n[load.into]\ntable = 't'\n{target}"));
    project.warehouse().rows("create table erp (id bigint, seen timestamp)");
}

fn a_watermark_moves_only_with_the_commit(project: &Project) {
    incremental(project, "column = 'id', start = 1", "mode = 'append'");
    let (warehouse, mark) = (project.warehouse(), || each(&project.ok("watermark show"), "value"));
    let add = |ids: &str| warehouse.rows(&format!("insert into erp (id) values {ids}"));
    add("(1), (2), (9)");
    project.ok("run j --dry-run");
    assert_eq!(mark(), "1");
    let first = project.ok("run j");
    assert_eq!(first["rows_written"], 2);
    assert_eq!(project.ok("run j")["rows_written"], 0);

    add("(10), (100)");
    fails_with(project, "small");
    assert_eq!(mark(), "9");
    warehouse.rows("delete from erp where id = 100");
    let last = project.ok("run j");
    assert_eq!((mark(), warehouse.rows("select id from t order by id").join(" ")), ("10".into(), "2 9 10".into()));

    project.call(&format!("backout {} --yes", first["id"])).refused(1, "--cascade");
    project.ok(&format!("backout {} --yes", last["id"]));
    assert_eq!(mark(), "9");
    project.call("watermark set j soon").refused(2, "this watermark is a number");
    project.ok("watermark set j 10");
    assert_eq!(project.ok("run j")["rows_written"], 0);
    assert_has(&project.ok("audit list").to_string(), "watermark.set");
}

fn an_overlap_finds_rows_that_were_committed_late(project: &Project) {
    incremental(project, "column = 'seen', overlap = '10 minutes'", "mode = 'fact'\nkey = 'id'");
    let warehouse = project.warehouse();
    warehouse.rows("insert into erp values (1, '2024-05-29 12:00:00')");
    project.ok("run j");
    warehouse.rows("insert into erp values (2, '2024-05-29 11:55:00'), (3, '2024-05-29 11:45:00')");
    project.ok("run j");
    assert_eq!(warehouse.rows("select id from t order by id"), ["1", "2"]);
    assert_eq!(each(&project.ok("watermark show j"), "value"), "2024-05-29 12:00:00");
}

fn other_values_of_a_parameter_need_a_word_on_what_they_mean(project: &Project) {
    let job = |per: &str| {
        let source = format!(
            "connection = 'warehouse'\nquery = 'select id from erp where region = :region'\nwatermark = {{ column = 'id'{per} }}"
        );
        project.job(
            "j",
            &format!("params.region = 'EU'\n[load.from.s]\n{source}\n[load.into]\ntable = 't'\nmode = 'append'"),
        )
    };
    project.warehouse().rows("create table erp as select 2 as id, 'EU' as region union select 1, 'US'");
    job("").ok("run j");
    assert_has(&project.fails("run j --param region=US")["error"].to_string(), "`per = []`");
    job(", per = ['region']").ok("run j --param region=US");
    project.ok("run j --param region=EU");
    assert_eq!(project.warehouse().rows("select id from t order by id"), ["1", "2"]);
}

#[test]
fn a_watermark_on_an_expression_of_sqlite_is_compared_as_what_it_is() {
    for expression in ["strftime('%Y%m%d%H%M%S', seen)", "julianday(seen)"] {
        let project = Project::new();
        let source =
            format!("connection = 'warehouse'\nquery = \"select {expression} as v from erp\"\nwatermark.column = 'v'");
        project.job("j", &format!("[load.from.s]\n{source}\n[load.into]\ntable = 't'\nmode = 'append'"));
        project.warehouse().rows("create table erp (seen timestamp)");
        for second in 1..=3 {
            project.warehouse().rows(&format!("insert into erp values ('2024-05-29 12:00:0{second}')"));
            assert_eq!(project.ok("run j")["rows_written"], 1, "{expression}");
        }
    }
}

#[test]
#[cfg_attr(not(has_postgres), ignore = "needs BACKROOM_TEST_POSTGRES")]
fn ranges_are_read_on_their_own_connections_from_one_snapshot() {
    let project = Project::on(Backend::Postgres);
    let warehouse = project.warehouse();
    warehouse.rows("create table erp as select nullif(n, 7) as id from generate_series(-5, 19994) as n");
    let query = "select id, pg_backend_pid() as reader, pg_current_snapshot()::text as snapshot from erp";
    replacing(
        &project,
        &format!("connection = 'warehouse'\nquery = '{query}'\nparallel = {{ column = 'id', ranges = 4 }}"),
    );
    let run = project.spawn("run j");
    // Each commit meanwhile makes another snapshot.
    while !warehouse.has_table("t")
        && warehouse.value("select count(*) < 500 from pg_tables where tablename like 'noise%'") == "1"
    {
        warehouse.rows(&format!("create table noise{} ()", rand::random::<u64>()));
    }
    run.wait().exited(0);
    assert_eq!(
        warehouse.value("select count(*), count(distinct id), count(distinct reader), count(distinct snapshot) from t"),
        "20000|19999|4|1"
    );
}
