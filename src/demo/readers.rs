//! Runs some people's reports on the demo's warehouse, and imports the log of that. Nobody reads `footfall`.

use chrono::Utc;

use crate::context::Context;
use crate::model::connection::DEFAULT_CONNECTION;
use crate::model::error::{Error, Result};
use crate::model::moment::Moment;
use crate::model::spreadsheet;
use crate::runs::surroundings::Surroundings;
use crate::usage::collect::collect;
use crate::usage::import::{ImportRequest, import};

/// Who runs it, and how often.
const REPORTS: [(&str, usize, &str); 10] = [
    ("trading_dashboard", 40, "select region, sum(amount) from daily_sales group by region"),
    (
        "trading_analyst",
        12,
        "select p.category, sum(f.amount) from fact_sales f join dim_product p using (product_key) where f.quantity > 1 group by 1",
    ),
    (
        "trading_analyst",
        5,
        "select s.region, count(distinct f.receipt) from fact_sales f join dim_store s using (store_key) group by 1",
    ),
    ("finance", 8, "select sold_on, sum(amount) from fact_sales group by sold_on"),
    ("finance", 6, "select count(*) from returns"),
    ("buying", 20, "select sku, sum(on_hand) from stock_levels where reorder group by sku"),
    (
        "people_team",
        4,
        "select o.region, count(*) from organisation_tree t join dim_organisation o on o.unit_id = t.descendant where o.is_current group by 1",
    ),
    ("logistics", 9, "select * from deliveries"),
    ("buying", 3, "select * from stock_recounts"),
    ("finance", 2, "select * from monthly_sales"),
];

pub fn run_reports(context: &Context, environment: &str) -> Result<()> {
    let (project, path) = (context.shown(environment)?, context.folder.join("data/queries.csv"));
    let log = Surroundings::new(context, &project, environment)?.in_warehouse(DEFAULT_CONNECTION, |warehouse, _| {
        // Some tables are there only when the demo is run again.
        let possible: Vec<_> = REPORTS.into_iter().filter(|(_, _, sql)| warehouse.labels(sql, &[]).is_ok()).collect();
        let each = possible.into_iter().flat_map(|(user, times, sql)| std::iter::repeat_n((user, sql), times));
        each.map(|(user, sql)| {
            warehouse.run(sql).map(|_| vec![Moment::from(Utc::now()).to_string(), user.to_owned(), sql.to_owned()])
        })
        .collect::<Result<Vec<_>>>()
    })?;
    std::fs::write(&path, [spreadsheet::heading(&["time", "user", "sql"])?, spreadsheet::records(log)?].concat())
        .map_err(Error::file("write", &path))?;
    import(context, environment, &[path], ImportRequest::default())?;
    collect(context, environment, None).map(drop)
}
