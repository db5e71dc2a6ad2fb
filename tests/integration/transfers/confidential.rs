//! What arrives encrypted is in the clear nowhere but in its target.

use std::io::Read;

use super::{ORDERS, holds};
use crate::support::assert_has;
use crate::support::file_servers::names_in;
use crate::support::process::{Running, eventually};
use crate::support::project::{Project, text};

on_both_databases!(no_failure_and_no_reject_lets_a_value_out, a_damaged_file_commits_nothing_and_says_what_is_wrong);

const MARKER: &str = "ZQMARKER";

fn no_failure_and_no_reject_lets_a_value_out(project: &Project) {
    for table in [
        "narrow (id integer, item varchar(3) check (length(item) < 4), batch_id bigint)",
        "dim (dim_key integer primary key, item text)",
    ] {
        project.warehouse().rows(&format!("create table {table}"));
    }
    let typed = "columns = ['id int', 'item']";
    let append = "table = 'loaded', mode = 'append'";
    // A file, the load's keys, its source's, its target's, and what must still be said.
    let cases = [
        ("id,item\n@,a\n", "", typed, append, "line 2, column 1 (`id`): the value is not a valid int"),
        ("id,item\n@,a\n1,b\n", "max_rejects = 1", typed, append, "rejected 1 row"),
        ("id,item\n1,@,@\n", "", typed, append, "the row has 3 fields"),
        ("id,item\n1,\"@\n", "", typed, append, "a quote opens here"),
        ("1,@\n", "", typed, append, "the header has no column `id`"),
        ("1,@\n2,b\n", "query = 'select item from orders'", "", append, "may quote its encrypted data"),
        ("1,@\n2,b\n", "", "", append, "may quote its encrypted data"),
        (
            "id,item\n1,@\n",
            "query = 'select cast(item as int) as id from orders'",
            typed,
            append,
            "may quote its encrypted data",
        ),
        (
            "id,item\n1,@\n",
            "checks = [{ name = 'big', rule = 'id > 5' }]",
            typed,
            append,
            "the check `big` fails for a row",
        ),
        (
            "id,item\n1,@\n",
            "checks = [{ name = 'big', rule = 'id > 5', on_failure = 'fail' }]",
            typed,
            append,
            "the check `big` fails for a row",
        ),
        ("id,item\n1,@\n2,@\n", "", typed, "table = 'keyed', mode = 'dimension', key = 'item'", "duplicate keys"),
        (
            "id,item\n1,@\n",
            "",
            typed,
            "table = 'fact', mode = 'fact', lookups = [{ dimension = 'dim', on = 'item', surrogate = 'dim_key' }]",
            "dim has no member for a row",
        ),
        ("id,item\n1,@\n", "", typed, "table = 'narrow', mode = 'append'", "--format jsonl"),
    ];
    for (content, keys, source, target, words) in cases {
        let job =
            format!("[load]\n{keys}\ninto = {{ {target} }}\n[load.from.orders]\nfile = 'orders.csv.age'\n{source}");
        project.write_encrypted("orders.csv.age", content.replace('@', MARKER)).job("load", &job);
        let (trial, run) = (project.call("run load --dry-run --reload"), project.call("run load --json --reload"));
        assert_has(&run.stdout, words);
        let id = &run.json()["id"];
        let said = format!(
            "{trial:?}{run:?}{:?}{:?}",
            project.call(&format!("history log {id}")),
            project.call(&format!("trace {id} --json"))
        );
        assert!(!holds(said.as_bytes(), MARKER), "{said}");
        let kept = project.call(&format!("rejects list {id} --format jsonl")).stdout;
        assert!(
            holds(kept.as_bytes(), MARKER) || ["a quote opens here", "--format jsonl"].contains(&words),
            "{words}: {kept}"
        );
    }
    for table in ["runs", "attempts", "logs", "events", "notices", "audit", "transfers"] {
        assert!(!holds(project.repository().value(&format!("select * from {table}")).as_bytes(), MARKER), "{table}");
    }
    assert_eq!(project.files_with(MARKER), [""; 0]);
    assert_has(&project.call("audit list").stdout, "rejects.decrypt");
    project
        .call_with("rejects list 2 --format jsonl", "", |call| call.env("BACKROOM_TOKEN", project.token("viewer")))
        .refused(1, "may not read logs");
}

/// Holds each file that the runner opens under `folder`, named or not, so that its content outlasts the runner.
fn scratch_files(project: &Project, job: &str, folder: &str) -> Vec<Vec<u8>> {
    let last = project.ok("history list")[0]["id"].as_i64().unwrap();
    let run = Running::start(project.command(&format!("run {job}")).env("TMPDIR", project.path("tmp")), "");
    let runner = project.wait_for_run(last + 1, |run| run["attempts"][0]["pid"].is_i64())["attempts"][0]["pid"].take();
    let mut held = std::collections::BTreeMap::new();
    eventually("the runner to end", || {
        let Ok(links) = std::fs::read_dir(format!("/proc/{runner}/fd")) else { return Some(()) };
        for link in links.flatten().map(|link| link.path()) {
            if let Some(target) = link.read_link().ok().filter(|target| target.starts_with(project.path(folder))) {
                held.extend(std::fs::File::open(&link).map(|file| (target, file)));
            }
        }
        None
    });
    run.wait().exited(0);
    let content = |mut file: std::fs::File| {
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).map(|_| bytes).unwrap_or_default()
    };
    held.into_values().map(content).collect()
}

#[test]
fn what_spills_is_encrypted_and_a_stage_is_only_on_the_targets_disk() {
    let project = Project::new();
    let rows: String = (0..60_000).map(|id| format!("{},{MARKER}{id:0800}\n", id * 7919 % 60_000)).collect();
    project
        .write("tmp/keep", "")
        .write("plain.csv", format!("id,item\n{rows}"))
        .transfer("encrypt", "plain.csv", "orders.csv.zst.age", "")
        .ok("run encrypt");
    let job = |file: &str| {
        format!(
            "[load]\nmemory_mb = 32\nquery = 'select * from orders order by id'\nfrom.orders = {{ file = '{file}', columns = ['id int', 'item'] }}
            into = {{ table = 'orders', mode = 'fact', key = 'id' }}"
        )
    };
    project.job("sealed", &job("orders.csv.zst.age")).job("plain", &job("plain.csv"));
    let spilled = scratch_files(&project, "sealed", "tmp");
    assert!(spilled.iter().map(Vec::len).sum::<usize>() > 10 << 20 && !spilled.iter().any(|file| holds(file, MARKER)));
    assert_eq!(project.warehouse().value(&format!("select count(*) from orders where item like '{MARKER}%'")), "60000");
    assert!(
        scratch_files(&project, "plain", "tmp").iter().any(|file| holds(file, MARKER)),
        "the search would not have found it"
    );
}

fn a_damaged_file_commits_nothing_and_says_what_is_wrong(project: &Project) {
    project.write_encrypted("orders.csv.age", ORDERS).load_of("load", "orders.csv.age").ok("run load");
    project.job("export", "[load]\nquery = 'select * from orders limit 1'\nfrom.orders.file = 'orders.csv.age'\ninto.file = 'out/first.csv'");
    let rows: String = (0..30_000).map(|id| format!("{id},item\n")).collect();
    let whole = project.write_encrypted("orders.csv.age", format!("id,item\n{rows}")).bytes("orders.csv.age");
    let last_chunk = (8 + rows.len()) % 65_536 + 16;
    let changed = |at: usize| [&whole[..at], &[whole[at] ^ 1], &whole[at + 1..]].concat();
    let other = Project::new();
    for (file, words) in [
        (whole[..whole.len() - last_chunk].to_vec(), "the file is truncated: its end is missing"),
        (whole[..whole.len() - 1].to_vec(), "the file is truncated, or has been altered in its last"),
        (whole[..60].to_vec(), "the file is truncated"),
        (changed(200_000), "the file has been altered"),
        (other.write_encrypted("orders.csv.age", ORDERS).bytes("orders.csv.age"), "wrong key"),
        (ORDERS.into(), "it is not encrypted with age"),
    ] {
        project.write("orders.csv.age", file);
        assert_has(&project.error_of("load"), words);
        assert_has(&project.error_of("export"), words);
        assert_eq!(project.warehouse().value("select count(*) from orders"), "2");
        assert!(names_in(&project.path("out")).is_empty());
    }
    assert_has(
        &project.write("orders.csv", &whole).load_of("load", "orders.csv").error_of("load"),
        "its name does not end in .age",
    );
    project.write("plain.csv", ORDERS).sh("gzip < plain.csv | head -c -4 > orders.csv.gz");
    assert_has(&project.load_of("load", "orders.csv.gz").error_of("load"), "truncated");
}

#[test]
fn a_file_target_is_encrypted_and_reads_back_value_for_value() {
    let project = Project::new();
    let content = format!("id,item\n1,\n2,\"\"\n3,\" {MARKER},\"\"a\"\"\nb\"\n4,x\n");
    project.write_encrypted("orders.csv.age", content).job(
        "export",
        "[load]\nmax_rejects = 1\nchecks = [{ name = 'low', rule = 'id < 4' }]\nfrom.orders = { file = 'orders.csv.age', columns = ['id int', 'item'] }
        into = { file = 'out/orders.tsv.gz.age', recipients = 'environment' }",
    );
    let run = project.ok("run export");
    assert_eq!([&run["rows_written"], &run["rows_rejected"]], [3, 1]);
    assert_eq!(project.files_with(MARKER), [""; 0]);
    let load = project.load_of("load", "out/*.age").ok("run load");
    assert_eq!(
        project.warehouse().rows("select item from orders order by id"),
        ["NULL", "", &format!(" {MARKER},\"a\"\nb")]
    );
    assert_eq!(text(&project.ok(&format!("trace {}", load["id"]))["transfers"][0]["by"]), "export");
}
