//! A server with 5,000 schedules spread over an hour: how late their jobs start, and what it costs when none is due.
//!
//! The baseline is a loop that sleeps until the same moments and starts the same command. It needs Linux and GNU `date`.
//! `BACKROOM_BENCH_MINUTES` sets how long each spread is watched, and `BACKROOM_REPOSITORY` puts the repository on
//! PostgreSQL.

mod support;

use std::fs;
use std::path::Path;
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use chrono::{NaiveDateTime, Timelike, Utc};
use support::{Result, Scratch, percentiles};

const SCHEDULES: i64 = 5000;
/// For a schedule that fires more than once a day, `window_end` is its slot.
const JOB: &str = r#"echo "$window_end,$(date +%s.%N)" >> "$project_dir/starts""#;
const WARM_UP: Duration = Duration::from_secs(10);
const IDLE: Duration = Duration::from_secs(60);

/// Gives the second of the hour at which a schedule is due.
type Spread = fn(i64) -> i64;

fn main() -> Result<()> {
    let minutes: i64 = std::env::var("BACKROOM_BENCH_MINUTES").map_or(Ok(3), |text| text.parse())?;
    idle()?;
    let spreads: [(&str, Spread); 2] = [
        ("over its seconds", |index| index * 3600 / SCHEDULES),
        ("over its minutes, 83 or 84 at once", |index| index * 60 / SCHEDULES * 60),
    ];
    for (name, spread) in spreads {
        println!("\n{SCHEDULES} schedules spread {name}: ms from the slot to the job's first command");
        let own = report("backroom serve", with_backroom(spread, minutes * 60)?);
        let baseline = report("sleep and spawn", with_a_loop(spread, 60)?);
        println!("Backroom's 99th percentile is {:.1} times that of the loop, which records nothing.", own / baseline);
    }
    Ok(())
}

fn idle() -> Result<()> {
    let far_off = (Utc::now().hour() + 12) % 24;
    let folder = project(|index| index * 3600 / SCHEDULES, &far_off.to_string())?;
    let server = folder.serve()?;
    sleep(WARM_UP);
    let (began, before) = (Instant::now(), server.cpu_seconds()?);
    sleep(IDLE);
    let share = (server.cpu_seconds()? - before) / began.elapsed().as_secs_f64() * 100.0;
    println!(
        "Idle for {IDLE:?} with {SCHEDULES} schedules: {share:.2}% of a core, {:.0} MiB resident",
        server.mebibytes()?
    );
    Ok(())
}

fn with_backroom(spread: Spread, seconds: i64) -> Result<Vec<f64>> {
    let folder = project(spread, "*")?;
    let server = folder.serve()?;
    sleep(WARM_UP);
    let first = Utc::now().timestamp() + 1;
    sleep(Duration::from_secs(seconds.unsigned_abs()) + WARM_UP);
    println!("The server then holds {:.0} MiB.", server.mebibytes()?);
    drop(server);
    delays(folder.folder(), spread, first..first + seconds)
}

fn with_a_loop(spread: Spread, seconds: i64) -> Result<Vec<f64>> {
    let (folder, first) = (Scratch::project("")?, Utc::now().timestamp() + 1);
    for second in first..first + seconds {
        let slot = chrono::DateTime::from_timestamp(second, 0).ok_or("the clock is wrong")?;
        let mut command = Command::new("/bin/sh");
        command.args(["-ec", JOB]).env("window_end", slot.naive_utc().to_string()).env("project_dir", folder.folder());
        let due = due_at(spread, second);
        sleep((slot - Utc::now()).to_std().unwrap_or_default());
        for mut child in (0..due).map(|_| command.spawn()).collect::<std::io::Result<Vec<_>>>()? {
            child.wait()?;
        }
    }
    delays(folder.folder(), spread, first..first + seconds)
}

fn due_at(spread: Spread, second: i64) -> usize {
    (0..SCHEDULES).filter(|index| spread(*index) == second % 3600).count()
}

/// An error unless every slot in these seconds has started its job, once.
fn delays(folder: &Path, spread: Spread, seconds: std::ops::Range<i64>) -> Result<Vec<f64>> {
    let mut delays = Vec::new();
    for line in fs::read_to_string(folder.join("starts"))?.lines() {
        let (slot, started) = line.split_once(',').ok_or("a line is cut short")?;
        let slot = NaiveDateTime::parse_from_str(slot, "%F %T")?.and_utc().timestamp();
        if seconds.contains(&slot) {
            delays.push((started.parse::<f64>()? - slot as f64) * 1000.0);
        }
    }
    let due: usize = seconds.map(|second| due_at(spread, second)).sum();
    if delays.len() == due {
        Ok(delays)
    } else {
        Err(format!("{due} slots were due, but {} jobs started", delays.len()).into())
    }
}

/// Gives the 99th percentile.
fn report(name: &str, mut delays: Vec<f64>) -> f64 {
    let [median, high, most] = percentiles(&mut delays);
    println!("{name:<16} median {median:5.0}, 99th percentile {high:5.0}, most {most:5.0}, of {} starts", delays.len());
    high
}

fn project(spread: Spread, hours: &str) -> Result<Scratch> {
    let project = Scratch::project("scheduled = true\n")?;
    project.write("jobs/note.toml", &format!("shell.command = '{JOB}'\n"))?;
    for index in 0..SCHEDULES {
        let cron = format!("{} {} {hours} * * *", spread(index) % 60, spread(index) / 60);
        project.write(
            &format!("batches/batch{index}.toml"),
            &format!("schedule.cron = '{cron}'\nsteps = [{{ run = 'note' }}]\n"),
        )?;
    }
    Ok(project)
}
