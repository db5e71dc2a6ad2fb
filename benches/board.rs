//! How long the page of a board of 200 marts takes, against a static file from the same server in the same run.
//!
//! Each mart has a batch of three jobs. A third have arrived, a third wait for a file and a third are still to start.

mod support;

use std::thread::sleep;
use std::time::{Duration, Instant};

use chrono::{Days, Timelike, Utc};
use support::{Result, Scratch, percentiles, steps};

const MARTS: usize = 200;
const DAYS_OF_RUNS: u64 = 14;
const REQUESTS: usize = 200;

fn main() -> Result<()> {
    let project = project()?;
    let today = Utc::now().date_naive();
    for date in (1..=DAYS_OF_RUNS).rev().map(|days| today - Days::new(days)) {
        project.write(&format!("ready/{date}"), "")?;
        project.call(&format!("run all --date {date}"))?;
    }
    project.call("run early")?;
    fill_the_record(&project)?;
    project.call("user create viewer --role viewer")?;
    let token = project.call("token create viewer")?["token"].as_str().ok_or("no token")?.to_owned();
    for mart in (1..MARTS).step_by(3) {
        project.call(&format!("backfill batch{mart} {today} {today} --no-wait"))?;
    }

    let (server, agent) = (project.serve()?, ureq::Agent::config_builder().proxy(None).build().new_agent());
    let fetch = |path: &str| -> Result<(f64, String)> {
        let began = Instant::now();
        let mut answer =
            agent.get(format!("{}{path}", server.url)).header("authorization", format!("Bearer {token}")).call()?;
        let body = answer.body_mut().read_to_string()?;
        Ok((began.elapsed().as_secs_f64() * 1000.0, body))
    };
    println!("The first page after the server's start, with nothing forecast yet: {:.0} ms", fetch("/arrivals")?.0);
    sleep(Duration::from_secs(15));
    let page = fetch("/arrivals")?.1;
    let statuses = ["arrived", "scheduled", "on_time", "at_risk", "late"]
        .map(|status| (status, page.matches(&format!("data-status=\"{status}\"")).count()));
    if statuses.iter().map(|(_, rows)| rows).sum::<usize>() < MARTS || page.contains("Too little history") {
        return Err("the board lacks marts or forecasts".into());
    }
    println!("{} KiB, with these rows: {statuses:?}", page.len() >> 10);
    let mut medians = Vec::new();
    for path in ["/arrivals", "/static/htmx/htmx.min.js"] {
        // Spread over some of the watcher's rounds.
        let mut times = (0..REQUESTS)
            .map(|_| fetch(path).map(|(ms, _)| ms).inspect(|_| sleep(Duration::from_millis(100))))
            .collect::<Result<Vec<_>>>()?;
        let [median, high, most] = percentiles(&mut times);
        println!("{path:<26} ms: median {median:5.1}, 99th percentile {high:5.1}, most {most:5.1}");
        medians.push(median);
    }
    println!("The board takes {:.0} times as long as the static file.", medians[0] / medians[1]);
    Ok(())
}

fn project() -> Result<Scratch> {
    if Utc::now().hour() == 23 {
        return Err("its marts are due in the last hour of the day by UTC; run it at another".into());
    }
    let project = Scratch::project("scheduled = true\n")?;
    for mart in 0..MARTS {
        let tables = ["raw", "clean", "summed"].map(|stage| format!("{stage}{mart}"));
        for (stage, table) in tables.iter().enumerate() {
            project.write(
                &format!("jobs/{table}.toml"),
                &format!("shell.command = 'true'\nreads = {:?}\nwrites = '{table}'", &tables[..stage]),
            )?;
        }
        let wait = if mart % 3 == 1 { "wait = { file = 'ready/{{ business_date }}', settle = '10ms' }" } else { "" };
        project.write(
            &format!("batches/batch{mart}.toml"),
            &format!("{}\nschedule.cron = '30 23 * * *'\n{wait}", steps(tables.clone())),
        )?;
        project.write(
            &format!("marts/mart{mart}.toml"),
            &format!("tables = {tables:?}\nbatch = 'batch{mart}'\npromised_by = '23:59'"),
        )?;
    }
    project.write("batches/all.toml", &steps((0..MARTS).map(|mart| format!("batch{mart}"))))?;
    project.write("batches/early.toml", &steps((0..MARTS).step_by(3).map(|mart| format!("batch{mart}"))))?;
    Ok(project)
}

/// A month of past promises cannot be lived through here, so today's rows are copied to the days before.
fn fill_the_record(project: &Scratch) -> Result<()> {
    let repository = rusqlite::Connection::open(project.path(".backroom/repository.db"))?;
    for days in 1..=30 {
        let earlier = format!("datetime(listed_at, '-{days} days')");
        repository.execute_batch(&format!(
            "insert into promises select environment, mart, date(business_date, '-{days} days'), part, {earlier}, {earlier}, {earlier}, true, '[]', '[]'
             from promises where business_date = date('now')"
        ))?;
    }
    Ok(())
}
