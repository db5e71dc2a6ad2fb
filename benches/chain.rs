//! What Backroom costs for each job: a chain of jobs that run `true`, against GNU make in the same run.
//!
//! `BACKROOM_REPOSITORY` puts the repository on PostgreSQL.

mod support;

use std::fs;
use std::io::Write;
use std::process::Command;
use std::time::Instant;

use support::{Result, Scratch};

const JOBS: u32 = 200;
const ROUNDS: usize = 7;

fn main() -> Result<()> {
    let project = Scratch::project("")?;
    write_chain(&project)?;
    let (mut backroom, mut make, mut disk) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        backroom.push(milliseconds_for_each_job(|| run_chain(&project))?);
        make.push(milliseconds_for_each_job(|| project.output_of(Command::new("make").arg("-s")).map(drop))?);
        disk.push(milliseconds_for_each_job(|| write_durably(&project))?);
    }
    println!("A chain of {JOBS} jobs, in ms for each job: the median of {ROUNDS} rounds, then the least and the most");
    let [backroom, make, _] = [("backroom run", backroom), ("make", make), ("one write and fsync", disk)].map(report);
    println!("Backroom takes {:.1} times as long as make, which records nothing.", backroom / make);
    Ok(())
}

fn write_chain(project: &Scratch) -> Result<()> {
    let (mut steps, mut rules) = (String::new(), format!("all: job{JOBS}\njob0:\n"));
    for job in 1..=JOBS {
        project.write(&format!("jobs/job{job}.toml"), "shell.command = 'true'\n")?;
        let after = if job > 1 { format!("after = 'job{}'\n", job - 1) } else { String::new() };
        steps += &format!("[[steps]]\nrun = 'job{job}'\n{after}");
        rules += &format!("job{job}: job{}\n\tsh -ec true\n", job - 1);
    }
    project.write("batches/chain.toml", &steps)?;
    project.write("Makefile", &rules)
}

fn run_chain(project: &Scratch) -> Result<()> {
    let run = project.call("run chain")?;
    let recorded =
        run["children"].as_array().into_iter().flatten().filter(|job| job["attempts"][0]["state"] == "succeeded");
    if recorded.count() == JOBS as usize { Ok(()) } else { Err("not every job was recorded".into()) }
}

fn write_durably(project: &Scratch) -> Result<()> {
    let mut file = fs::File::create(project.path("probe"))?;
    Ok((0..JOBS).try_for_each(|_| file.write_all(&[0; 4096]).and_then(|()| file.sync_all()))?)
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
