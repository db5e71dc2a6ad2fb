//! A load that keeps its extract.

use crate::support::assert_has;
use crate::support::project::{Project, text};

#[test]
fn a_load_runs_again_from_its_extract_until_that_expires_or_is_purged() {
    let project = Project::new();
    project.with_sales("").sales_load("keep_extract = '7 days'", "mode = 'replace'");
    for _ in [3, 4, 5] {
        project.ok("run sales --date 2003-01-02");
    }
    project.remove("sales.csv");
    project.warehouse().rows("delete from sales");
    assert_eq!(project.ok("run sales --from-extract 3")["business_date"], "2003-01-02");
    assert!(
        project.ids("sales") == "1 2 3 4"
            && project.ok("trace 6")["sources"][0]["name"] == project.ok("trace 3")["sources"][0]["name"]
    );
    project.call("run items --from-extract 3").refused(2, "give the batch ID of the load `items`");

    project.sh("cd .backroom/extracts/dev; sed -i s/nail/mail/ 4/1/sales.csv; sed -i 's/until\": \"..../until\": \"2001/' 5/extract.json");
    assert_eq!(project.ok("prune --yes")["extracts"], 1);
    for (id, message) in [(2, "has no kept extract"), (4, "has been altered"), (5, "has no kept extract")] {
        assert_has(text(&project.fails(&format!("run sales --from-extract {id}"))["error"]), message);
    }
    project.write("sales.csv", super::SALES);
    let id = project.ok("run sales")["id"].clone();
    project.ok("purge sales --yes");
    assert!(!project.path(&format!(".backroom/extracts/dev/{id}")).exists());
}
