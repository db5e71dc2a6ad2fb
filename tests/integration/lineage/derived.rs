//! The graph of our own jobs, now and in the past.

use super::items;
use crate::support::assert_has;
use crate::support::project::{Project, each, text};
use crate::support::shop::Shop;

on_both_databases!(a_load_is_followed_through_its_query_and_its_lookups, a_table_keeps_its_past_producers);

fn a_load_is_followed_through_its_query_and_its_lookups(project: &Project) {
    let shop = Shop::sound(project);
    shop.edit("jobs/sales.toml", "amount from", "amount * till as amount from");
    project.shell("report", "reads = 'totals'\nwrites = 'report'", "true").ok("run nightly");
    project.ok("run report");
    let origins = project.origins("sales");
    for column in [
        "id<sales.csv.id ",
        "amount<sales.csv.amount,sales.csv.till ",
        "_key<items.items_key,sales.csv.item ",
        "batch_id<[sales]",
    ] {
        assert_has(&origins, column);
    }
    assert_eq!(
        project.edges("sales"),
        "[items]>items [report]>report [sales]>sales [totals]>totals items>[sales] sales.csv>[items] sales.csv>[sales] sales>[totals] totals>[report]"
    );
    assert_eq!(
        project.edges("sales.csv --column till"),
        "sales.amount>totals.total sales.csv.till>sales.amount totals.total>?"
    );
    assert_eq!(project.edges("report --column any --up 1"), "?>report.any");
    project.call("lineage show sales --column amuont").refused(2, "`amount`");
    project.call("lineage show nothing").refused(2, "no dataset or job in `dev` is called `nothing`");
    assert_eq!(project.ok("lineage show report --up 1")["is_cut_short"], true);
    assert_eq!(project.ok("lineage show report")["is_cut_short"], false);
    assert_eq!(each(&project.ok("lineage list --search till"), "table"), "null");
}

fn a_table_keeps_its_past_producers(project: &Project) {
    for table in ["a", "b", "t"] {
        project.warehouse().rows(&format!("create table {table} (n int)"));
    }
    let first = project.sql("fill", "insert into t select n from a").ok("run fill");
    project.sql("fill", "insert into t select n from b").ok("run fill");
    project.sql("fill", "insert into t select missing from a").fails("run fill");
    assert_eq!(project.edges("t"), "[fill]>t b>[fill]");
    assert_eq!(project.edges("t --batch-id 1"), "[fill]>t a>[fill]");
    assert_eq!(project.edges(&format!("t --column n --as-of {}", text(&first["finished_at"]))), "a.n>t.n");
    assert_eq!(project.edges("t --as-of 2020-01-01"), "");
    project.call("lineage show t --batch-id 1 --env prod").refused(2, "batch 1 ran in dev");

    project.remove("jobs/fill.toml");
    assert_eq!(project.edges("t"), "[fill]~t b~[fill]");
    project.sql("other", "insert into t values (1)").ok("run other");
    assert_eq!((project.edges("t"), project.edges("t --batch-id 2")), ("[other]>t".into(), "[fill]>t b>[fill]".into()));
    let graph = project.ok("lineage export");
    let written = items(&graph["edges"]).iter().find(|edge| edge["from"]["name"] == "fill").unwrap();
    assert_eq!(
        (items(&written["versions"]).len(), each(&graph["runs"], "state")),
        (2, "succeeded succeeded failed succeeded".into())
    );
}
