//! What Backroom costs for each job: a chain of jobs that run `true`, against GNU make in the same run.
//!
//! `BACKROOM_REPOSITORY` puts the repository on PostgreSQL.

use std::error::Error;
use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

const JOBS: u32 = 200;
const ROUNDS: usize = 7;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    // Not in the system's temporary folder, which may be in memory and so make a durable write free.
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    write_chain(folder.path())?;
    let (mut backroom, mut make, mut disk) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        backroom.push(milliseconds_for_each_job(|| run_chain(folder.path()))?);
        make.push(milliseconds_for_each_job(|| output_of(Command::new("make").arg("-s"), folder.path()).map(drop))?);
        disk.push(milliseconds_for_each_job(|| write_durably(folder.path()))?);
    }
    println!("A chain of {JOBS} jobs, in ms for each job: the median of {ROUNDS} rounds, then the least and the most");
    let [backroom, make, _] = [("backroom run", backroom), ("make", make), ("one write and fsync", disk)].map(report);
    println!("Backroom takes {:.1} times as long as make, which records nothing.", backroom / make);
    Ok(())
}

fn write_chain(folder: &Path) -> Result<()> {
    ["environments", "jobs", "batches"].iter().try_for_each(|name| fs::create_dir(folder.join(name)))?;
    fs::write(folder.join("backroom.toml"), "name = 'chain'\nenvironments = ['dev']\n")?;
    fs::write(folder.join("environments/dev.toml"), "")?;
    let (mut steps, mut rules) = (String::new(), format!("all: job{JOBS}\njob0:\n"));
    for job in 1..=JOBS {
        fs::write(folder.join(format!("jobs/job{job}.toml")), "shell.command = 'true'\n")?;
        let after = if job > 1 { format!("after = 'job{}'\n", job - 1) } else { String::new() };
        steps += &format!("[[steps]]\nrun = 'job{job}'\n{after}");
        rules += &format!("job{job}: job{}\n\tsh -ec true\n", job - 1);
    }
    fs::write(folder.join("batches/chain.toml"), steps)?;
    Ok(fs::write(folder.join("Makefile"), rules)?)
}

fn run_chain(folder: &Path) -> Result<()> {
    let printed = output_of(Command::new(env!("CARGO_BIN_EXE_backroom")).args(["run", "chain", "--json"]), folder)?;
    let run: serde_json::Value = serde_json::from_slice(&printed)?;
    let recorded =
        run["children"].as_array().into_iter().flatten().filter(|job| job["attempts"][0]["state"] == "succeeded");
    if recorded.count() == JOBS as usize { Ok(()) } else { Err("not every job was recorded".into()) }
}

fn write_durably(folder: &Path) -> Result<()> {
    let mut file = fs::File::create(folder.join("probe"))?;
    Ok((0..JOBS).try_for_each(|_| file.write_all(&[0; 4096]).and_then(|()| file.sync_all()))?)
}

fn output_of(command: &mut Command, folder: &Path) -> Result<Vec<u8>> {
    let output = command.current_dir(folder).output()?;
    if output.status.success() { Ok(output.stdout) } else { Err(String::from_utf8_lossy(&output.stderr).into()) }
}

fn milliseconds_for_each_job(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let began = Instant::now();
    work()?;
    Ok((began.elapsed() / JOBS).as_secs_f64() * 1000.0)
}

/// Gives the median.
fn report((name, mut times): (&str, Vec<f64>)) -> f64 {
    times.sort_by(f64::total_cmp);
    println!("{name:<20} {:6.2}  ({:.2} to {:.2})", times[ROUNDS / 2], times[0], times[ROUNDS - 1]);
    times[ROUNDS / 2]
}
