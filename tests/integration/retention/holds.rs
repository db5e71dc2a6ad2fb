//! Legal holds against purges and loads.

use super::{ARCHIVED, SALES};
use crate::support::assert_has;
use crate::support::project::{Project, each, text};

on_both_databases!(
    held_rows_outlast_a_purge,
    no_load_overwrites_or_deletes_a_held_row,
    a_hold_that_is_wrong_is_not_placed
);

fn held_rows_outlast_a_purge(project: &Project) {
    project.with_sales(ARCHIVED).write(".backroom/rejects/dev/2.jsonl", "{}");
    assert_has(
        &project
            .hold("screws", "sales", "item_key in (select item_key from items where sku = 'screw') -- case 7")
            .exited(0)
            .stdout,
        "keeps 1 row",
    );
    project.hold("unknown", "sales", "id = null or id = 1").exited(0);
    let receipt = project.ok("purge sales --yes");
    assert!(receipt["rows"] == 1 && receipt["held"] == 2 && project.ids("sales") == "1 3 4");
    assert!(project.path(".backroom/rejects/dev/2.jsonl").exists());
    project.ok("hold lift screws");
    project.call("hold lift screws").refused(1, "lifted already");
    project.ok("hold create all --table sales --reason audit");
    assert_eq!(project.ok("purge sales --yes")["rows"], 0);
    project.ok("hold lift all");
    project.ok("purge sales --yes");
    assert_eq!(
        (project.ids("sales").as_str(), each(&project.ok("hold list"), "name").as_str()),
        ("1 4", "unknown all screws")
    );
}

fn no_load_overwrites_or_deletes_a_held_row(project: &Project) {
    project.with_sales("").hold("first", "sales", "sales.id = 1").exited(0);
    project.hold("nails", "items", "sku = 'nail'").exited(0);
    project.warehouse().rows("alter table sales add column updated_batch_id bigint");
    project.write("sales.csv", SALES.replace("1.50", "9.99")).write("items.csv", "sku,colour\nnail,red\n");
    for into in
        ["mode = 'replace'", "mode = 'replace'\nwhere = 'id < 9'", "mode = 'fact'\nkey = 'id'\non_duplicate = 'update'"]
    {
        assert_has(
            text(&project.sales_load("", into).fails("run sales")["error"]),
            "the hold `first` keeps 1 row of sales",
        );
    }
    assert_has(text(&project.fails("run items")["error"]), "the hold `nails`");
    project.write("sales.csv", SALES.replace("2.25", "9.99")).ok("run sales");
    assert_eq!(project.warehouse().rows("select amount from sales where id < 3 order by id"), ["1.5", "9.99"]);
}

fn a_hold_that_is_wrong_is_not_placed(project: &Project) {
    project.with_sales("");
    for (table, condition, message) in [
        ("sale", "true", "does not exist"),
        ("sales", "colour = 1", "colour"),
        ("sales", "id = 1) or (true", "one SQL condition"),
        ("sales", "true; drop table sales", "one SQL condition"),
        ("sales", "id = :id", "has no value"),
    ] {
        project.hold("case", table, condition).refused(2, message);
    }
    project.warehouse().rows("create view recent as select * from sales");
    project.hold("case", "recent", "true").refused(2, "is a view");
    let token = project.token("operator");
    project
        .call_with("hold create case --table sales --reason x", "", |call| call.env("BACKROOM_TOKEN", token))
        .refused(1, "may not place or lift holds");
    project.hold("case", "sales", "id = 1").exited(0);
    project.hold("case", "sales", "id = 2").refused(1, "already");
    assert_eq!(project.ok("purge sales --yes")["held"], 1);
}
