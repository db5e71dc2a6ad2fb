//! `estimate` against the real load that it projects, for generated sales lines.
//!
//! `BACKROOM_BENCH_WAREHOUSE` is the URL of an empty PostgreSQL database to load in place of SQLite.

mod support;

use std::time::Instant;

use support::{Result, Scratch, write_sales};

const ROWS: u32 = 5_000_000;
const PRODUCTS: u32 = 20_000;
const SOURCE: &str = "[load.from.sales]\nfile = 'sales.csv'\ncolumns = ['line int', 'sold_on date', 'sku', 'quantity int', 'price decimal(8,2)']";
const QUERY: &str =
    "[load]\nquery = 'select line, sold_on, sku, cast(quantity * price as decimal(12,2)) as amount from sales'";
const LOOKUP: &str = "lookups = [{ dimension = 'dim_product', on = ['sku'] }]";

fn main() -> Result<()> {
    let warehouse = std::env::var("BACKROOM_BENCH_WAREHOUSE").unwrap_or("sqlite:warehouse.db".to_owned());
    let project = Scratch::project(&format!("connections.warehouse = '{warehouse}'"))?;
    write_sources(&project)?;
    project.write("jobs/products.toml", "load.from.products.file = 'products.csv'\nload.into = { table = 'dim_product', mode = 'dimension', key = 'sku' }")?;
    project.write("jobs/append.toml", &format!("{SOURCE}\n[load.into]\ntable = 'lines'\nmode = 'append'"))?;
    project.write(
        "jobs/fact.toml",
        &format!("{QUERY}\n{SOURCE}\n[load.into]\ntable = 'fact_sales'\nmode = 'fact'\nkey = 'line'\n{LOOKUP}"),
    )?;
    project.call("run products")?;

    println!("{ROWS} rows. Seconds: response, retrieval, transformation and load; the estimate; the real load");
    for job in ["append", "fact"] {
        let began = Instant::now();
        let (estimate, took) = (project.call(&format!("estimate {job}"))?, began.elapsed());
        let figure = |name: &str| estimate[name].as_f64().unwrap_or(f64::NAN);
        let parts =
            ["query_response", "retrieval", "transformation", "load"].map(|part| figure(&format!("{part}_seconds")));
        let run = project.call(&format!("run {job}"))?;
        let real = run["attempts"][0]["duration_ms"]
            .as_f64()
            .filter(|_| run["rows_written"] == ROWS)
            .ok_or("not every row was loaded")?
            / 1000.0;
        let (total, rows) = (figure("total_seconds"), figure("rows"));
        println!(
            "{job:<7}{parts:.2?} {total:6.1} {real:6.1}: {:.2} of the real time, {:.3} of the rows, found in {took:.1?}",
            total / real,
            rows / f64::from(ROWS)
        );
    }
    Ok(())
}

fn write_sources(project: &Scratch) -> Result<()> {
    project.write(
        "products.csv",
        &(0..PRODUCTS).fold("sku,name\n".to_owned(), |text, product| text + &format!("P{product},Product {product}\n")),
    )?;
    write_sales(project, ROWS, PRODUCTS)
}
