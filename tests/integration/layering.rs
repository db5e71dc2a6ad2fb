//! A module imports only from the layers below its own, and no files within one import each other in a circle.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use petgraph::graph::DiGraph;

/// From the top down. Modules on one line do not import each other, and `model` is below them all.
const LAYERS: [&[&str]; 19] = [
    &["cli"],
    &["web"],
    &["demo"],
    &["service"],
    &["editing", "backup"],
    &["trace", "backout", "notify", "import"],
    &["releases"],
    &["arrivals", "retention", "usage"],
    &["dispatch", "schedule", "monitor", "lineage"],
    &["signals", "transfers"],
    &["runs"],
    &["audit"],
    &["access", "secrets"],
    &["context"],
    &["runner"],
    &["archive"],
    &["project", "repository", "warehouse"],
    &["files"],
    &["sql", "crypto"],
];

const SOLE_USERS: [(&str, &str); 18] = [
    ("diesel", "repository"),
    ("actix_web", "web"),
    ("docx_rs", "releases"),
    ("clap", "cli"),
    ("git2", "project"),
    ("toml_edit", "editing"),
    ("jsonwebtoken", "crypto"),
    ("rusqlite", "warehouse"),
    ("tokio_postgres", "warehouse"),
    ("age", "crypto"),
    ("age_core", "crypto"),
    ("ureq", "files"),
    ("ssh2", "files"),
    ("suppaftp", "files"),
    ("rusty_s3", "files"),
    ("datafusion", "runner"),
    ("kube", "dispatch"),
    ("governor", "web"),
];

type ModulePath = Vec<String>;

/// Each file's module, and its code without comments or tests.
fn sources() -> BTreeMap<ModulePath, String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = walkdir::WalkDir::new(&root).into_iter().map(Result::unwrap).filter(|entry| entry.path().is_file());
    let source = |file: walkdir::DirEntry| {
        let module = file.path().strip_prefix(&root).unwrap().with_extension("");
        let text = std::fs::read_to_string(file.path()).unwrap();
        let code =
            text.lines().take_while(|line| *line != "#[cfg(test)]").filter(|line| !line.trim_start().starts_with("//"));
        (module.iter().map(|part| part.to_str().unwrap().to_owned()).collect(), code.collect::<Vec<_>>().join("\n"))
    };
    files.map(source).filter(|(module, _): &(ModulePath, _)| !["lib", "main"].contains(&module[0].as_str())).collect()
}

/// Every `a::b` in the code, with `a::{b, c}` as two, and `super` and `crate` resolved.
fn paths(module: &[String], code: &str) -> Vec<ModulePath> {
    let is_in_path = |c: char| c.is_alphanumeric() || c == '_' || c == ':';
    let mut written: Vec<String> =
        code.split(|c| !is_in_path(c)).filter(|word| word.contains("::")).map(str::to_owned).collect();
    for (at, _) in code.match_indices("::{") {
        let prefix = code[..at].rsplit(|c| !is_in_path(c)).next().unwrap();
        written.extend(
            code[at + 3..].split('}').next().unwrap().split(',').map(|name| format!("{prefix}::{}", name.trim())),
        );
    }
    let resolve = |path: String| {
        let parts: ModulePath = path.split("::").map(str::to_owned).collect();
        match parts.iter().take_while(|part| *part == "super").count() {
            0 => parts,
            up => [&["crate".to_owned()], &module[..module.len() - up], &parts[up..]].concat(),
        }
    };
    written.into_iter().map(resolve).collect()
}

#[test]
fn imports_point_down() {
    let depth = |module: &str| {
        LAYERS.iter().position(|layer| layer.contains(&module)).or((module == "model").then_some(LAYERS.len()))
    };
    let mut wrong = BTreeSet::new();
    for (module, code) in sources() {
        let own = module[0].as_str();
        assert!(depth(own).is_some(), "`{own}` has no layer");
        for path in paths(&module, &code) {
            let (first, other) = (path[0].as_str(), path[1].as_str());
            let goes_up = !other.is_empty() && other != own && depth(other) <= depth(own);
            let crosses_to_runner = (other == "runner" && !["cli", "runner"].contains(&own))
                || (own == "runner" && ["repository", "project"].contains(&other));
            let does_io = own == "model" && first == "std" && ["fs", "net", "process", "env"].contains(&other);
            if (first == "crate" && (goes_up || crosses_to_runner))
                || does_io
                || SOLE_USERS.iter().any(|(name, user)| *name == first && *user != own)
            {
                wrong.insert(format!("{} uses {first}::{other}", module.join("/")));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let sources = sources();
    let mut graph = DiGraph::<String, ()>::new();
    let nodes: BTreeMap<&[String], _> =
        sources.keys().map(|module| (&module[..], graph.add_node(module.join("/")))).collect();
    for (module, code) in &sources {
        for path in paths(module, code).iter().filter(|path| path[0] == "crate") {
            let file = (2..=path.len()).find_map(|length| nodes.get(&path[1..length]));
            graph.extend_with_edges(file.map(|file| (nodes[&module[..]], *file)));
        }
    }
    assert!(graph.edge_count() > nodes.len(), "the imports were not found");
    let circles = petgraph::algo::kosaraju_scc(&graph).into_iter().filter(|group| group.len() > 1);
    let circles: Vec<Vec<&String>> = circles.map(|group| group.iter().map(|node| &graph[*node]).collect()).collect();
    assert!(circles.is_empty(), "{circles:#?}");
}
