//! Lineage of our own jobs and of other tools', and traces.

mod dbt;
mod derived;
mod emitted;
mod events;
mod marts;
mod pages;
mod statements;
mod traces;

use std::process::Command;

use serde_json::{Value, json};

use crate::support::process::{Ended, Running};
use crate::support::project::{Project, items, text};

const PUBLIC_DATA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../shared/data");

impl Project {
    #[track_caller]
    fn import(&self, events: &[Value]) -> &Self {
        self.write("events.json", json!(events).to_string()).ok("lineage import events.json");
        self
    }

    /// The jobs, runs, datasets, edges and column edges.
    fn counts(&self) -> [usize; 5] {
        let graph = self.ok("lineage export");
        ["jobs", "runs", "datasets", "edges", "column_edges"].map(|list| items(&graph[list]).len())
    }

    /// What `lineage show` draws with these arguments, each edge as `from>to`, in order.
    #[track_caller]
    fn edges(&self, arguments: &str) -> String {
        let graph = self.ok(&format!("lineage show {arguments}"));
        let end = |id: &Value| {
            let node = items(&graph["nodes"]).iter().find(|node| node["id"] == *id).unwrap();
            match text(&node["kind"]) {
                "column" => format!("{}.{}", short(&node["name"]), text(&node["column"])),
                "job" => format!("[{}]", text(&node["name"])),
                "unknown" => "?".to_owned(),
                _ => short(&node["name"]).to_owned(),
            }
        };
        let arrow = |edge: &Value| if edge["is_past"] == true { "~" } else { ">" };
        sorted(
            items(&graph["edges"])
                .iter()
                .map(|edge| format!("{}{}{}", end(&edge["from"]), arrow(edge), end(&edge["to"]))),
        )
    }

    /// Each of a table's columns as `column<origin,origin`.
    #[track_caller]
    fn origins(&self, table: &str) -> String {
        let entries = self.ok("lineage list");
        let entry = items(&entries)
            .iter()
            .find(|entry| entry["table"] == table)
            .unwrap_or_else(|| panic!("no {table} in {entries}"));
        let column = |field: &Value| {
            let edges =
                self.edges(&format!("{} --column {} --up 1 --down 0", text(&entry["id"]), text(&field["name"])));
            format!(
                "{}<{}",
                text(&field["name"]),
                edges.split(' ').filter_map(|edge| edge.split('>').next()).collect::<Vec<_>>().join(",")
            )
        };
        items(&entry["columns"]).iter().map(column).collect::<Vec<_>>().join(" ")
    }
}

/// Its run is named after its job and its day.
fn event(kind: &str, time: &str, job: &str, inputs: &[&str], outputs: &[&str]) -> Value {
    let [inputs, outputs] = [inputs, outputs]
        .map(|names| names.iter().map(|name| json!({ "namespace": "db", "name": name })).collect::<Value>());
    json!({
        "eventType": kind, "eventTime": time, "run": { "runId": format!("{job} {time:.10}") },
        "job": { "namespace": "airflow", "name": job }, "inputs": inputs, "outputs": outputs,
    })
}

/// Runs one of the scripts in `tests/peers`.
fn peer(script: &str, input: &str, adjust: impl FnOnce(&mut Command) -> &mut Command) -> Ended {
    let mut python = Command::new("python3");
    python.arg("-S").arg(format!("{}/tests/peers/{script}", env!("CARGO_MANIFEST_DIR"))).env("NO_PROXY", "*");
    python.env("PYTHONPATH", std::env::var_os("BACKROOM_TEST_PYTHON_PACKAGES").unwrap());
    Running::start(adjust(&mut python), input).wait()
}

/// A file without its folder, or a table without its database and schema.
fn short(name: &Value) -> &str {
    text(name).rsplit(if text(name).contains('/') { '/' } else { '.' }).next().unwrap()
}

fn sorted(parts: impl Iterator<Item = String>) -> String {
    let mut parts: Vec<String> = parts.collect();
    parts.sort();
    parts.join(" ")
}
