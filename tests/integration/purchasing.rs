//! A real mart over Microsoft's AdventureWorks sample, against figures that were computed without Backroom.

use std::path::Path;

use crate::support::assert_has;
use crate::support::project::{Project, each, states, text};
use crate::support::shop::Shop;

on_both_databases!(
    #[cfg_attr(not(has_public_data), ignore = "needs ../shared/data")]
    loads_to_the_exact_figures,
    #[cfg_attr(not(has_public_data), ignore = "needs ../shared/data")]
    goes_to_prod_ships_a_column_and_rolls_it_back
);

pub fn copy(project: &Project) {
    let shared = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared");
    project.copy_in(&shared.join("examples/purchasing"), "");
    project.copy_in(&shared.join("data/adventureworks/oltp"), "erp");
}

pub fn under_git(project: &Project) -> Shop<'_> {
    copy(project);
    Shop::around(project)
}

pub fn add_unit_price(shop: &Shop<'_>) {
    shop.edit("jobs/fact_purchases.toml", "l.line_total", "l.line_total, l.unit_price");
    shop.project.ok("ddl create");
    shop.project.ok("ddl apply");
}

pub fn load(project: &Project) -> serde_json::Value {
    copy(project);
    let dev =
        project.read("environments/dev.toml").replace("sqlite:.backroom/warehouse-dev.db", project.warehouse_address());
    project.write("environments/dev.toml", dev);
    project.ok("run dimensions --date 2022-05-30");
    project.ok("run dimensions --date 2023-05-30");
    project.ok("run nightly --date 2024-05-29")
}

fn loads_to_the_exact_figures(project: &Project) {
    let nightly = load(project);
    assert_eq!(
        states(&nightly),
        "nightly:succeeded(check_extracts:succeeded dimensions:succeeded(dim_vendor:succeeded dim_product:succeeded) \
         fact_purchases:succeeded vendor_spend:succeeded)"
    );
    let warehouse = project.warehouse();
    assert_eq!(warehouse.value("select count(*) from dim_vendor where vendor_key <> -1"), "104");
    let versions = "select count(*), count(distinct product_id), count(case when is_current then 1 end) from dim_product where product_key <> -1";
    assert_eq!(warehouse.value(versions), "395|293|195");
    assert_eq!(
        warehouse.value("select count(*), sum(quantity), round(sum(line_total), 4) from fact_purchases"),
        "8845|2348637|63791994.838"
    );
    let costed = "select count(*), round(sum(quantity * standard_cost), 4) from fact_purchases f
                  join dim_product p on p.product_key = f.product_key where p.product_key <> -1";
    assert_eq!(warehouse.value(costed), "1743|18426557.854");
    assert_eq!(warehouse.value("select round(sum(spend), 2) from vendor_spend"), "63791994.84");

    let content = || {
        ["dim_vendor", "dim_product", "fact_purchases"]
            .map(|table| warehouse.rows(&format!("select * from {table} order by 1")))
    };
    let before = content();
    project.ok("run nightly --date 2024-05-29");
    assert!(before == content(), "a second run changed a dimension or a fact");

    let trace = project.ok(&format!("trace {}", warehouse.value("select distinct batch_id from fact_purchases")));
    assert_eq!(
        (text(&trace["run"]["name"]), each(&trace["targets"], "table").as_str()),
        ("fact_purchases", "fact_purchases")
    );
    assert_eq!(each(&trace["sources"], "rows_read"), "8845 4012");
    for source in trace["sources"].as_array().unwrap() {
        let hash = <sha2::Sha256 as sha2::Digest>::digest(std::fs::read(text(&source["name"])).unwrap());
        assert_eq!(text(&source["sha256"]), hex::encode(hash));
    }
}

fn goes_to_prod_ships_a_column_and_rolls_it_back(project: &Project) {
    let shop = under_git(project);
    let load = || project.ok("run nightly --date 2024-05-29 --env prod");
    shop.ship("1.0.0");
    load();
    add_unit_price(&shop);
    shop.ship("1.1.0");
    for document in ["1.0.0", "1.1.0"].map(|version| shop.document(version, "prod")) {
        assert!(document["scorecard"]["perfect"] == true && document["overrides"] == serde_json::json!([]));
    }
    shop.warehouse("prod").rows("delete from fact_purchases where line_id > 8800");
    load();

    let shown = project.call("release rollback --env prod").exited(1).stdout;
    assert_has(&shown, "It drops the column fact_purchases.unit_price, which has a value in 45 rows.");
    assert_eq!(shop.live(), "- 1.1.0 1.1.0");
    project.ok("release rollback --env prod --yes");
    assert!(!shop.has_column("prod", "fact_purchases", "unit_price") && shop.live() == "- 1.1.0 1.0.0");
    load();
    assert_eq!(shop.warehouse("prod").value("select count(*), sum(quantity) from fact_purchases"), "8845|2348637");
}
