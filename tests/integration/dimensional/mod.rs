//! Dimensional loads that span several jobs, back-outs, and the mending of rejects.

mod against_a_model;
mod backouts;
mod lookups;
mod mending;
mod pages;

use serde_json::Value;

use crate::support::project::Project;

const ITEMS: &str = "load.from.s.file = 'items.csv'\nload.into = { table = 'dim_item', mode = 'dimension', key = 'sku', type1 = 'family' }";
const TOTALS: &str = "load.into = { table = 'totals', mode = 'aggregate', of = 'sales', by = ['year(sold_on)', 'item.family'], measures = ['sum(amount) as amount', 'count(*) as lines'] }";
const STAR: [&str; 3] = ["dim_item", "sales", "totals"];

impl Project {
    /// The batch `night` loads a dimension, facts and an aggregate. `keys` are the facts' `[load]`'s, and `missing` their lookup's.
    fn with_a_star(&self, keys: &str, missing: &str) -> &Self {
        let sales = format!(
            "[load]\n{keys}\nfrom.s = {{ file = 'sales.csv', columns = ['sku', 'sold_on date', 'amount decimal(8,2)'] }}\n\
             [load.into]\ntable = 'sales'\nmode = 'fact'\nlookups = [{{ dimension = 'dim_item', on = 'sku', missing = '{missing}' }}]"
        );
        self.job("items", ITEMS).job("sales", &sales).job("totals", TOTALS).batch(
            "night",
            "",
            &["items", "sales", "totals"],
        )
    }

    fn extracts(&self, items: &str, sales: &str) -> &Self {
        self.write("items.csv", format!("sku,family,colour\n{items}\n"))
            .write("sales.csv", format!("sku,sold_on,amount\n{sales}\n"))
    }

    /// Every value of every row, with the batch IDs.
    fn dump(&self, tables: &[&str]) -> Vec<Vec<String>> {
        let sorted = |table: &&str| {
            let mut rows = self.warehouse().rows(&format!("select * from {table}"));
            rows.sort();
            rows
        };
        tables.iter().map(sorted).collect()
    }

    fn totals(&self) -> Vec<String> {
        self.warehouse().rows("select year, family, amount, lines from totals order by 1, coalesce(family, '')")
    }
}

/// The batch ID of a run's step.
fn step<'a>(run: &'a Value, name: &str) -> &'a Value {
    &run["children"].as_array().unwrap().iter().find(|child| child["name"] == name).unwrap()["id"]
}
