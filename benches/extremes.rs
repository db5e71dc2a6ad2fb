//! A batch of 10,000 jobs against one of 1,000, and a job that prints a gibibyte against the same command alone. In a
//! server, while a reader asks for the list of runs.

mod support;

use std::process::Command;
use std::time::{Duration, Instant};

use support::{Result, Scratch, percentiles, steps};

const FLOOD: &str = "yes 'A line of about the usual length, as a job in a loop would print it.' | head -c 1073741824";

fn main() -> Result<()> {
    let project = Scratch::project("pools.default = 4\n")?;
    for job in 0..10_000 {
        project.write(&format!("jobs/job{job}.toml"), "shell.command = 'true'")?;
    }
    for jobs in [1000, 10_000] {
        project.write(&format!("batches/of_{jobs}.toml"), &steps((0..jobs).map(|job| format!("job{job}"))))?;
    }
    project.write("jobs/flood.toml", &format!("shell.command = \"{FLOOD}\""))?;
    project.call("user create admin --role admin")?;
    let token = format!("Bearer {}", project.call("token create admin")?["token"].as_str().ok_or("no token")?);
    let began = Instant::now();
    project.output_of(Command::new("sh").args(["-c", &format!("{FLOOD} | cat > /dev/null")]))?;
    println!("The gibibyte through a pipe alone: {:.1} s", began.elapsed().as_secs_f64());

    let (server, agent) = (project.serve()?, ureq::Agent::config_builder().proxy(None).build().new_agent());
    let runs = format!("{}/api/v1/runs", server.url);
    for name in ["flood", "of_1000", "of_10000"] {
        let (began, mut times, mut memory) = (Instant::now(), Vec::new(), 0.0_f64);
        agent.post(&runs).header("authorization", &token).send(format!(r#"{{"name": "{name}"}}"#))?;
        let run = loop {
            let asked = Instant::now();
            let list = agent.get(&runs).header("authorization", &token).call()?.into_body().read_to_string()?;
            times.push(asked.elapsed().as_secs_f64() * 1000.0);
            memory = memory.max(server.mebibytes()?);
            let run = serde_json::from_str::<serde_json::Value>(&list)?["items"][0].take();
            if !run["finished_at"].is_null() {
                break run;
            }
            std::thread::sleep(Duration::from_millis(50));
        };
        let (seconds, [_, high, _]) = (began.elapsed().as_secs_f64(), percentiles(&mut times));
        let asked = Instant::now();
        let page = agent.get(format!("{}/runs/{}", server.url, run["id"])).header("authorization", &token).call()?;
        let bytes = std::io::copy(&mut page.into_body().into_reader(), &mut std::io::sink())?;
        println!(
            "{name}: {} after {seconds:.1} s; the list's 99th percentile {high:.0} ms; the server {memory:.0} MiB; the repository {} MiB; its page {} KiB in {} ms",
            run["state"],
            std::fs::metadata(project.path(".backroom/repository.db"))?.len() >> 20,
            bytes >> 10,
            asked.elapsed().as_millis()
        );
    }
    Ok(())
}
