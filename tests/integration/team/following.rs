//! The working folder beside a remote, to which a colleague pushes too.

use serde_json::{Value, json};

use super::{commit_all, git, put, settings};
use crate::support::assert_has;
use crate::support::client::Client;
use crate::support::file_servers::{FileServer, Kind};
use crate::support::process::eventually;
use crate::support::project::{Project, text};
use crate::support::server::Server;

pub fn with_a_remote(keys: &str) -> Project {
    let project = Project::new();
    project.job("job", "owner = 'a'\nshell.command = 'true'\n");
    settings(&project, &format!("[git]\n{keys}"));
    commit_all(&project);
    git(&project, "clone --quiet --bare . remote.git");
    git(&project, "clone --quiet remote.git clone");
    git(&project, "remote add origin \"$PWD/remote.git\"");
    project
}

pub fn push(project: &Project, path: &str, text: &str) {
    git(project, "-C clone pull --quiet --no-rebase");
    project.write(&format!("clone/{path}"), text);
    for command in ["add --force --all", "commit --quiet --message Theirs", "push --quiet"] {
        git(project, &format!("-C clone {command}"));
    }
}

fn sync(client: &Client) -> Value {
    client.send("POST", "/api/v1/git/sync", "").is(200).json()
}

#[test]
fn a_server_runs_what_is_pushed_and_pushes_what_is_saved() {
    let project = with_a_remote("every = '200ms'");
    let server = Server::start(&project);
    let developer = server.with_token("developer");
    push(&project, "jobs/theirs.toml", "shell.command = 'true'\n");
    eventually("the pushed job", || (developer.get("/api/v1/jobs/theirs").status == 200).then_some(()));
    let saved = put(&developer, "jobs/ours.toml", "shell.command = 'true'").is(200).json();
    eventually("the push", || (git(&project, "-C remote.git rev-parse main") == text(&saved["commit"])).then_some(()));
    project.ok("release create 1.0");
    eventually("the tag", || (git(&project, "-C remote.git tag") == "v1.0").then_some(()));
}

#[test]
fn a_conflict_is_shown_and_resolved_and_both_sides_stay_in_the_history() {
    let project = with_a_remote("every = '1h'");
    let server = Server::start(&project);
    let developer = server.with_token("developer");
    sync(&developer);
    project.sh("mv remote.git away.git");
    put(&developer, "jobs/job.toml", "owner = 'ours'\nshell.command = 'true'").is(200);
    assert_eq!(sync(&developer)["state"], "failing");
    project.sh("mv away.git remote.git");
    push(&project, "jobs/job.toml", "owner = 'theirs'\nshell.command = 'true'\n");
    push(&project, "jobs/other.toml", "shell.command = 'true'\n");
    assert_eq!(sync(&developer)["conflicts"], json!(["jobs/job.toml"]));
    assert_has(&developer.get("/runs").texts("#git-trouble")[0], "conflict");
    assert_has(&project.read("jobs/job.toml"), "ours");
    assert_has(&git(&project, "-C remote.git show main:jobs/job.toml"), "theirs");

    let found = developer.get("/api/v1/git/conflicts").is(200).json();
    let resolve = |base: &Value, text: &str| {
        developer.send_json(
            "POST",
            "/api/v1/git/conflicts",
            &json!({ "base": base, "files": { "jobs/job.toml": { "text": text } } }),
        )
    };
    assert_has(&resolve(&found["base"], text(&found["files"][0]["text"])).is(400).body, "markers");
    resolve(&found["base"], "owner = 1").is(400);
    resolve(&json!("older"), "shell.command = 'true'").is(409);
    assert_eq!(resolve(&found["base"], "owner = 'both'\nshell.command = 'true'").is(200).json()["state"], "in_step");
    assert_eq!(git(&project, "-C remote.git rev-parse main"), git(&project, "rev-parse HEAD"));
    let past = git(&project, "-C remote.git log --patch --cc main");
    assert!(["ours", "theirs", "both"].iter().all(|owner| past.contains(&format!("owner = '{owner}'"))), "{past}");
    project.ok("run other");
    assert_eq!(git(&project, "status --porcelain"), "");
}

#[test]
fn a_merge_that_would_be_invalid_is_held_and_parameters_merge_without_touching_the_rest() {
    let project = with_a_remote("every = '1h'");
    let start = project.read("environments/dev.toml") + "\n\n\n[params]\nregion = 'a'\n";
    push(&project, "environments/dev.toml", &start);
    project.ok("git sync");
    project
        .batch("all", "", &["job"])
        .write("environments/dev.toml", format!("scheduled = true\n{}", start.replace("'a'", "'here'")));
    git(&project, "add --all");
    git(&project, "commit --quiet --message Ours");
    project.remove("clone/jobs/job.toml");
    push(&project, "scripts/a.sh", "true");
    assert_has(text(&project.fails("git sync")["problem"]), "together the project has 1 problem");
    push(&project, "jobs/job.toml", "shell.command = 'true'");
    push(&project, "environments/dev.toml", &start.replace("'a'", "'there'"));
    let server = Server::start(&project);
    let developer = server.with_token("developer");
    sync(&developer);
    let base = developer.get("/api/v1/git/conflicts").json()["base"].take();
    put(&developer, "scripts/meanwhile.sh", "true").is(200);
    developer
        .send_json(
            "POST",
            "/api/v1/git/conflicts",
            &json!({ "base": base, "files": { "environments/dev.toml": "there" } }),
        )
        .is(200);
    assert_eq!(project.read("environments/dev.toml"), format!("scheduled = true\n{}", start.replace("'a'", "'there'")));
}

#[test]
fn edits_can_go_to_a_branch_of_their_own_for_a_pull_request() {
    let project = with_a_remote("push_to = 'edits'");
    let server = Server::start(&project);
    let developer = server.with_token("developer");
    put(&developer, "jobs/ours.toml", "shell.command = 'true'").is(200);
    assert_eq!(sync(&developer)["ahead"], 1);
    assert_eq!(git(&project, "-C remote.git diff --name-only main edits"), "jobs/ours.toml");
    squash_the_edits(&project);
    assert_eq!(sync(&developer)["ahead"], 0);
    assert_eq!(git(&project, "-C remote.git branch --format='%(refname:short)'"), "main");
}

fn squash_the_edits(project: &Project) {
    for command in [
        "fetch --quiet",
        "merge --quiet --squash origin/edits",
        "commit --quiet --message Reviewed",
        "push --quiet origin main :edits",
    ] {
        git(project, &format!("-C clone {command}"));
    }
}

#[test]
fn either_side_can_go_on_from_a_squash_that_has_not_been_fetched() {
    let job = |owner: &str| format!("owner = '{owner}'\nshell.command = 'true'\n");
    for (here, there, merged) in [(true, false, Some("here")), (false, true, Some("there")), (true, true, None)] {
        let project = with_a_remote("push_to = 'edits'");
        let edit = |owner: &str| git(project.job("job", &job(owner)), "commit --quiet --all --message Ours");
        edit("reviewed");
        assert_has(&project.call("git sync").exited(0).stdout, "A pull request from edits would bring it 1 commit.");
        squash_the_edits(&project);
        here.then(|| edit("here"));
        there.then(|| push(&project, "jobs/job.toml", &job("there")));
        let state = project.call("git sync --json").json()["state"].clone();
        assert_eq!(state, if merged.is_some() { "in_step" } else { "conflict" });
        assert_eq!(project.read("jobs/job.toml"), job(merged.unwrap_or("here")));
    }
}

#[test]
fn a_sync_tells_of_an_invalid_branch_and_of_a_missing_remote() {
    let project = with_a_remote("");
    push(&project, "jobs/job.toml", "shell.command =");
    assert_has(&project.call("git sync").exited(0).stderr, "the working folder is not valid");
    project.sh("mv remote.git elsewhere.git");
    assert_has(text(&project.fails("git sync")["problem"]), "there is no such folder");
}

#[test]
fn a_push_cannot_change_the_settings_the_keys_or_what_is_uncommitted() {
    let project = with_a_remote("");
    let held = |words: &str| assert_has(text(&project.fails("git sync")["problem"]), words);
    project.job("job", "shell.command = 'typed on the server'");
    push(&project, "jobs/job.toml", "shell.command = 'date'\n");
    held("uncommitted on the server, in jobs/job.toml");
    assert_has(&project.read("jobs/job.toml"), "typed on the server");
    git(&project, "checkout jobs");

    let before = project.read("backroom.toml");
    push(&project, "backroom.toml", &before.replace("protected = ['prod']", ""));
    held("changes backroom.toml");
    assert_eq!(project.read("backroom.toml"), before);
    project.ok("git sync --accept");
    assert!(!project.read("backroom.toml").contains("protected"));

    project.sh("mkdir clone/scripts; ln -s ../.backroom/keys/prod.key clone/scripts/key");
    push(&project, "jobs/job.toml", "shell.command = 'cat scripts/key'\n");
    held("symbolic link of scripts/key");
    push(&project, ".backroom/keys/prod.key", "theirs");
    project.fails("git sync --accept");
    assert_eq!(project.read(".backroom/keys/prod.key"), "");

    git(&project, "-C clone push --quiet --force origin HEAD~3:main");
    held("rewritten");
}

#[test]
#[cfg_attr(not(has_file_servers), ignore = "needs BACKROOM_TEST_FILE_SERVERS")]
fn a_remote_is_reached_over_ssh_if_its_host_key_is_known() {
    let project = with_a_remote("key_file = 'user_ed25519'");
    let ssh = FileServer::start(&project, Kind::Sftp);
    git(&project, "checkout environments");
    let home = tempfile::TempDir::new().unwrap();
    project.sh(&format!("ln -s \"$PWD/remote.git\" {}; mkdir {0}/.ssh", home.path().display()));
    git(
        &project,
        &format!("remote set-url origin ssh://etl@127.0.0.1:{}{}/remote.git", ssh.relay.port, home.path().display()),
    );
    push(&project, "jobs/theirs.toml", "shell.command = 'true'\n");
    git(&project, "commit --quiet --allow-empty --message Ours");
    let sync = || project.call_with("git sync", "", |call| call.env("HOME", home.path()));
    assert_has(&sync().exited(1).stdout, "hostkey");
    std::fs::write(
        home.path().join(".ssh/known_hosts"),
        format!("[127.0.0.1]:{} {}", ssh.relay.port, project.read("host_ed25519.pub")),
    )
    .unwrap();
    sync().exited(0);
    assert_eq!(project.read("jobs/theirs.toml"), "shell.command = 'true'\n");
    project.job("ours", "shell.command = 'true'");
    git(&project, "add jobs");
    git(&project, "commit --quiet --message Ours");
    sync().exited(0);
    assert_eq!(git(&project, "-C remote.git rev-parse main"), git(&project, "rev-parse HEAD"));
}
