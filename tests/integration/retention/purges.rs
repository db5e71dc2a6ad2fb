//! What a purge takes, and what it leaves.

use serde_json::json;

use super::{ARCHIVED, SALES};
use crate::support::assert_has;
use crate::support::database::Backend;
use crate::support::project::{Project, each, text};

on_both_databases!(
    due_rows_are_archived_and_do_not_come_back,
    a_day_to_come_deletes_nothing_early,
    a_day_begins_at_midnight_in_the_projects_zone,
    rows_that_others_point_to_and_current_members_stay,
    #[cfg_attr(not(has_public_data), ignore = "needs ../shared/data")]
    the_purchasing_example_is_purged_and_restored,
);

fn due_rows_are_archived_and_do_not_come_back(project: &Project) {
    project
        .with_sales(ARCHIVED)
        .write(".backroom/rejects/dev/2.jsonl", "{}")
        .write(".backroom/rejects/dev/1.jsonl", "{}");
    assert_eq!(project.ok("purge sales --yes --date 2004-06-30")["rows"], 1, "a row of the last kept day stays");
    let receipt = project.ok("purge sales --yes");
    assert_eq!((&receipt["rows"], &receipt["held"], project.ids("sales").as_str()), (&json!(2), &json!(0), "4"));
    assert_eq!(project.ok("policy receipt 4"), receipt);
    assert!(
        !project.path(".backroom/rejects/dev/2.jsonl").exists()
            && project.path(".backroom/rejects/dev/1.jsonl").exists()
    );
    assert_eq!(each(&project.ok("trace 2")["archives"], "rows"), "1 2");
    assert_eq!(project.warehouse().value("select mode from backroom_ledger where batch_id = 4"), "purge");

    project.write("sales.csv", format!("{SALES}5,nail,2999-01-02,1\n"));
    assert_has(text(&project.ok("run sales")["note"]), "left out 3 rows from dates that have been purged");
    assert_eq!(project.ids("sales"), "4 5");
    assert!(project.ok("purge sales --yes")["archive"].is_null() && project.bags_in("vault/dev") == 2);
}

fn a_day_to_come_deletes_nothing_early(project: &Project) {
    project.with_sales("").job("tidy", "purge.policy = 'sales'");
    assert_eq!(project.fails("purge sales")["rows"], 3, "without --yes it only shows its plan");
    let preview = project.ok("purge sales --yes --date 3010-01-01");
    assert!(preview["preview"] == true && preview["rows"] == 4 && project.ok("purge sales --dry-run")["rows"] == 3);
    assert_has(text(&project.ok("run tidy --dry-run")["note"]), "would delete 3 rows of sales");
    assert_eq!(project.ids("sales"), "1 2 3 4");
    project.ok("run tidy --date 3010-01-01");
    assert_eq!(project.ids("sales"), "4");
}

fn a_day_begins_at_midnight_in_the_projects_zone(project: &Project) {
    project
        .write("backroom.toml", "name = 'trial'\nenvironments = ['dev', 'prod']\ntimezone = 'Asia/Tokyo'")
        .policy("");
    let warehouse = project.warehouse();
    warehouse.rows("create table sales (id integer, sold_on timestamptz)");
    warehouse.rows(
        "insert into sales values (1, '2000-12-31 14:59:59.999999+00:00'), (2, '2000-12-31 15:00:00+00:00'), (3, null)",
    );
    let receipt = project.ok("purge sales --yes --date 2004-01-01");
    assert_eq!((project.ids("sales").as_str(), each(&receipt["tables"], "undated").as_str()), ("2 3", "1"));
}

#[test]
fn what_sqlite_holds_that_is_no_date_is_never_due() {
    let project = Project::new();
    project.policy("").warehouse().rows("create table sales (id integer, sold_on date)");
    project.warehouse().rows(
        "insert into sales values (1, 29990101), (2, '03/04/2999'), (3, ''), (4, '2001-01-01'), (5, '1999-99-99')",
    );
    assert_eq!(each(&project.ok("purge sales --yes")["tables"], "undated"), "4");
    assert_eq!(project.ids("sales"), "1 2 3 5");
}

fn rows_that_others_point_to_and_current_members_stay(project: &Project) {
    project
        .with_sales("")
        .write("items.csv", "sku,colour\nnail,red\nscrew,red\nbolt,red\n")
        .ok("run items --date 2005-01-01");
    project.write("policies/items.toml", "tables = 'items'\ndate_column = 'valid_from'\nkeep = '1 year'");
    let warehouse = project.warehouse();
    warehouse.rows("create table notes (about bigint references items on delete cascade)");
    warehouse.rows("insert into notes select item_key from items where colour = 'black'");
    assert_eq!(project.ok("purge items --yes")["rows"], 0);
    project.ok("purge sales --yes");
    assert_eq!(project.ok("purge items --yes")["rows"], 1);
    assert_eq!(
        warehouse.rows("select colour from items where item_key > 0 order by 1").join(" "),
        "black blue red red red"
    );
    assert_eq!(warehouse.value("select count(*) from items where item_key = -1"), "1");
}

#[test]
#[cfg_attr(not(has_postgres), ignore = "needs BACKROOM_TEST_POSTGRES")]
fn a_partition_is_dropped_if_all_of_it_is_due_and_free() {
    let project = Project::on(Backend::Postgres);
    project.policy(ARCHIVED).warehouse().rows(
        "create table sales (id int, sold_on date) partition by range (sold_on);
         create table y2001 partition of sales for values from (minvalue) to ('2002-01-01');
         create table y2002 partition of sales for values from ('2002-01-01') to ('2003-01-01');
         create table later partition of sales for values from ('2003-01-01') to (maxvalue);
         insert into sales values (1, '2001-05-05'), (2, '2002-05-05'), (3, '2002-06-06'), (4, '2003-01-01')",
    );
    project.hold("case", "y2002", "true").refused(2, "name its parent");
    project.hold("case", "sales", "sales.id = 2").exited(0);
    let receipt = project.ok("purge sales --yes");
    assert_eq!((&receipt["rows"], &receipt["tables"][0]["dropped_partitions"]), (&json!(3), &json!(["y2001"])));
    assert!(
        project.ids("sales") == "2"
            && !project.warehouse().has_table("y2001")
            && project.warehouse().has_table("later")
    );
}

fn the_purchasing_example_is_purged_and_restored(project: &Project) {
    crate::purchasing::load(project);
    let all = || project.warehouse().rows("select * from fact_purchases order by line_id");
    let (before, bag) = (all(), project.archived_by("purge purchases --yes --date 2026-06-01"));
    assert!((1..before.len()).contains(&all().len()));
    project.ok(&format!("archive restore --yes {bag} --table fact_purchases --append"));
    assert!(all() == before, "the table is not as it was");
}

#[test]
fn a_policy_that_cannot_work_says_why() {
    let project = Project::new();
    project.with_sales("");
    project.call("purge sale --yes").refused(2, "unknown policy `sale`");
    for (keys, message) in [
        ("[archive]\nto = []", "list at least one folder"),
        ("[archive]\nto = 'vault:old'", "is not a file server"),
        ("[archive]\nto = 'a'\nkeep = 'ages'", "`ages` is not a period"),
        ("[archive]\nto = 'a'\nrecipients = 'environment'", "name a recovery key"),
        ("connection = 'other'", "other"),
    ] {
        let checked = project.policy(keys).call("check").exited(2);
        assert_has(&(checked.stdout + &checked.stderr), message);
    }
    for (column, message) in [("sold", "sales has no column `sold`"), ("amount", "needs a date or a timestamp")] {
        project
            .write("policies/sales.toml", format!("tables = 'sales'\nkeep = '1 day'\ndate_column = '{column}'"))
            .call("purge sales --yes")
            .refused(1, message);
    }
    project
        .policy("[archive]\nto = 'ftp://etl:hunter2@127.0.0.1:1/x'")
        .call("purge sales --yes")
        .refused(1, "cannot hold a secret");
    assert_eq!(project.ids("sales"), "1 2 3 4");
}

#[test]
fn policies_and_the_matrix_show_what_nothing_purges() {
    let project = Project::new();
    project
        .with_sales(ARCHIVED)
        .environments("scheduled = true")
        .write("marts/shop.toml", "tables = ['sales', 'items']");
    project.job("sum", "sql.script = 'delete from totals where d = 1; insert into totals select 1 from sales'");
    assert_eq!(each(&project.ok("policy matrix"), "is_purged"), "false false false");
    project.job("tidy", "purge.policy = 'sales'").batch("weekly", "schedule.cron = '@weekly'", &["tidy"]);
    let (policies, matrix) = (project.ok("policy list"), project.ok("policy matrix"));
    assert_eq!(each(&policies, "keep"), "null 3 years");
    assert!(policies[1]["next_at"].is_string() && policies[1]["due_before"].is_string());
    assert_eq!(
        (each(&matrix, "table").as_str(), each(&matrix, "is_purged").as_str()),
        ("items sales totals", "false true false")
    );
    assert_eq!(
        (&matrix[0]["update"], &matrix[1]["read"], &matrix[2]["delete"]),
        (&json!(["items"]), &json!(["sum"]), &json!(["sum"]))
    );
}

#[test]
#[cfg_attr(not(has_postgres), ignore = "needs BACKROOM_TEST_POSTGRES")]
fn holds_and_keys_are_found_under_another_name() {
    let project = Project::on(Backend::Postgres);
    project.policy("").warehouse().rows(
        "create table sales (id int, sold_on date) partition by range (id);
         create table early partition of sales (primary key (id)) for values from (0) to (9);
         insert into sales select id, '2001-01-01' from generate_series(1, 3) id;
         create table claims (sale int references early on delete cascade); insert into claims values (1);
         create table base (id int); create table heir () inherits (base)",
    );
    project.hold("case", "public.sales", "id = 2").exited(0);
    project.ok("purge sales --yes");
    assert_eq!(project.ids("sales"), "1 2");
    project.hold("other", "base", "true").refused(2, "part of an inheritance");
}
