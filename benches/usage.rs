//! Imports a generated csvlog, at two sizes, beside one pass of the csv crate over the same file.

mod support;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::time::Instant;

use nix::sys::resource::{UsageWho, getrusage};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use support::{Result, Scratch};

const TABLES: u32 = 200;
const USERS: u32 = 50;
/// One statement in so many has a shape that no other has, and must be parsed.
const NEW_SHAPE_EVERY: u32 = 10;

fn main() -> Result<()> {
    for statements in [100_000, 1_000_000] {
        let project = Scratch::project("connections.warehouse = 'sqlite:warehouse.db'")?;
        let tables = (0..TABLES)
            .map(|table| format!("create table t{table} (id int, day date, c0, c1, c2, c3, c4, c5, c6, c7);"));
        rusqlite::Connection::open(project.path("warehouse.db"))?.execute_batch(&tables.collect::<String>())?;
        write_log(&project, statements)?;
        let began = Instant::now();
        let records = csv::Reader::from_path(project.path("log.csv"))?.byte_records().count();
        let baseline = began.elapsed().as_secs_f64();
        for (round, field) in [("import", "counted"), ("again", "repeated")] {
            let began = Instant::now();
            if project.call("usage import log.csv")?[field] != statements || records + 1 != statements as usize {
                return Err("statements are missing".into());
            }
            let (seconds, memory) =
                (began.elapsed().as_secs_f64(), getrusage(UsageWho::RUSAGE_CHILDREN)?.max_rss() >> 10);
            println!(
                "{statements} statements, {round}: {seconds:.1} s, {:.0} times the csv crate's {baseline:.2} s; peak memory so far {memory} MiB",
                seconds / baseline
            );
        }
    }
    Ok(())
}

/// Over 30 days.
fn write_log(project: &Scratch, statements: u32) -> Result<()> {
    let (mut file, mut random) = (BufWriter::new(File::create(project.path("log.csv"))?), ChaCha8Rng::seed_from_u64(1));
    for number in 0..statements {
        let time = chrono::DateTime::from_timestamp_millis(
            1_700_000_000_000 + i64::from(number) * (2_592_000_000 / i64::from(statements)),
        );
        let time = time.ok_or("no time")?.format("%F %T%.3f UTC");
        let [table, column, user, value] = [TABLES, 8, USERS, 1_000_000].map(|end| random.random_range(0..end));
        let (other, alias) = ((table + 1) % TABLES, if number % NEW_SHAPE_EVERY == 0 { number } else { 0 });
        let sql = format!(
            "select f.day, sum(f.c{column}) as total{alias}\n from t{table} f join t{other} d on d.id = f.id\n where f.c0 > {value} and d.c1 = 'name {value}' group by 1 order by 1"
        );
        writeln!(
            file,
            r#"{time},"user{user}","dw",{user},"10.0.0.1:5000",6553f100.{user:x},{number},"SELECT",{time},3/{number},0,LOG,00000,"statement: {sql}",,,,,,,,,"reports","client backend",,0"#
        )?;
    }
    Ok(file.flush()?)
}
