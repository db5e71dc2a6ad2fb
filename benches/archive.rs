//! Archiving beside `psql \copy` piped through `age`, and verifying beside `sha256sum`.
//!
//! `BACKROOM_BENCH_WAREHOUSE` is the URL of an empty PostgreSQL database.

mod support;

use std::process::Command;
use std::time::Instant;

use support::{Result, Scratch, mebibytes, percentiles};

const ROUNDS: usize = 5;
const ROWS: [u32; 2] = [1_000_000, 3_000_000];

fn main() -> Result<()> {
    let warehouse = std::env::var("BACKROOM_BENCH_WAREHOUSE").map_err(|_| "set BACKROOM_BENCH_WAREHOUSE")?;
    let project = Scratch::project(&format!("connections.warehouse = '{warehouse}'"))?;
    let shell = |script: &str| project.output_of(Command::new("sh").args(["-ec", script]).env("URL", &warehouse));
    let recovery =
        String::from_utf8(shell("age-keygen -o recovery.key; age-keygen -y recovery.key")?)?.trim().to_owned();
    for rows in ROWS {
        shell(&format!(
            "psql \"$URL\" -c \"drop table if exists lines; create table lines as select i::bigint as line, date '2020-01-01' + i % 1461 as sold_on, \
             'P' || i % 20000 as sku, (1 + i % 9)::bigint as quantity, (i % 19997 / 100.0)::numeric(8,2) as price, (1 + i / 10000)::bigint as batch_id \
             from generate_series(1, {rows}) i\" -c 'vacuum freeze analyze lines'"
        ))?;
        let (mut seconds, mut memory) = ([const { Vec::new() }; 4], 0.0);
        for _ in 0..ROUNDS {
            shell("rm -rf vault lines.age; sync")?;
            let mut marks = vec![Instant::now()];
            shell(&format!("psql \"$URL\" -c '\\copy lines to stdout (format csv)' | age -r {recovery} -o lines.age"))?;
            marks.push(Instant::now());
            let receipt = project.call(&format!("archive create --table lines --to vault --recipient {recovery}"))?;
            marks.push(Instant::now());
            shell("sha256sum vault/*/data/rows/lines.csv.age")?;
            marks.push(Instant::now());
            project.call(&format!(
                "archive verify vault/{}",
                receipt["archives"][0]["name"].as_str().unwrap_or_default()
            ))?;
            marks.push(Instant::now());
            seconds
                .iter_mut()
                .zip(marks.windows(2))
                .for_each(|(times, pair)| times.push((pair[1] - pair[0]).as_secs_f64()));
            memory = mebibytes(&project.call(&format!("history show {}", receipt["batch_id"]))?);
        }
        let [copied, archived, summed, verified] = seconds.map(|mut times| percentiles(&mut times)[0]);
        println!(
            "{rows} rows: archive {archived:.2} s in {memory:.0} MiB, psql and age {copied:.2} s ({:.2}); verify {verified:.3} s, sha256sum {summed:.3} s ({:.2})",
            archived / copied,
            verified / summed
        );
    }
    shell("psql \"$URL\" -c 'drop table lines'").map(drop)
}
