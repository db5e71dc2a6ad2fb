//! dbt's artifacts.

use std::path::Path;

use super::{PUBLIC_DATA, items, sorted};
use crate::support::assert_has;
use crate::support::project::{Project, text};

fn with_artifacts(folder: &str) -> Project {
    let project = Project::new();
    project.copy_in(&Path::new(PUBLIC_DATA).join("dbt").join(folder), "");
    project
}

fn states(project: &Project) -> String {
    sorted(items(&project.ok("lineage export")["runs"]).iter().map(|run| text(&run["state"]).to_owned()))
}

#[test]
#[cfg_attr(not(has_public_data), ignore = "needs ../shared/data")]
fn a_manifest_gives_each_model_its_parents_and_its_columns_origins() {
    let project = with_artifacts("jaffle-shop");
    let said =
        project.call("lineage import run_results_1.12.json manifest_1.12.json catalog_1.12.json").exited(0).stdout;
    assert_has(&said, "`generate` make no runs");
    let (graph, manifest) = (
        project.ok("lineage export"),
        serde_json::from_str::<serde_json::Value>(&project.read("manifest_1.12.json")).unwrap(),
    );
    let models: Vec<_> =
        manifest["parent_map"].as_object().unwrap().iter().filter(|(id, _)| id.starts_with("model.")).collect();
    for (id, parents) in &models {
        let inputs = items(&graph["edges"]).iter().filter(|edge| edge["to"]["name"] == **id);
        assert_eq!(inputs.count(), items(parents).len(), "{id}");
    }
    assert_eq!((models.len(), states(&project)), (13, String::new()));
    assert_eq!(
        project.edges("customers --column lifetime_spend --up 3 --down 0"),
        "orders.order_total>customers.lifetime_spend raw_orders.order_total>stg_orders.order_total stg_orders.order_total>orders.order_total"
    );
}

#[test]
#[cfg_attr(not(has_public_data), ignore = "needs ../shared/data")]
fn results_are_runs_with_the_manifest_or_after_it() {
    let (together, apart) =
        (with_artifacts("openlineage-fixtures/fail/target"), with_artifacts("openlineage-fixtures/fail/target"));
    together.ok("lineage import manifest.json run_results.json");
    assert_eq!(states(&together), "failed skipped succeeded succeeded");
    assert_eq!(together.ok("lineage import run_results.json manifest.json")["new"], 0);
    apart.call("lineage import run_results.json").refused(2, "give manifest.json too");
    apart.ok("lineage import manifest.json");
    apart.ok("lineage import run_results.json");
    assert_eq!((apart.counts(), states(&apart)), (together.counts(), states(&together)));

    let snapshot = with_artifacts("openlineage-fixtures/snapshot/target");
    snapshot.ok("lineage import manifest.json run_results.json");
    assert_eq!(states(&snapshot), "succeeded");
}
