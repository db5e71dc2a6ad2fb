//! A project in a scratch folder, and the program at work on it.

#![allow(dead_code, reason = "no one benchmark uses all of it")]

use std::error::Error;
use std::fs;
use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use serde_json::Value;
use tempfile::TempDir;

pub type Result<T> = std::result::Result<T, Box<dyn Error>>;

pub struct Scratch(TempDir);

pub struct Server {
    pub process: Child,
    pub url: String,
}

impl Scratch {
    /// Not in the system's temporary folder, which may be in memory and so make a durable write free.
    pub fn project(environment: &str) -> Result<Self> {
        let scratch = Self(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?);
        scratch.write("backroom.toml", "name = 'bench'\nenvironments = ['dev']\n")?;
        scratch.write("environments/dev.toml", environment).map(|()| scratch)
    }

    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder().join(relative)
    }

    pub fn write(&self, relative: &str, text: &str) -> Result<()> {
        fs::create_dir_all(self.path(relative).parent().unwrap_or(self.folder()))?;
        Ok(fs::write(self.path(relative), text)?)
    }

    pub fn output_of(&self, command: &mut Command) -> Result<Vec<u8>> {
        let output = command.current_dir(self.folder()).output()?;
        if output.status.success() { Ok(output.stdout) } else { Err(String::from_utf8_lossy(&output.stderr).into()) }
    }

    pub fn call(&self, arguments: &str) -> Result<Value> {
        Ok(serde_json::from_slice(&self.output_of(backroom().args(arguments.split(' ')).arg("--json"))?)?)
    }

    pub fn serve(&self) -> Result<Server> {
        let mut command = backroom();
        command.args(["serve", "--listen", "127.0.0.1:0"]).current_dir(self.folder());
        let process = command.stdout(Stdio::piped()).stderr(fs::File::create(self.path("log"))?).spawn()?;
        let mut server = Server { process, url: String::new() };
        let said = BufReader::new(server.process.stdout.as_mut().ok_or("no output")?)
            .lines()
            .next()
            .ok_or("the server did not start")??;
        server.url = said.rsplit(' ').next().unwrap_or_default().to_owned();
        Ok(server)
    }
}

impl Server {
    /// Linux counts user and system time in hundredths of a second.
    pub fn cpu_seconds(&self) -> Result<f64> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.process.id()))?;
        let ticks = stat.split(' ').skip(13).take(2).map(str::parse::<f64>);
        Ok(ticks.sum::<std::result::Result<f64, _>>()? / 100.0)
    }

    pub fn mebibytes(&self) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.id()))?;
        let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.trim().strip_suffix(" kB"));
        Ok(kibibytes.ok_or("no VmRSS")?.parse::<f64>()? / 1024.0)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn backroom() -> Command {
    Command::new(env!("CARGO_BIN_EXE_backroom"))
}

/// The median, the 99th percentile and the most.
pub fn percentiles(values: &mut [f64]) -> [f64; 3] {
    values.sort_by(f64::total_cmp);
    [50, 99, 100].map(|percent| values[(values.len() * percent).div_ceil(100) - 1])
}

/// A batch's key `steps`.
pub fn steps(names: impl IntoIterator<Item = String>) -> String {
    format!("steps = [{}]", names.into_iter().map(|name| format!("{{ run = '{name}' }},")).collect::<String>())
}

/// Seeded lines in `sales.csv`.
pub fn write_sales(project: &Scratch, rows: u32, products: u32) -> Result<()> {
    let (mut file, mut random) =
        (BufWriter::new(File::create(project.path("sales.csv"))?), ChaCha8Rng::seed_from_u64(1));
    writeln!(file, "line,sold_on,sku,quantity,price")?;
    for line in 0..rows {
        let [month, day, product, quantity, cents] =
            [1..13, 1..29, 0..products, 1..10, 50..20_000].map(|range| random.random_range(range));
        writeln!(file, "{line},2024-{month:02}-{day:02},P{product},{quantity},{}.{:02}", cents / 100, cents % 100)?;
    }
    Ok(file.into_inner()?.sync_all()?)
}

/// A job run's peak memory.
pub fn mebibytes(run: &Value) -> f64 {
    run["attempts"][0]["peak_memory_bytes"].as_f64().unwrap_or(f64::NAN) / f64::from(1 << 20)
}
