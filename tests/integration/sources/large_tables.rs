//! The options for large tables on PostgreSQL.

use super::fails_with;
use crate::support::database::Backend;
use crate::support::process::eventually;
use crate::support::project::Project;

const FIXTURES: &str = "select indexdef from pg_indexes where tablename = 't'
    union all select conname || pg_get_constraintdef(oid) from pg_constraint where conrelid = 't'::regclass order by 1";
const TABLE: &str = "create table shops (id bigint primary key); insert into shops values (1), (2);
    create table t (id bigint primary key, shop bigint references shops, sold_on date, batch_id bigint);
    create index by_day on t (sold_on desc) where shop > 0; insert into t values (0, 1, '2020-01-01', 0)";

fn load<'a>(project: &'a Project, target: &str, rows: &str) -> &'a Project {
    let source = "file = 'in.csv'\ncolumns = ['id int', 'shop int', 'sold_on date']";
    project.job("j", &format!("[load.from.s]\n{source}\n[load.into]\ntable = 't'\n{target}"));
    project.write("in.csv", format!("id,shop,sold_on\n{rows}"))
}

#[test]
#[cfg_attr(not(has_postgres), ignore = "needs BACKROOM_TEST_POSTGRES")]
fn indexes_and_foreign_keys_are_made_again_and_still_hold() {
    let project = Project::on(Backend::Postgres);
    let (warehouse, target) =
        (project.warehouse(), "mode = 'append'\nrebuild = ['indexes', 'foreign_keys']\nanalyze = true");
    warehouse.rows(TABLE);
    let (before, index) = (warehouse.rows(FIXTURES), || warehouse.value("select 'by_day'::regclass::oid"));
    let first_index = index();
    fails_with(load(&project, target, "1,9,2024-01-01\n"), "t_shop_fkey");
    fails_with(load(&project, target, "0,1,2024-01-01\n"), "t_pkey");
    assert_eq!(index(), first_index);

    load(&project, target, "1,2,2024-01-01\n").ok("run j");
    assert_ne!(index(), first_index);
    assert_eq!(warehouse.rows(FIXTURES), before);
    assert_eq!(warehouse.value("select count(*) from pg_stats where tablename = 't'"), "4");
}

#[test]
#[cfg_attr(not(has_postgres), ignore = "needs BACKROOM_TEST_POSTGRES")]
fn partitions_are_made_as_rows_need_them() {
    let project = Project::on(Backend::Postgres);
    let (warehouse, monthly) =
        (project.warehouse(), "mode = 'append'\npartition = { by = 'sold_on', range = 'month' }");
    let spread = || warehouse.rows("select tableoid::regclass::text, count(*) from t group by 1 order by 1");
    load(&project, monthly, "1,1,2024-01-31\n2,1,2024-02-01\n").ok("run j --date 2024-02-01");
    let second = load(&project, monthly, "3,1,2024-02-29\n4,1,2023-12-01\n").ok("run j --date 2024-02-02");
    assert_eq!(spread(), ["t_p2023_12|1", "t_p2024_01|1", "t_p2024_02|2"]);
    project.ok(&format!("backout {} --yes", second["id"]));
    assert_eq!(spread(), ["t_p2024_01|1", "t_p2024_02|1"]);

    let rows: String = (0..100).map(|id| format!("{id},1,2024-01-01\n")).collect();
    load(&project, "mode = 'fact'\nkey = 'id'\npartition = { by = 'id', hash = 3 }", &rows);
    fails_with(&project, "a load never alters a table");
    warehouse.rows("drop table t");
    project.ok("run j");
    assert_eq!(spread().len(), 3);
}

#[test]
#[cfg_attr(not(has_postgres), ignore = "needs BACKROOM_TEST_POSTGRES")]
fn readers_keep_the_old_table_until_the_new_one_is_swapped_in() {
    let project = Project::on(Backend::Postgres);
    let warehouse = project.warehouse();
    warehouse.rows(&format!("{TABLE}; create view ids as select id from t; grant select on t to public"));
    let likeness =
        || [warehouse.rows(FIXTURES), warehouse.rows("select relacl::text from pg_class where relname = 't'")];
    let before = likeness();
    let source = "columns = ['id int', 'shop int', 'sold_on date']
        command = 'echo id,shop,sold_on; seq -f %.0f,1,2024-01-01 50000; until test -e \"$project_dir/go\"; do sleep 0.05; done'";
    project.job("j", &format!("[load.from.s]\n{source}\n[load.into]\ntable = 't'\nmode = 'replace'\nswap = true"));

    let run = project.spawn("run j --json");
    let copying = "select count(*) from pg_stat_progress_copy where datname = current_database()";
    eventually("the load", || (warehouse.value(copying) == "1").then_some(()));
    assert_eq!(warehouse.value("set lock_timeout = 5000; select count(*) from ids"), "1");
    project.write("go", "");
    let run = run.wait().exited(0).json();
    assert_eq!(warehouse.value("select count(*), min(id) from ids"), "50000|1");
    assert_eq!(likeness(), before);

    project.ok(&format!("backout {} --yes", run["id"]));
    assert_eq!(warehouse.value("select id from ids"), "0");
    warehouse.rows("create table lines (id bigint references t)");
    fails_with(&project, "a foreign key that refers to it");
}

#[test]
#[cfg_attr(not(has_postgres), ignore = "needs BACKROOM_TEST_POSTGRES")]
fn only_the_partitions_of_a_slice_are_swapped() {
    let project = Project::on(Backend::Postgres);
    let (warehouse, target) =
        (project.warehouse(), "mode = 'replace'\nswap = true\npartition = { by = 'sold_on', range = 'month' }");
    load(&project, target, "1,1,2024-01-31\n2,1,2024-02-01\n3,1,2024-02-02\n").ok("run j");
    warehouse.rows("create index on t (shop)");
    let identities =
        || ["t_p2024_01", "t_p2024_02"].map(|name| warehouse.value(&format!("select '{name}'::regclass::oid")));
    let before = identities();

    let slice = format!("{target}\nwhere = \"sold_on >= '2024-02-02'\"");
    load(&project, &slice, "4,1,2024-02-02\n5,1,2024-03-01\n").ok("run j");
    assert_eq!(warehouse.rows("select id from t order by id"), ["1", "2", "4", "5"]);
    assert!(identities()[0] == before[0] && identities()[1] != before[1]);
    fails_with(load(&project, &slice, "6,1,2024-01-01\n"), "`where`");
}

#[test]
fn sqlite_loads_the_same_job_without_them() {
    let project = Project::new();
    let target = "mode = 'replace'\nswap = true\nanalyze = true\npartition = { by = 'sold_on', range = 'year' }";
    for _ in 0..2 {
        load(&project, target, "1,1,2024-01-31\n").ok("run j");
    }
    assert_eq!(project.warehouse().value("select count(*) from t"), "1");
}
