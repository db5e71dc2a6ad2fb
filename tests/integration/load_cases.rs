//! Runs the cases in `tests/cases`. A new case needs no Rust.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use crate::support::project::Project;

on_both_databases!(
    files,
    formats,
    numbers,
    queries,
    checks,
    plain_modes,
    dimensions,
    facts,
    changes,
    structures,
    once,
    quality
);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Cases {
    case: Vec<Case>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: String,
    /// Statements for the warehouse, before the first run.
    #[serde(default)]
    given: Vec<String>,
    /// The job's `[load]`. Unless it says otherwise, its source `s` is `in.csv`, and it appends to the table `t`.
    #[serde(default)]
    load: toml::Table,
    /// The query whose rows each run's `rows` are.
    shows: Option<String>,
    runs: Vec<Run>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Run {
    /// By default 2024-01-01, and for a load that only adds rows a day later with each run.
    date: Option<String>,
    #[serde(default)]
    file: String,
    /// Other files to write first, by their paths.
    #[serde(default)]
    files: BTreeMap<String, String>,
    /// Statements for the warehouse, before it.
    #[serde(default)]
    given: Vec<String>,
    #[serde(default)]
    reload: bool,
    /// In place of the case's, for this run.
    load: Option<toml::Table>,
    /// By default `failed` if there is an `error`, and otherwise `succeeded`.
    state: Option<String>,
    /// Parts of the run's error and note.
    error: Option<String>,
    note: Option<String>,
    /// Read, written and rejected.
    counts: Option<[i64; 3]>,
    rows: Option<Vec<String>>,
}

fn files(project: &Project) {
    try_all(project, "files");
}

fn formats(project: &Project) {
    try_all(project, "formats");
}

fn numbers(project: &Project) {
    try_all(project, "numbers");
}

fn queries(project: &Project) {
    try_all(project, "queries");
}

fn checks(project: &Project) {
    try_all(project, "checks");
}

fn plain_modes(project: &Project) {
    try_all(project, "plain_modes");
}

fn dimensions(project: &Project) {
    try_all(project, "dimensions");
}

fn facts(project: &Project) {
    try_all(project, "facts");
}

fn changes(project: &Project) {
    try_all(project, "changes");
}

fn structures(project: &Project) {
    try_all(project, "structures");
}

fn once(project: &Project) {
    try_all(project, "once");
}

fn quality(project: &Project) {
    try_all(project, "quality");
}

fn try_all(project: &Project, file: &str) {
    let text = std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/cases/{file}.toml")));
    let mut failures = Vec::new();
    for case in toml::from_str::<Cases>(&text.unwrap()).unwrap().case {
        let fresh_start = ["t", "d", "f"].map(|table| format!("drop table if exists {table}"));
        fresh_start.iter().chain(&case.given).for_each(|statement| drop(project.warehouse().rows(statement)));
        let failure =
            (1..).zip(&case.runs).find_map(|(number, run)| Some((number, try_run(project, &case, number, run).err()?)));
        failures.extend(failure.map(|(number, what): (u32, _)| format!("{}, run {number}: {what}", case.name)));
    }
    assert!(failures.is_empty(), "\n{}", failures.join("\n\n"));
}

fn try_run(project: &Project, case: &Case, number: u32, run: &Run) -> Result<(), String> {
    let mut load: toml::Table = "from.s.file = 'in.csv'\ninto = { table = 't', mode = 'append' }".parse().unwrap();
    overlay(&mut load, run.load.as_ref().unwrap_or(&case.load));
    let into = load["into"].clone();
    let only_adds = into.get("key").is_none()
        && into.get("mode").is_some_and(|mode| ["append", "fact"].map(Some).contains(&mode.as_str()));
    let date = run.date.clone().unwrap_or(format!("2024-01-{:02}", if only_adds { number } else { 1 }));
    if into.get("mode").is_some_and(|mode| ["dates", "aggregate"].map(Some).contains(&mode.as_str())) {
        load.remove("from");
    }
    run.files.iter().for_each(|(path, content)| _ = project.write(path, content));
    run.given.iter().for_each(|statement| drop(project.warehouse().rows(statement)));
    project
        .job("case", &toml::Table::from_iter([("load".to_owned(), load.into())]).to_string())
        .write("in.csv", &run.file);
    let warehouse = project.warehouse();
    let rows = |query: &str| warehouse.has_table("t").then(|| warehouse.rows(query));
    let before = rows("select * from t order by 1");

    let ended = project.call(&format!("run case --json --date {date} {}", if run.reload { "--reload" } else { "" }));
    let result: serde_json::Value = serde_json::from_str(&ended.stdout).map_err(|_| ended.stderr.clone())?;
    let expect = |what: &str, holds: bool| {
        holds.then_some(()).ok_or(format!("wrong {what}: {} {} {}", result["state"], result["error"], result["note"]))
    };
    expect(
        "state",
        result["state"] == run.state.as_deref().unwrap_or(if run.error.is_some() { "failed" } else { "succeeded" }),
    )?;
    for (field, part) in [("error", &run.error), ("note", &run.note)] {
        expect(field, part.as_ref().is_none_or(|part| result[field].as_str().is_some_and(|text| text.contains(part))))?;
    }
    let counts = ["rows_read", "rows_written", "rows_rejected"].map(|field| result[field].as_i64().unwrap());
    expect(&format!("counts {counts:?}"), run.counts.is_none_or(|expected| expected == counts))?;
    expect("table after a failure", run.error.is_none() || before == rows("select * from t order by 1"))?;
    let shown = run.rows.as_ref().and_then(|_| rows(case.shows.as_deref().unwrap()));
    expect(&format!("rows {shown:#?}"), shown == run.rows)
}

fn overlay(base: &mut toml::Table, over: &toml::Table) {
    for (key, value) in over {
        match (base.get_mut(key), value) {
            (Some(toml::Value::Table(inner)), toml::Value::Table(more)) => overlay(inner, more),
            _ => drop(base.insert(key.clone(), value.clone())),
        }
    }
}
