//! Whichever process dies, and whenever, each row is there exactly once after a restart.

use std::fs::File;
use std::io::Write;

use nix::sys::stat::Mode;

use crate::support::process::{Running, kill_outright};
use crate::support::project::{BINARY, Project, SETTINGS, each};

on_both_databases!(
    the_runner_dies_in_the_middle,
    the_dispatcher_dies_in_the_middle,
    the_runner_dies_just_after_the_commit,
    the_dispatcher_dies_just_after_the_commit,
);

const ROWS: usize = 60_000;
/// `append` has no key, so only the ledger keeps a row from going in twice.
const LOAD: &str =
    "[load.from.s]\nfile = 'in.csv'\ncolumns = ['id int', 'name']\n[load.into]\ntable = 't'\nmode = 'append'\n";

fn content() -> String {
    std::iter::once("id,name\n".to_owned()).chain((0..ROWS).map(|id| format!("{id},row number {id}\n"))).collect()
}

/// The source is a pipe that stays open, so the load has written rows and cannot end.
fn held_in_the_middle(project: &Project) -> (Running, i64, File) {
    nix::unistd::mkfifo(&project.job("load", LOAD).path("in.csv"), Mode::S_IRWXU).unwrap();
    let dispatcher = project.spawn("run load");
    let mut pipe = File::create(project.path("in.csv")).unwrap();
    pipe.write_all(content().as_bytes()).unwrap();
    let run = project.wait_for_run(1, |run| run["attempts"][0]["rows_read"].as_i64() > Some(50_000));
    project.remove("in.csv");
    project.write("in.csv", content());
    (dispatcher, run["attempts"][0]["pid"].as_i64().unwrap(), pipe)
}

/// The executor keeps the first runner's result to itself, so the rows are committed and nobody has heard.
fn held_after_the_commit(project: &Project) -> (Running, i64) {
    let executor = format!(
        "[ -e held ] && exec '{BINARY}' runner
         '{BINARY}' runner | grep -v '\"result\"' || true
         echo $$ > held
         while [ -e held ]; do sleep 0.1; done"
    );
    project.write("backroom.toml", format!("{SETTINGS}executors.withholding.command = 'exec sh executor.sh'"));
    let dispatcher =
        project.write("executor.sh", executor).job("load", LOAD).write("in.csv", content()).spawn("run load");
    let pid = project.wait_for_file("held").trim().parse().unwrap();
    assert_loaded_once(project);
    // Nothing may need the file again.
    project.remove("in.csv");
    (dispatcher, pid)
}

#[track_caller]
fn assert_loaded_once(project: &Project) {
    let counted = "select count(*), count(distinct id), min(batch_id), max(batch_id), (select count(*) from backroom_ledger) from t";
    assert_eq!(project.warehouse().value(counted), format!("{ROWS}|{ROWS}|1|1|1"));
}

#[track_caller]
fn assert_restart_gives(project: &Project, attempts: &str) {
    let run = project.ok("restart 1");
    assert_eq!((each(&run["attempts"], "state").as_str(), &run["rows_written"]), (attempts, &ROWS.into()));
    assert_eq!(each(&project.ok("trace 1")["sources"], "rows_read"), ROWS.to_string());
    assert_loaded_once(project);
}

fn the_runner_dies_in_the_middle(project: &Project) {
    let (dispatcher, runner, _pipe) = held_in_the_middle(project);
    kill_outright(runner);
    dispatcher.wait().refused(1, "ended without a result");
    assert!(!project.warehouse().has_table("t"));
    assert_eq!(project.warehouse().value("select attempt from backroom_fences"), "1");
    assert_restart_gives(project, "lost succeeded");
}

fn the_dispatcher_dies_in_the_middle(project: &Project) {
    let (dispatcher, _, _pipe) = held_in_the_middle(project);
    drop(dispatcher);
    assert_restart_gives(project, "lost succeeded");
}

fn the_runner_dies_just_after_the_commit(project: &Project) {
    let (dispatcher, runner) = held_after_the_commit(project);
    kill_outright(runner);
    dispatcher.wait().exited(0);
    assert_restart_gives(project, "succeeded");
}

fn the_dispatcher_dies_just_after_the_commit(project: &Project) {
    drop(held_after_the_commit(project));
    assert_restart_gives(project, "succeeded");
}
