//! Encrypting and decrypting beside the `age` command, and a load from `.age` beside the same load in the clear.
//!
//! `BACKROOM_BENCH_WAREHOUSE` is the URL of an empty PostgreSQL database to load in place of SQLite.

mod support;

use std::process::Command;
use std::time::Instant;

use support::{Result, Scratch, mebibytes, percentiles, write_sales};

const ROUNDS: usize = 5;
const LOAD_ROWS: [u32; 2] = [1_000_000, 4_000_000];
const COLUMNS: &str = "columns = ['line int', 'sold_on date', 'sku', 'quantity int', 'price decimal(8,2)']";

fn main() -> Result<()> {
    let warehouse = std::env::var("BACKROOM_BENCH_WAREHOUSE").unwrap_or("sqlite:warehouse.db".to_owned());
    let project = Scratch::project(&format!("connections.warehouse = '{warehouse}'"))?;
    let recipient = project.call("key show")?["recipient"].as_str().unwrap_or_default().to_owned();
    let shell = |script: &str| project.output_of(Command::new("sh").args(["-ec", script])).map(drop);
    print!("age {}", String::from_utf8(project.output_of(Command::new("age").arg("--version"))?)?);

    shell(&format!("head -c 1G /dev/urandom > a.bin; age -r {recipient} -o a.bin.age a.bin"))?;
    for (work, from, to, age) in [
        ("encrypt", "a.bin", "out/a.bin.age", format!("age -r {recipient}")),
        ("decrypt", "a.bin.age", "out/a.bin", "age -d -i .backroom/keys/dev.key".to_owned()),
    ] {
        project.write(&format!("jobs/{work}.toml"), &format!("transfer = {{ from = '{from}', to = '{to}' }}"))?;
        let (mut seconds, mut memory) = ([const { Vec::new() }; 4], 0.0);
        let baselines =
            ["", "; sync out/*", &format!("; sync out/*; openssl sha256 {from} & openssl sha256 {to}; wait")];
        for _ in 0..ROUNDS {
            for (index, times) in seconds.iter_mut().enumerate() {
                shell("rm -rf out; mkdir out; sync")?;
                let began = Instant::now();
                match baselines.get(index) {
                    Some(rest) => shell(&format!("{age} -o {to} {from}{rest}"))?,
                    None => memory = mebibytes(&project.call(&format!("run {work}"))?),
                }
                times.push(began.elapsed().as_secs_f64());
            }
        }
        let [alone, durable, hashed, ours] = seconds.map(|mut times| percentiles(&mut times)[0]);
        println!(
            "{work} 1 GiB: {ours:.2} s in {memory:.0} MiB. age {alone:.2} s ({:.2}); with fsync {durable:.2} s ({:.2}); with both hashes too {hashed:.2} s ({:.2})",
            ours / alone,
            ours / durable,
            ours / hashed
        );
    }
    shell("rm -r out a.bin a.bin.age")?;

    project.write("jobs/drop.toml", "sql.script = 'drop table if exists lines'")?;
    for rows in LOAD_ROWS {
        write_sales(&project, rows, 20_000)?;
        shell(&format!("age -r {recipient} < sales.csv > sales.csv.age"))?;
        let (mut seconds, mut memory) = ([const { Vec::new() }; 2], [0.0; 2]);
        for _ in 0..ROUNDS {
            for (index, file) in ["sales.csv", "sales.csv.age"].into_iter().enumerate() {
                project.write("jobs/load.toml", &format!("load.into = {{ table = 'lines', mode = 'append' }}\n[load.from.sales]\nfile = '{file}'\n{COLUMNS}"))?;
                project.call("run drop").and_then(|_| shell("sync"))?;
                let began = Instant::now();
                memory[index] = mebibytes(&project.call("run load")?);
                seconds[index].push(began.elapsed().as_secs_f64());
            }
        }
        let [clear, encrypted] = seconds.map(|mut times| percentiles(&mut times)[0]);
        println!(
            "load {rows} rows: from .age {encrypted:.2} s in {:.0} MiB; in the clear {clear:.2} s in {:.0} MiB ({:.2})",
            memory[1],
            memory[0],
            encrypted / clear
        );
    }
    Ok(())
}
