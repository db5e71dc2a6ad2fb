//! What a transfer does wherever its files are, shown on this machine's disk.

use std::io::Write;

use serde_json::json;

use super::{ORDERS, noise, sha256};
use crate::support::assert_has;
use crate::support::file_servers::names_in;
use crate::support::process::{eventually, kill_outright};
use crate::support::project::{Project, each, text};
use crate::support::server::Server;

on_both_databases!(a_row_is_traced_through_each_transfer_that_brought_it);

fn a_row_is_traced_through_each_transfer_that_brought_it(project: &Project) {
    project.write("out/orders.csv", ORDERS).write("out/orders.csv.part", "half").write("out/.hidden.csv", "");
    project.transfer(
        "fetch",
        "out/*",
        "landing/",
        "recipients = 'environment'\ncompress = 'zstd'\nsentinel = 'READY'\nafter_fetch = { move = 'done' }",
    );
    project.transfer("forward", "landing/*.age", "staging", "").load_of("load", "staging/*.csv.zst.age");
    project.transfer("backup", "staging/", "backup/", "");
    project.batch("all", "sequential = true", &["fetch", "forward", "backup", "load"]).ok("run all");

    assert_eq!(names_in(&project.path("landing")), ["READY", "orders.csv.zst.age"]);
    assert_eq!(names_in(&project.path("out")), [".hidden.csv", "orders.csv.part"]);
    assert_eq!(project.read("out/done/orders.csv"), ORDERS);
    assert_has(&project.sh("cd landing; sha256sum --check READY"), "OK");

    let trace =
        project.ok(&format!("trace {}", project.warehouse().value("select batch_id from orders where item = 'nail'")));
    let (stored, first) = (project.bytes("landing/orders.csv.zst.age"), &trace["transfers"][0]);
    assert_eq!(each(&trace["transfers"], "by"), "fetch forward");
    assert_eq!(
        [&trace["sources"][0]["sha256"], &trace["sources"][0]["stored_sha256"]],
        [&json!(sha256(ORDERS)), &json!(sha256(&stored))]
    );
    assert_eq!(
        first["from"],
        json!({ "name": project.path("out/orders.csv"), "bytes": ORDERS.len(), "sha256": sha256(ORDERS) })
    );
    assert_eq!(
        first["to"],
        json!({ "name": project.path("landing/orders.csv.zst.age"), "bytes": stored.len(), "sha256": sha256(&stored) })
    );
    assert_eq!(first["recipients"], json!([project.ok("key show")["recipient"]]));

    let server = Server::start(project);
    let viewer = server.signed_in("viewer");
    assert_eq!(viewer.get("/trace/5").is(200).attributes("a#transfer-1", "href"), ["/transfers/1"]);
    assert_has(&viewer.get("/transfers/1").is(200).texts("#ends")[0], &sha256(&stored));
    assert_eq!(viewer.get("/runs/3").is(200).texts("#transfer-2"), ["2"]);
    assert_eq!(
        each(&viewer.get(&format!("/api/v1/transfers?q={}", sha256(ORDERS))).is(200).json()["items"], "id"),
        "1"
    );
}

#[test]
fn what_cannot_be_right_is_refused_before_anything_is_written() {
    let project = Project::new();
    project.write("a/x.csv", "1").write("b/x.csv", "2").write("a/y.csv", "3").write("a/z.age", "").sh("ln -s a link");
    let _writer = std::fs::File::options().append(true).open(project.path("b/x.csv")).unwrap();
    for (from, to, keys, message) in [
        ("?/x.csv", "out/", "", "would become"),
        ("a/*.csv", "out/one.csv", "", "matches 2 files, but `to` names one"),
        ("a/x.csv", "link/", "after_fetch = 'delete'", "onto itself"),
        ("a/*.csv", "out/", "sentinel = 'a/x.csv'", "is one of the files that are copied"),
        ("b/", "out/", "after_fetch = 'delete'", "x.csv is still being written"),
        ("a/*.txt", "out/", "sentinel = 'READY'", "no file matches"),
        ("a/x.csv", "out/", "recipients = '{{ key }}'\n[params]\nkey = ''", "a recipient is empty"),
        ("{{ file }}", "out/z.bin", "[params]\nfile = 'a/z.age'", "set `decrypt`"),
        ("{{ folder }}", "out/", "after_fetch = 'delete'\n[params]\nfolder = ''", "a path is empty"),
    ] {
        assert_has(&project.transfer("job", from, to, keys).error_of("job"), message);
        assert!(!project.path("out").exists() && project.read("a/x.csv") == "1", "{from}");
    }
    assert_has(
        text(&project.transfer("job", "a/*.txt", "out/", "optional = true").ok("run job")["note"]),
        "nothing new",
    );
}

#[test]
fn check_names_each_mistake_with_its_line() {
    let project = Project::new();
    project.environments(
        "[connections.erp]\nurl = 'sftp://etl@erp.example.com'\nregion = 'x'\n[inboxes.pos]\nto = 'nowhere:in'",
    );
    project.transfer("a", "epr:out/*.csv", "gopher://host/", "recipients = ['age1short']").transfer(
        "b",
        "x",
        "y",
        "compress = 'rar'\nafter_fetch = 'archive'",
    );
    project.job("c", "load.from.a.file = 'a.csv'\n[load.into]\nfile = 'b.csv'\nmode = 'append'");
    let said = format!("{:?}", project.call("check").exited(2));
    for part in [
        "dev.toml:3",
        "`region` means nothing for sftp://",
        "`nowhere` is not a file server",
        "a.toml:2",
        "did you mean `erp`",
        "starts with sftp://",
        "a.toml:4",
        "a letter in it is wrong",
        "b.toml:4",
        "b.toml:5",
        "`mode` is not a key of a target that is a `file`",
    ] {
        assert_has(&said, part);
    }
}

#[test]
fn a_failure_leaves_no_sentinel_and_every_original_and_a_restart_copies_only_the_rest() {
    let project = Project::new();
    project
        .write_encrypted("out/a.csv.age", ORDERS)
        .write("out/b.csv.age", &project.bytes("out/a.csv.age")[..190])
        .write("in/READY", "of yesterday");
    project.transfer("fetch", "out/*.age", "in/", "decrypt = true\nsentinel = 'READY'\nafter_fetch = 'delete'");
    assert_has(&project.error_of("fetch"), "truncated");
    assert_eq!((names_in(&project.path("in")), names_in(&project.path("out")).len()), (vec!["a.csv".to_owned()], 2));

    project.fails("restart 2");
    assert_eq!(each(&project.ok("transfer list --batch-id 2"), "state"), "failed failed succeeded");

    // A copy that has gone is made again before its original is deleted.
    project.remove("in/a.csv");
    project.write("out/b.csv.age", project.bytes("out/a.csv.age")).ok("restart 2");
    assert_eq!(project.read("in/a.csv"), ORDERS);
    assert_eq!((project.read("in/b.csv").as_str(), project.read("in/READY").lines().count()), (ORDERS, 2));
    assert!(names_in(&project.path("out")).is_empty());
}

#[test]
fn an_encryption_shows_its_progress_and_once_killed_starts_again() {
    let (project, content) = (Project::new(), noise(1 << 20));
    project
        .transfer("fetch", "slow.bin", "in/", "recipients = 'environment'\nsentinel = 'READY'")
        .sh("mkfifo slow.bin");
    let run = project.spawn("run fetch --json");
    let mut pipe = std::fs::File::create(project.path("slow.bin")).unwrap();
    eventually("progress", || {
        pipe.write_all(&content[..100_000]).unwrap();
        Some(project.last_transfer())
            .filter(|transfer| transfer["state"] == "running" && transfer["from"]["bytes"].as_i64() > Some(0))
    });
    kill_outright(project.ok("history show 1")["attempts"][0]["pid"].as_i64().unwrap());
    run.wait().exited(1);
    assert_eq!(project.last_transfer()["state"], "failed");
    assert!(matches!(&names_in(&project.path("in"))[..], [only] if only.starts_with('.') && only.ends_with(".part")));

    project.remove("slow.bin");
    project.write("slow.bin", &content).ok("run fetch");
    assert_eq!(project.last_transfer()["resumed_at_bytes"], 0);
    assert_eq!(names_in(&project.path("in")), ["READY", "slow.bin.age"]);
    project.transfer("open", "in/slow.bin.age", "again.bin", "").ok("run open");
    assert!(project.bytes("again.bin") == content);
}

#[test]
fn a_link_in_the_target_folder_leads_nothing_out_of_it_and_a_moved_original_replaces_none() {
    let project = Project::new();
    project
        .write("precious", "kept")
        .write("out/a.csv", "new")
        .write("out/done/a.csv", "old")
        .sh("mkdir in; ln -s ../precious in/a.csv; chmod 600 precious");
    project.transfer("fetch", "out/a.csv", "in", "after_fetch = { move = 'done' }").ok("run fetch");
    assert_eq!(
        ["precious", "in/a.csv", "out/done/a.csv", "out/done/a.1.csv"].map(|file| project.read(file)),
        ["kept", "new", "old", "new"]
    );
    assert_eq!(project.sh("stat -c %a in/a.csv"), "600\n");
}
