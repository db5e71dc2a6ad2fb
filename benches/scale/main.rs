//! How long every page and list takes for 16 readers at once, with 5,000 jobs, at two lengths of history and on each
//! database; against a static file from the same server.
//!
//! `BACKROOM_BENCH_REPOSITORY` is an empty PostgreSQL database. `BACKROOM_BENCH_RUNS` lists the sizes,
//! `BACKROOM_BENCH_PAGES` keeps the pages that contain it, and `BACKROOM_BENCH_KEEP` is a folder to copy the project to.

mod history;
#[path = "../support/mod.rs"]
mod support;

use std::collections::BTreeMap;
use std::process::Command;
use std::time::{Duration, Instant};

use support::{Result, Scratch, percentiles};

const READERS: usize = 16;
const REQUESTS_OF_EACH: usize = 25;
const BASELINE: &str = "/static/htmx/htmx.min.js";
const TARGET_MS: f64 = 100.0;
/// They are no page, need a link or a provider, or read all of something by their nature.
const LEFT_OUT: [&str; 10] = [
    "{link}",
    "/static",
    "/sign-in/",
    "/git",
    "/audit/verification",
    "/lineage/export",
    "/inboxes/",
    "openapi",
    "{version}/document",
    "{version}/scorecard",
];
const VARIANTS: [&str; 9] = [
    "/runs?state=failed",
    "/runs?state=cancelled",
    "/runs?name=job_250_3",
    "/runs?q=nothing",
    "/runs?cursor=9000",
    "/jobs?q=job_499",
    "/audit?actor=nobody",
    "/audit?q=nothing",
    "/lineage?q=table_499",
];

fn main() -> Result<()> {
    let project = history::one_real_day()?;
    let token = project.call("token create admin")?["token"].as_str().ok_or("no token")?.to_owned();
    std::fs::rename(project.path(".backroom/repository.db"), project.path("day.db"))?;
    let mut table: BTreeMap<String, Vec<f64>> = BTreeMap::new();
    let sizes = std::env::var("BACKROOM_BENCH_RUNS").unwrap_or("100000,1000000".into());
    for runs in sizes.split(',') {
        let (last, own) = (history::repeat(&project, runs.parse()?)?, history::load_and_purge(&project)?);
        if let Ok(folder) = std::env::var("BACKROOM_BENCH_KEEP") {
            project.write("token", &token)?;
            project.output_of(Command::new("cp").args(["-a", ".", &format!("{folder}/{runs}")]))?;
        }
        let pages = pages(&project, last, own)?;
        measure(&project, &token, &pages, &format!("SQLite, {runs} runs"), &mut table)?;
        if let Ok(url) = std::env::var("BACKROOM_BENCH_REPOSITORY") {
            let psql = |sql| project.output_of(Command::new("psql").args([url.as_str(), "-qc", sql]));
            psql("drop schema if exists backroom_repository cascade")?;
            let began = Instant::now();
            project.call(&format!("repository move {url}"))?;
            println!("The move to PostgreSQL took {:.0} s.", began.elapsed().as_secs_f64());
            // Or else the server would do it in the middle of the measurement.
            psql("vacuum")?;
            let settings = std::fs::read_to_string(project.path("backroom.toml"))?;
            project.write("backroom.toml", &format!("repository = '{url}'\n{settings}"))?;
            measure(&project, &token, &pages, &format!("PostgreSQL, {runs} runs"), &mut table)?;
            project.write("backroom.toml", &settings)?;
        }
    }
    println!("The 99th percentile in ms, in that order:");
    for (page, figures) in table {
        println!("{page:<52}{}", figures.iter().map(|ms| format!("{ms:8.1}")).collect::<String>());
    }
    Ok(())
}

fn pages(project: &Scratch, last_root: i64, (load, purge): (i64, i64)) -> Result<Vec<String>> {
    let (routes, snapshot) = (project.call("schema routes")?, project.call("history show 1")?["snapshot"].clone());
    let fill = |path: &str| {
        let about = |words: &[&str]| words.iter().any(|word| path.contains(word));
        let name = match () {
            () if about(&["/batches", "/schedules"]) => "batch_250",
            () if about(&["/marts"]) => "mart_50",
            () if about(&["/lineage", "/usage"]) => "table_250_3",
            () if about(&["/users"]) => "admin",
            () if about(&["/policies"]) => "sales",
            () => "job_250_3",
        };
        let id = match () {
            () if about(&["/rejects", "/backout"]) => load,
            () if about(&["/receipt"]) => purge,
            () if about(&["/runs", "/trace"]) => last_root,
            () => 1,
        };
        path.replace("{name}", name)
            .replace("{id}", &id.to_string())
            .replace("{version}", "1.0.0")
            .replace("{snapshot}", snapshot.as_str().unwrap_or_default())
            .replace("{path:.+}", "jobs/job_250_3.toml")
    };
    let wanted = std::env::var("BACKROOM_BENCH_PAGES").unwrap_or_default();
    let routes = routes.as_array().into_iter().flatten().filter_map(|route| route.as_str()?.strip_prefix("GET "));
    let all = routes
        .filter(|path| !LEFT_OUT.iter().any(|part| path.contains(part)))
        .map(fill)
        .chain(VARIANTS.map(str::to_owned))
        .chain(["evidence=yes", "forward=true"].map(|asked| format!("/trace?id={last_root}&{asked}")))
        .chain([format!("/api/v1/trace?id={last_root}")]);
    let in_place = |page: String| {
        let environment = if page.contains("/releases/") { "test" } else { "dev" };
        format!("{page}{}env={environment}", if page.contains('?') { '&' } else { '?' })
    };
    Ok(all.filter(|page| page.contains(&wanted)).map(in_place).chain([BASELINE.to_owned()]).collect())
}

fn measure(
    project: &Scratch,
    token: &str,
    pages: &[String],
    title: &str,
    table: &mut BTreeMap<String, Vec<f64>>,
) -> Result<()> {
    let server = project.serve()?;
    let agents: Vec<_> =
        (0..READERS).map(|_| ureq::Agent::config_builder().proxy(None).max_redirects(0).build().new_agent()).collect();
    let fetch = |agent: &ureq::Agent, page: &str| {
        let began = Instant::now();
        let answer = agent
            .get(format!("{}{page}", server.url))
            .header("authorization", format!("Bearer {token}"))
            .call()
            .ok()?;
        std::io::copy(&mut answer.into_body().into_reader(), &mut std::io::sink()).ok()?;
        Some(began.elapsed().as_secs_f64() * 1000.0)
    };
    std::thread::sleep(Duration::from_secs(10));
    let (mut highs, mut unanswered, mut firsts) = (Vec::new(), Vec::new(), Vec::new());
    for page in pages {
        // Once alone, for what a server works out only now and then.
        let Some(first) = fetch(&agents[0], page) else {
            unanswered.push(page);
            continue;
        };
        firsts.extend((first >= TARGET_MS).then(|| format!("{page} {first:.0} ms")));
        let began = Instant::now();
        let read = |agent| {
            (0..REQUESTS_OF_EACH)
                .take_while(|round| *round == 0 || began.elapsed().as_secs() < 3)
                .map(|_| fetch(agent, page))
                .collect::<Option<Vec<_>>>()
        };
        let times: Option<Vec<Vec<f64>>> = std::thread::scope(|scope| {
            let readers: Vec<_> = agents.iter().map(|agent| scope.spawn(move || read(agent))).collect();
            readers.into_iter().map(|reader| reader.join().ok()?).collect()
        });
        let [_, high, _] = percentiles(&mut times.ok_or(format!("{page} has failed"))?.concat());
        table.entry(page.clone()).or_default().push(high);
        highs.push(high);
    }
    let baseline = highs.pop().ok_or("no baseline")?;
    let (over, [median, _, most]) = (highs.iter().filter(|high| **high >= TARGET_MS).count(), percentiles(&mut highs));
    println!(
        "{title}: of {} pages, {over} are over {TARGET_MS} ms. The median one has {median:.1} ms, {:.1} times the static file; the slowest {most:.1} ms. {:.0} MiB.",
        highs.len(),
        median / baseline,
        server.mebibytes()?
    );
    println!("  Slow the first time: {firsts:?}");
    println!("  With nothing to show here: {unanswered:?}");
    Ok(())
}
