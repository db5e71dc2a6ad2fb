//! A whole team on one service: editing, git, accounts, and what keeps environments apart.

mod accounts;
mod editing;
mod following;
mod handover;
mod in_a_browser;
mod rights;
mod separation;
mod serving;
mod sign_on;

use serde_json::{Value, json};

use crate::support::client::{Answer, Client};
use crate::support::project::Project;

const GIT: &str = "GIT_CONFIG_GLOBAL=/dev/null git -c user.name=colleague -c user.email=colleague@example.com";

#[track_caller]
fn git(project: &Project, arguments: &str) -> String {
    project.sh(&format!("{GIT} {arguments}")).trim().to_owned()
}

pub fn commit_all(project: &Project) {
    project.write(".gitignore", ".backroom\n*.db*\nremote.git\nclone\n");
    git(project, "init --quiet --initial-branch main");
    git(project, "add --all");
    git(project, "commit --quiet --message Start");
}

fn settings(project: &Project, more: &str) {
    project.write("backroom.toml", project.read("backroom.toml") + more + "\n");
}

fn address(path: &str) -> String {
    format!("/api/v1/definitions/{path}")
}

fn version(client: &Client, path: &str) -> Value {
    client.get(&address(path)).json()["version"].take()
}

/// Over whatever the file has now.
fn put(client: &Client, path: &str, text: &str) -> Answer {
    client.send_json("PUT", &address(path), &json!({ "base": version(client, path), "text": text }))
}
