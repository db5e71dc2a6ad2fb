//! DDL: writing it, applying it, and taking it back.

use crate::support::assert_has;
use crate::support::project::{Project, each, text};
use crate::support::shop::Shop;

on_both_databases!(
    a_new_column_reaches_an_environment_that_has_never_run,
    a_wider_type_is_written_applied_and_undone,
    a_file_that_fails_changes_nothing,
    a_way_back_must_leave_the_tables_as_they_were,
    an_edited_file_is_refused_and_drift_is_reported,
);

fn a_new_column_reaches_an_environment_that_has_never_run(project: &Project) {
    let shop = Shop::sound(project);
    project.ok("run nightly");
    project.write("ddl/warehouse/0001_index.sql", "create index by_amount on sales (amount);");
    project.write("ddl/warehouse/0001_index.down.sql", "drop index by_amount;");
    shop.add_column();
    project.write(
        "ddl/warehouse/0003_view.sql",
        "create view tills as select till from sales;\ngrant select on tills to public;",
    );
    project.write("ddl/warehouse/0003_view.down.sql", "drop view tills;").ok("ddl apply");
    assert_eq!(project.ok("ddl create")["files"], serde_json::json!([]));
    shop.ship("1.0");
    project.ok("run nightly --env prod");
    assert_eq!(shop.warehouse("prod").rows("select till from tills order by 1"), ["7", "8"]);
    assert_eq!(each(&project.ok("ddl status --env prod"), "state"), "applied applied applied");
    project.call("ddl apply --env prod").refused(1, "only with a release");
}

fn a_wider_type_is_written_applied_and_undone(project: &Project) {
    let shop = Shop::sound(project);
    project.ok("ddl create");
    project.ok("ddl apply");
    assert_eq!(shop.warehouse("dev").value("select count(*) from sales"), "0");
    project.ok("run nightly");

    shop.edit("jobs/items.toml", "(8,2)", "(12,4)").edit("jobs/sales.toml", "(8,2)", "(12,4)").add_column();
    project.write("sales.csv", "id,item,amount,till\n3,pen,0.1234,9\n").ok("run nightly");
    assert_eq!(
        shop.warehouse("dev").rows("select amount, till from sales order by id"),
        ["2.5|NULL", "4|NULL", "0.1234|9"]
    );
    assert_has(
        &project.call("ddl undo").exited(1).stdout,
        "It drops the column sales.till, which has a value in 1 row.",
    );
    project.ok("ddl undo --yes");
    assert!(!shop.has_column("dev", "sales", "till"));
    assert_eq!(each(&project.ok("ddl status"), "state"), "applied pending");
}

fn a_file_that_fails_changes_nothing(project: &Project) {
    let shop = Shop::sound(project);
    shop.stage("1.0");
    project.write("ddl/warehouse/0001_good.sql", "create table good (a int);");
    project.write("ddl/warehouse/0002_bad.sql", "-- It is not there.\ninsert into nowhere values (1);");
    project.call("ddl apply").refused(1, "0002_bad.sql, line 2");
    shop.release("1.1");
    assert_has(&shop.failing("1.1", "test"), "0002_bad.sql, line 2");
    project.call("release promote 1.1 --env test --yes --emergency now").refused(1, "cannot be applied");
    assert!(!shop.warehouse("dev").has_table("good") && !shop.warehouse("test").has_table("good"));
    project.ok("run nightly --env test");
}

fn an_edited_file_is_refused_and_drift_is_reported(project: &Project) {
    let (shop, file) = (Shop::sound(project), "ddl/warehouse/0001_till.sql");
    shop.stage("1.0").add_column().stage("1.1");
    project.write(file, format!("-- For the tills.\r\n{}", project.read(file)));
    shop.release("1.2");
    shop.warehouse("test").rows("alter table sales add column by_hand text");
    project.ok("param set least 1 --env test --reason trial");
    let plan = project.call("release promote 1.2 --env test --yes").exited(0).stdout;
    assert_has(&plan, "sales has a column by_hand");
    assert_has(text(&shop.document("1.2", "test")["drift"][1]), "least with 1: trial");

    shop.edit(file, "\"till\"", "\"drawer\"").release("1.3");
    project
        .call("release promote 1.3 --env test --yes")
        .refused(1, "0001_till.sql was edited after it had been applied");
}

#[test]
fn check_names_what_cannot_be_ddl() {
    let project = Project::new();
    for (file, content, cause) in [
        ("ddl/warehouse/first.sql", "select 1", "ddl/CONNECTION/0001_name.sql"),
        ("ddl/warehous/0001_a.sql", "select 1", "warehous"),
        ("ddl/warehouse/0001_a.down.sql", "select 1", "has no 0001_a.sql"),
        ("ddl/warehouse/0001_a.sql", "select 1;\ncommit;", "0001_a.sql:2"),
        ("ddl/warehouse/0001_a.sql", "create index concurrently i on t (a)", "cannot run in a transaction"),
    ] {
        let checked = project.write(file, content).call("check").exited(2);
        assert_has(&(checked.stdout + &checked.stderr), cause);
        project.remove(file);
    }
}

fn a_way_back_must_leave_the_tables_as_they_were(project: &Project) {
    let shop = Shop::sound(project);
    shop.stage("1");
    let cases = [
        ("create table extra (a int)", "select 1", "the down scripts leave extra"),
        (
            "create table if not exists totals (total numeric)",
            "drop table totals",
            "totals is missing, which was there before",
        ),
        ("alter table totals rename column total to sum_of_all", "select 1", "totals.total is missing"),
    ];
    for (version, (up, down, cause)) in (2..).zip(cases) {
        project.write("ddl/warehouse/0001_a.sql", up).write("ddl/warehouse/0001_a.down.sql", down);
        shop.commit("DDL").project.ok(&format!("release create {version}"));
        assert_has(&shop.failing(&version.to_string(), "test"), cause);
    }
    assert!(!shop.document("4", "test").to_string().contains("This drops"));
}

#[test]
#[cfg_attr(not(has_postgres), ignore = "needs BACKROOM_TEST_POSTGRES")]
fn a_load_into_a_new_schema_gets_it_and_a_way_back() {
    let project = Project::on(crate::support::database::Backend::Postgres);
    let shop = Shop::sound(&project);
    shop.stage("1");
    project.job("raw", &project.read("jobs/items.toml").replace("table = 'items'", "table = 'stage.raw'"));
    shop.release("2");
    assert_has(&shop.failing("2", "test"), "there is no schema stage");
    project
        .write("ddl/warehouse/0001_a.sql", "create schema stage")
        .write("ddl/warehouse/0001_a.down.sql", "drop schema stage");
    shop.release("3");
    assert_has(&shop.failing("3", "test"), "cannot drop schema stage");

    std::fs::remove_dir_all(project.path("ddl")).unwrap();
    for command in ["ddl create", "ddl apply", "run raw"] {
        project.ok(command);
    }
    shop.release("4");
    assert_eq!(shop.failing("4", "test"), "");
    shop.promote("4", "test");
    project.ok("run raw --env test");
    project.ok("release rollback --env test --yes");
}

#[test]
fn a_rollback_warns_of_a_load_whose_file_keeps_the_column() {
    let project = Project::new();
    let shop = Shop::sound(&project);
    project
        .write("notes.csv", "id\n1\n")
        .job("notes", "load.from.notes.file = 'notes.csv'\nload.into = { table = 'notes', mode = 'replace' }");
    shop.edit("batches/nightly.toml", "{ run = 'items'", "{ run = 'notes' }, { run = 'items'").stage("1");
    project.write("notes.csv", "id,note\n1,a\n").ok("ddl create");
    project.ok("ddl apply");
    shop.stage("2");
    assert_has(&project.call("release rollback --env test").exited(1).stdout, "notes would fail");
}
