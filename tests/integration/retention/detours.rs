//! Ways in which a row could be lost past its hold, its archive or the facts that use it.

use super::ARCHIVED;
use crate::support::assert_has;
use crate::support::project::{Project, text};

on_both_databases!(
    a_replace_leaves_what_a_purge_has_left,
    a_live_row_can_be_corrected_to_a_purged_date,
    a_hold_stops_a_delete_that_would_cascade,
    a_hold_on_a_renamed_table_stops_purges,
    facts_keep_their_members_after_their_job_is_gone,
);

fn a_replace_leaves_what_a_purge_has_left(project: &Project) {
    project
        .with_sales(ARCHIVED)
        .sales_load("", "mode = 'replace'")
        .ok("hold create h --table sales --where id=1 --reason claim");
    for command in ["purge sales --yes", "run sales", "hold lift h", "run sales"] {
        project.ok(command);
    }
    assert_eq!((project.ids("sales"), &project.ok("purge sales --yes")["rows"]), ("1 4".into(), &1.into()));
}

fn a_live_row_can_be_corrected_to_a_purged_date(project: &Project) {
    project.with_sales("").sales_load("", "mode = 'fact'\nkey = 'id'\non_duplicate = 'update'").ok("purge sales --yes");
    project.warehouse().rows("alter table sales add column updated_batch_id bigint");
    project.write("sales.csv", project.read("sales.csv").replace("2999", "1999")).ok("run sales");
    assert_eq!(project.warehouse().value("select id, sold_on from sales"), "4|1999-01-01");
}

fn a_hold_stops_a_delete_that_would_cascade(project: &Project) {
    let mut tables = vec![
        "create table parent (id bigint primary key, batch_id bigint)",
        "create table child (id int primary key, parent bigint references parent on delete cascade)",
        "create table held (child int references child on delete cascade)",
        "insert into parent values (1, 0)",
        "insert into child values (1, 1)",
        "insert into held values (1)",
    ];
    let mut cases = vec![("held", "parent")];
    if project.postgres.is_some() {
        tables.push("create table whole (id bigint, batch_id bigint) partition by range (id); create table part partition of whole default; insert into whole values (1, 0)");
        cases.push(("whole", "part"));
    }
    tables.iter().for_each(|sql| drop(project.warehouse().rows(sql)));
    for (held, target) in cases {
        project.write("in.csv", "id\n2\n").job("load", &format!("load.from.x = {{ file = 'in.csv', columns = ['id int'] }}\nload.into = {{ table = '{target}', mode = 'replace' }}"));
        project.ok(&format!("hold create {held} --table {held} --reason claim"));
        assert_has(text(&project.fails("run load")["error"]), &format!("the hold `{held}` keeps 1 row"));
    }
}

fn a_hold_on_a_renamed_table_stops_purges(project: &Project) {
    project
        .with_sales("")
        .call("hold create h --table sales --where \"nope\"=1 --reason claim")
        .refused(2, "no column `nope`");
    project.ok("hold create h --table sales --reason claim");
    project.warehouse().rows("alter table sales rename to sold");
    project.write("policies/sales.toml", "tables = 'sold'\ndate_column = 'sold_on'\nkeep = '3 years'\nreason = 'Old.'");
    assert_has(&project.call("purge sales --yes").exited(1).stderr, "no longer exists");
    assert_eq!(project.ids("sold"), "1 2 3 4");
}

fn facts_keep_their_members_after_their_job_is_gone(project: &Project) {
    project
        .with_sales("")
        .write("items.csv", "sku,colour\nnail,red\nscrew,black\nbolt,blue\n")
        .ok("run items --date 2004-01-01");
    project.remove("jobs/sales.toml");
    project
        .write("policies/sales.toml", "tables = 'items'\ndate_column = 'valid_to'\nkeep = '3 years'\nreason = 'Old.'");
    assert_eq!(project.ok("purge sales --yes")["rows"], 0);
}
