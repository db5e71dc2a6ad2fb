//! A server with 5,000 schedules spread over an hour: how late their jobs start, and what it costs when none is due.
//!
//! The baseline is a loop that sleeps until the same moments and starts the same command. It needs Linux and GNU `date`.
//! `BACKROOM_BENCH_MINUTES` sets how long each spread is watched, and `BACKROOM_REPOSITORY` puts the repository on
//! PostgreSQL.

use std::error::Error;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use chrono::{NaiveDateTime, Timelike, Utc};
use tempfile::TempDir;

const SCHEDULES: i64 = 5000;
/// For a schedule that fires more than once a day, `window_end` is its slot.
const JOB: &str = r#"echo "$window_end,$(date +%s.%N)" >> "$project_dir/starts""#;
const WARM_UP: Duration = Duration::from_secs(10);
const IDLE: Duration = Duration::from_secs(60);

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Gives the second of the hour at which a schedule is due.
type Spread = fn(i64) -> i64;

struct Server(Child);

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
    let server = Server::start(folder.path())?;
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
    let server = Server::start(folder.path())?;
    let first = Utc::now().timestamp() + 1;
    sleep(Duration::from_secs(seconds.unsigned_abs()) + WARM_UP);
    println!("The server then holds {:.0} MiB.", server.mebibytes()?);
    drop(server);
    delays(folder.path(), spread, first..first + seconds)
}

fn with_a_loop(spread: Spread, seconds: i64) -> Result<Vec<f64>> {
    let (folder, first) = (scratch()?, Utc::now().timestamp() + 1);
    for second in first..first + seconds {
        let slot = chrono::DateTime::from_timestamp(second, 0).ok_or("the clock is wrong")?;
        let mut command = Command::new("/bin/sh");
        command.args(["-ec", JOB]).env("window_end", slot.naive_utc().to_string()).env("project_dir", folder.path());
        let due = due_at(spread, second);
        sleep((slot - Utc::now()).to_std().unwrap_or_default());
        for mut child in (0..due).map(|_| command.spawn()).collect::<std::io::Result<Vec<_>>>()? {
            child.wait()?;
        }
    }
    delays(folder.path(), spread, first..first + seconds)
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
    delays.sort_by(f64::total_cmp);
    let [median, high, most] = [50, 99, 100].map(|percent| delays[(delays.len() * percent).div_ceil(100) - 1]);
    println!("{name:<16} median {median:5.0}, 99th percentile {high:5.0}, most {most:5.0}, of {} starts", delays.len());
    high
}

/// Not in the system's temporary folder, which may be in memory and so make a durable write free.
fn scratch() -> Result<TempDir> {
    Ok(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?)
}

fn project(spread: Spread, hours: &str) -> Result<TempDir> {
    let folder = scratch()?;
    let write = |path: &str, text: &str| fs::write(folder.path().join(path), text);
    ["environments", "jobs", "batches"].iter().try_for_each(|name| fs::create_dir(folder.path().join(name)))?;
    write("backroom.toml", "name = 'schedules'\nenvironments = ['dev']\n")?;
    write("environments/dev.toml", "scheduled = true\n")?;
    write("jobs/note.toml", &format!("shell.command = '{JOB}'\n"))?;
    for index in 0..SCHEDULES {
        let cron = format!("{} {} {hours} * * *", spread(index) % 60, spread(index) / 60);
        write(
            &format!("batches/batch{index}.toml"),
            &format!("schedule.cron = '{cron}'\nsteps = [{{ run = 'note' }}]\n"),
        )?;
    }
    Ok(folder)
}

impl Server {
    fn start(folder: &Path) -> Result<Self> {
        let mut command = Command::new(env!("CARGO_BIN_EXE_backroom"));
        command.args(["serve", "--listen", "127.0.0.1:0"]).current_dir(folder);
        let mut server = Self(command.stdout(Stdio::piped()).stderr(fs::File::create(folder.join("log"))?).spawn()?);
        BufReader::new(server.0.stdout.as_mut().ok_or("no output")?)
            .lines()
            .next()
            .ok_or("the server did not start")??;
        sleep(WARM_UP);
        Ok(server)
    }

    /// Linux counts user and system time in hundredths of a second.
    fn cpu_seconds(&self) -> Result<f64> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.0.id()))?;
        let ticks = stat.split(' ').skip(13).take(2).map(str::parse::<f64>);
        Ok(ticks.sum::<std::result::Result<f64, _>>()? / 100.0)
    }

    fn mebibytes(&self) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0.id()))?;
        let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.trim().strip_suffix(" kB"));
        Ok(kibibytes.ok_or("no VmRSS")?.parse::<f64>()? / 1024.0)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
