//! The schemas, and the pages that are generated from them and from the help.

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::Value;

use super::{page, place_of, top};
use crate::support::assert_has;
use crate::support::process::Running;
use crate::support::project::{Project, text};

const FILES: [(&str, &str); 7] = [
    ("settings", "backroom.toml"),
    ("environment", "environments/NAME.toml"),
    ("job", "jobs/NAME.toml"),
    ("batch", "batches/NAME.toml"),
    ("mart", "marts/NAME.toml"),
    ("policy", "policies/NAME.toml"),
    ("calendar", "calendars/NAME.toml"),
];

#[track_caller]
fn keep_current(name: &str, text: &str) {
    if std::env::var_os("BACKROOM_TEST_REWRITE").is_some() {
        std::fs::write(place_of(name), text).unwrap();
    }
    assert!(page(name) == text, "docs/{name} is out of date; run this test with BACKROOM_TEST_REWRITE=1");
}

fn printed(arguments: &str) -> String {
    Project::empty().call(arguments).exited(0).stdout
}

fn schema(name: &str) -> Value {
    serde_json::from_str(&printed(&format!("schema {name}"))).unwrap()
}

/// Each command that has no further ones, with its help apart from the options that all have.
pub fn commands(words: &str) -> Vec<(String, String)> {
    let help = printed(&format!("{words} --help"));
    let Some((_, listed)) = help.split_once("\nCommands:\n") else {
        return vec![(words.to_owned(), help.split("\nOptions of every command:").next().unwrap().to_owned())];
    };
    let names = listed.lines().take_while(|line| !line.is_empty()).filter(|line| !line.starts_with("   "));
    let names = names.filter_map(|line| line.split_whitespace().next()).filter(|name| *name != "help");
    names.flat_map(|name| commands(format!("{words} {name}").trim())).collect()
}

#[test]
fn the_published_schemas_are_current() {
    for name in FILES.map(|(name, _)| name).into_iter().chain(["order", "report", "api"]) {
        keep_current(&format!("schemas/{name}.json"), &printed(&format!("schema {name}")));
    }
}

#[test]
fn the_reference_has_every_command() {
    let section = |(words, help): (String, String)| {
        let kept = help.lines().filter(|line| !line.contains("-h, --help") && !line.contains("Print help"));
        let kept: Vec<&str> = kept.map(str::trim_end).filter(|line| !line.is_empty()).collect();
        format!("\n## {words}\n\n```text\n{}\n```\n", kept.join("\n").trim_end_matches("\nOptions:"))
    };
    let head = "# Every command\n\nThis page is generated from `backroom --help`. [Commands](../commands.md) has what they share.\n";
    keep_current(
        "reference/commands.md",
        &(head.to_owned() + &String::from_iter(commands("").into_iter().map(section))),
    );
}

#[test]
fn the_reference_has_every_route() {
    let (document, mut rows) = (schema("api"), BTreeMap::new());
    for (path, methods) in document["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let in_query = operation["parameters"].as_array().unwrap().iter().filter(|one| one["in"] == "query");
            let query: Vec<String> = in_query.map(|one| format!("`{}`", text(&one["name"]))).collect();
            let (method, short) = (method.to_uppercase(), path.trim_start_matches("/api/v1"));
            let query = query.join(", ").replace("`q`, `cursor`, `limit`", "a list's").replace(", `format`", "");
            rows.insert(
                (path, method.clone()),
                format!("| `{method} {short}` | {} | {query} |\n", text(&operation["summary"])),
            );
        }
    }
    let head = "# Every route of the API\n\nThis page is generated from [the OpenAPI document](../schemas/api.json), which also has the bodies \
        and the answers. Each path is under `/api/v1`. [The web app and the API](../web.md#the-api) has what they share.\n\n| Route | Does | Query |\n|---|---|---|\n";
    keep_current("reference/api.md", &(head.to_owned() + &String::from_iter(rows.into_values())));
}

/// Each way in which a value can be written, with whether that is as a list of such.
fn forms<'a>(value: &'a Value, whole: &'a Value) -> Vec<(&'a Value, bool)> {
    let several = ["anyOf", "allOf", "oneOf"].into_iter().find_map(|key| value[key].as_array());
    match (value["$ref"].as_str(), several) {
        (Some(target), _) => forms(whole.pointer(&target[1..]).unwrap(), whole),
        (_, Some(several)) => several.iter().flat_map(|one| forms(one, whole)).collect(),
        _ if value["type"] == "null" => Vec::new(),
        _ if value["title"].is_null() && value["items"].is_object() => {
            forms(&value["items"], whole).into_iter().map(|(item, _)| (item, true)).collect()
        }
        _ => vec![(value, false)],
    }
}

fn in_words((form, is_a_list): (&Value, bool)) -> Vec<String> {
    let words = form["enum"].as_array().into_iter().flatten().chain(form.get("const")).filter_map(Value::as_str);
    let words: Vec<String> = words.map(|word| format!("`{word}`")).collect();
    let kind = match form["type"].as_str().or(form["type"][0].as_str()) {
        _ if !words.is_empty() => return words,
        _ if form["title"].is_string() => text(&form["title"]),
        Some("string") => "text",
        Some("integer" | "number") => "a number",
        Some("boolean") => "true or false",
        _ => "a table",
    };
    vec![if is_a_list { format!("a list, each {kind}") } else { kind.to_owned() }]
}

/// Adds the rows of a table's keys, and after each those of the tables in it.
fn describe(table: &Value, whole: &Value, path: &str, rows: &mut Vec<String>) {
    let (required, each) = (table["required"].as_array().cloned().unwrap_or_default(), &table["additionalProperties"]);
    let keys = table["properties"].as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value));
    for (key, value) in keys.chain(each.is_object().then_some(("NAME", each))) {
        let (path, forms) = (format!("{path}{key}"), forms(value, whole));
        let meaning = value["description"].as_str().unwrap_or_default().replace('\n', " ").replace('|', "\\|");
        let mut kinds: Vec<String> = forms.iter().copied().flat_map(in_words).collect();
        kinds.dedup();
        let need = if required.contains(&key.into()) { " Required." } else { "" };
        let row = format!("| `{path}` | {} | {meaning}{need} |\n", kinds.join(", "));
        let is_told =
            rows.contains(&row) || meaning.contains("which an order gives") || (key == "NAME" && kinds == ["a table"]);
        rows.extend((!is_told).then_some(row));
        for (form, _) in forms.into_iter().filter(|(form, _)| form["title"].is_null()) {
            describe(form, whole, &format!("{path}."), rows);
        }
    }
}

#[test]
fn the_reference_has_every_key() {
    let section = |(name, file): (&str, &str)| {
        let (whole, mut rows) = (schema(name), Vec::new());
        describe(&whole, &whole, "", &mut rows);
        format!(
            "\n## {file}\n\n[Its schema](../schemas/{name}.json)\n\n| Key | Takes | Meaning |\n|---|---|---|\n{}",
            rows.concat()
        )
    };
    let head = "# Every key of a project's files\n\nThis page is generated from [the JSON Schemas](../projects.md#in-an-editor). A key is required only if its table is there.\n";
    keep_current("reference/project.md", &(head.to_owned() + &FILES.map(section).concat()));
}

#[test]
#[cfg_attr(not(all(has_python_peers, has_public_data)), ignore = "needs BACKROOM_TEST_PYTHON_PACKAGES and ../shared")]
fn the_schemas_take_real_projects_and_no_misspelt_key() {
    let validate = |folder: std::path::PathBuf| {
        let mut python = Command::new("python3");
        python.arg(top().join("tests/peers/validate_project.py")).arg(place_of("schemas")).arg(folder);
        Running::start(python.env("PYTHONPATH", std::env::var_os("BACKROOM_TEST_PYTHON_PACKAGES").unwrap()), "").wait()
    };
    for folder in ["demo/retail", "demo/starter", "../shared/examples/purchasing"] {
        assert!(validate(top().join(folder)).exited(0).stdout.trim().parse::<u32>().unwrap() > 5);
    }
    let project = Project::new();
    project.job(
        "job",
        "load.from.s = { file = 'a.csv', columns = ['a int', { name = 'b', widht = 2 }] }\nload.into.file = 'b.csv'",
    );
    assert_has(&validate(project.path("")).exited(1).stderr, "widht");
}
