//! The reports as pages, as CSV and in the API.

use crate::support::assert_has;
use crate::support::project::Project;
use crate::support::server::Server;

#[test]
fn each_report_has_its_source_and_its_period() {
    let project = Project::new();
    project
        .sql(
            "make",
            "create table a (x int, y int); create index i on a (x); create table b as select x from a group by x",
        )
        .ok("run make");
    project.sql("idle", "create table idle (n int)").ok("run idle");
    let server = Server::start(&project);
    let viewer = server.signed_in("viewer");
    assert_has(&viewer.get("/usage").is(200).texts("#observed").concat(), "unknown");
    viewer.submit("/usage", &[]).is(403);
    server.signed_in("operator").submit("/usage", &[]).is(303);
    project.ran(&[(2, 9, "=<b>ann", "select x from a"), (1, 9, "bob", "nonsense")]);

    for report in [
        "tables",
        "days",
        "hours",
        "readers",
        "indexes",
        "aggregates",
        "dormant",
        "columns",
        "volumes",
        "advice",
        "unparsed",
    ] {
        let page = viewer.get(&format!("/usage/{report}")).is(200);
        assert!(!page.texts("td").is_empty() && !page.body.contains("<b>"), "{report}");
        assert_has(&page.texts("#observed").concat(), if report == "indexes" { "unknown" } else { "Source: " });
        let exported = viewer.get(&format!("/api/v1/usage/{report}?format=csv")).is(200).body;
        assert_has(&exported, ",source,observed_from,observed_to\r\n");
        assert_eq!(exported, project.call(&format!("usage report {report} --format csv")).exited(0).stdout);
    }
    let page = viewer.get("/lineage/a").is(200);
    assert_eq!(page.texts("figure").len(), 2);
    assert_has(&page.texts("#usage-readers").concat(), "=<b>ann");
}
