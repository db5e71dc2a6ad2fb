//! How fast OpenLineage events are taken in, and how long a question to a large graph takes.
//!
//! The baselines are a write and `fsync` of each event, and `/healthz` from the same server and clients.

mod support;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::time::Instant;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};
use support::{Result, Scratch, Server, percentiles};

const CLIENTS: usize = 16;
const RUNS: usize = 20_000;
const JOBS: usize = 1000;
const LEVELS: usize = 20;
const WIDTH: usize = 5000;
/// A table's inputs are among this many of the level before.
const NEIGHBOURS: usize = 25;
const QUESTIONS: usize = 200;

struct Client {
    agent: ureq::Agent,
    url: String,
    authorization: String,
}

fn main() -> Result<()> {
    intake()?;
    questions()
}

fn intake() -> Result<()> {
    let project = Scratch::project("")?;
    let (server, token) = serve(&project)?;
    let run = |run: usize| {
        ["START", "COMPLETE"]
            .map(|kind| event(kind, run, 1 + run % JOBS / 100, run % 100, [run % 100, (run + 1) % 100]))
    };
    let events: Vec<String> = (0..RUNS).flat_map(run).collect();
    let in_parallel = |send: &(dyn Fn(&Client, &str) -> Result<String> + Sync)| {
        let began = Instant::now();
        let work = |first: usize| {
            let client = Client::new(&server, &token);
            events
                .iter()
                .skip(first)
                .step_by(CLIENTS)
                .try_for_each(|event| send(&client, event).map(drop).map_err(|error| error.to_string()))
        };
        std::thread::scope(|scope| {
            let clients: Vec<_> = (0..CLIENTS).map(|first| scope.spawn(move || work(first))).collect();
            clients.into_iter().try_for_each(|client| client.join().unwrap_or(Err("a client has panicked".into())))
        })?;
        Result::Ok(events.len() as f64 / began.elapsed().as_secs_f64())
    };
    let (idle, taken) = (in_parallel(&|client, _| client.get("/healthz"))?, in_parallel(&Client::report)?);
    drop(server);
    let runs = project.call("lineage export")?["runs"].take();
    if runs.as_array().into_iter().flatten().filter(|run| run["state"] == "succeeded").count() != RUNS {
        return Err("runs are missing after the server was killed".into());
    }
    let (mut file, began) = (File::create(project.path("baseline"))?, Instant::now());
    events[..5000].iter().try_for_each(|event| file.write_all(event.as_bytes()).and_then(|()| file.sync_data()))?;
    let synced = 5000.0 / began.elapsed().as_secs_f64();
    println!("{} events of {} bytes from {CLIENTS} clients: {taken:.0} a second", events.len(), events[1].len());
    println!(
        "  a write and fsync of each: {synced:.0} a second ({:.2}); /healthz: {idle:.0} a second ({:.2})",
        taken / synced,
        taken / idle
    );
    Ok(())
}

fn questions() -> Result<()> {
    let (project, mut random) = (Scratch::project("")?, ChaCha8Rng::seed_from_u64(1));
    let mut file = BufWriter::new(File::create(project.path("events.jsonl"))?);
    for (level, place) in (0..LEVELS).flat_map(|level| (0..WIDTH).map(move |place| (level, place))) {
        let inputs = [place, (place + random.random_range(1..NEIGHBOURS)) % WIDTH];
        writeln!(file, "{}", event("COMPLETE", level * WIDTH + place, level, place, inputs))?;
    }
    file.flush()?;
    let began = Instant::now();
    project.call("lineage import events.jsonl")?;
    println!("{} datasets, each with its job, imported in {:.1} s", LEVELS * WIDTH, began.elapsed().as_secs_f64());
    let (server, token) = serve(&project)?;
    let client = Client::new(&server, &token);
    let asked = [
        (15, "up=10&down=0"),
        (4, "up=0&down=10"),
        (15, "up=10&down=0&column=c1"),
        (15, "up=10&down=0&as_of=2030-01-01"),
        (0, ""),
    ];
    for (level, question) in asked {
        let (mut times, mut nodes) = (Vec::new(), Vec::new());
        for _ in 0..QUESTIONS {
            let path = format!(
                "/api/v1/lineage/nodes/{}/graph?{question}&limit=50000",
                table(level, random.random_range(0..WIDTH))
            );
            let began = Instant::now();
            let body = client.get(if question.is_empty() { "/healthz" } else { &path })?;
            times.push(began.elapsed().as_secs_f64() * 1000.0);
            nodes.push(body.matches("\"has_more\"").count() as f64);
        }
        let ([median, high, _], [size, ..]) = (percentiles(&mut times), percentiles(&mut nodes));
        println!(
            "  {:<32} ms: median {median:5.1}, 99th percentile {high:5.1}; {size} nodes",
            if question.is_empty() { "/healthz" } else { question }
        );
    }
    Ok(())
}

fn serve(project: &Scratch) -> Result<(Server, String)> {
    project.call("user create reporter --role operator")?;
    let token = project.call("token create reporter")?["token"].as_str().ok_or("no token")?.to_owned();
    Ok((project.serve()?, token))
}

fn table(level: usize, place: usize) -> String {
    format!("dw.level{level}.table{place}")
}

/// Its output has six columns, each from one of the inputs.
fn event(kind: &str, run: usize, level: usize, place: usize, inputs: [usize; 2]) -> String {
    let name = |level, place| json!({ "namespace": "postgres://dw:5432", "name": table(level, place) });
    let inputs: Vec<Value> = inputs.iter().filter_map(|place| Some(name(level.checked_sub(1)?, *place))).collect();
    let columns = (0..6).map(|number| format!("c{number}"));
    let origins = columns.clone().zip(inputs.iter().cycle()).map(|(column, input)| {
        let field = json!({ "namespace": input["namespace"], "name": input["name"], "field": column });
        (column, json!({ "inputFields": [field] }))
    });
    let mut output = name(level, place);
    output["facets"] = json!({
        "schema": { "fields": columns.map(|column| json!({ "name": column, "type": "integer" })).collect::<Value>() },
        "columnLineage": { "fields": origins.collect::<Value>() },
    });
    let time = chrono::DateTime::from_timestamp(1_700_000_000 + run as i64 * 2 + i64::from(kind != "START"), 0);
    let event = json!({
        "eventType": kind, "eventTime": time, "run": { "runId": uuid::Uuid::from_u128(run as u128).to_string() },
        "producer": "https://example.com/producer", "schemaURL": "https://openlineage.io/spec/2-0-2/OpenLineage.json#/$defs/RunEvent",
        "job": { "namespace": "bench", "name": format!("job{level}.{place}") }, "inputs": inputs, "outputs": [output],
    });
    event.to_string()
}

impl Client {
    fn new(server: &Server, token: &str) -> Self {
        Self {
            agent: ureq::Agent::config_builder().proxy(None).build().new_agent(),
            url: server.url.clone(),
            authorization: format!("Bearer {token}"),
        }
    }

    fn get(&self, path: &str) -> Result<String> {
        Ok(self
            .agent
            .get(format!("{}{path}", self.url))
            .header("authorization", &self.authorization)
            .call()?
            .body_mut()
            .read_to_string()?)
    }

    fn report(&self, event: &str) -> Result<String> {
        let request =
            self.agent.post(format!("{}/api/v1/lineage", self.url)).header("authorization", &self.authorization);
        Ok(request.send(event)?.body_mut().read_to_string()?)
    }
}
