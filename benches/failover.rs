//! How long after a server is killed another one runs its job again, against how long that job takes to start.

mod support;

use std::time::{Duration, Instant};

use support::{Result, Scratch, percentiles};

const ROUNDS: u64 = 7;
const PATIENCE: Duration = Duration::from_secs(60);

fn main() -> Result<()> {
    let project = Scratch::project("")?;
    let command = format!("cd {}; echo >> trail; until [ -e go ]; do sleep 0.02; done", project.path("").display());
    project.write("jobs/slow.toml", &format!("shell = {{ command = '{command}', idempotent = true }}"))?;
    project.call("user create admin --role admin")?;
    let token = format!("Bearer {}", project.call("token create admin")?["token"].as_str().ok_or("no token")?);
    let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
    let seconds_until = |starts: u64| {
        let began = Instant::now();
        while std::fs::metadata(project.path("trail")).map_or(0, |trail| trail.len()) < starts {
            assert!(began.elapsed() < PATIENCE, "the job has not started");
            std::thread::sleep(Duration::from_millis(2));
        }
        began.elapsed().as_secs_f64()
    };

    let (mut server, mut starts, mut takeovers) = (project.serve()?, Vec::new(), Vec::new());
    for round in 0..ROUNDS {
        let began = Instant::now();
        agent
            .post(format!("{}/api/v1/runs", server.url))
            .header("authorization", &token)
            .send(r#"{"name": "slow"}"#)?;
        seconds_until(round * 2 + 1);
        starts.push(began.elapsed().as_secs_f64());
        let other = project.serve()?;
        // So that the kills fall on different moments between two renewals of the lease.
        std::thread::sleep(Duration::from_millis(round * 450));
        drop(std::mem::replace(&mut server, other));
        takeovers.push(seconds_until(round * 2 + 2));
        project.write("go", "")?;
        while project.call("history list --limit 1")?[0]["state"] != "succeeded" {
            std::thread::sleep(Duration::from_millis(50));
        }
        std::fs::remove_file(project.path("go"))?;
    }
    let ([start, _, _], [median, _, most]) = (percentiles(&mut starts), percentiles(&mut takeovers));
    println!(
        "A job starts after {start:.3} s. After a kill it starts again in {median:.1} s, and at most {most:.1} s."
    );
    Ok(())
}
