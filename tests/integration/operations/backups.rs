//! Backups, what follows a restore, and the move to another database.

use serde_json::Value;

use crate::retention::ARCHIVED;
use crate::support::assert_has;
use crate::support::database::{Database, Scratch};
use crate::support::process::eventually;
use crate::support::project::{Project, SETTINGS, each, items, states, text};
use crate::support::server::Server;

on_both_databases!(
    after_a_restore_nothing_runs_twice_and_no_id_or_hold_is_lost,
    a_run_and_a_signal_that_were_waiting_are_left_to_a_person,
    a_warehouse_that_is_restored_to_an_earlier_day_is_noticed,
);

fn id(run: &Value) -> i64 {
    run["id"].as_i64().unwrap()
}

fn after_a_restore_nothing_runs_twice_and_no_id_or_hold_is_lost(project: &Project) {
    project.with_sales(ARCHIVED).secret("word", "sesame").shell("tell", "shell.secrets = 'word'", "echo $word > told");
    project.ok("hold create old --table items --reason audit");
    let server = Server::start(project);
    project.backup("create night.zip").exited(0);
    project.backup("restore night.zip --yes").refused(1, "in use by the server");
    drop(server);

    project.ok("hold lift old");
    project
        .call_with("hold create new --table sales --reason lawsuit --where", "", |call| call.arg("id = 1"))
        .exited(0);
    let purge = project.write("scripts/later.txt", "another snapshot").ok("purge sales --yes");
    project.remove("scripts/later.txt");
    let last = id(&project.ok("run tell"));
    std::fs::remove_dir_all(project.path(".backroom/keys")).unwrap();
    project.backup("restore night.zip").refused(1, "--yes");
    project.backup("restore night.zip --yes").exited(0);

    let server = Server::start(project);
    let admin = server.with_token("admin");
    assert_has(&admin.get("/runs").texts("#standstill")[0], "Everything is paused");
    project.call("run tell").refused(1, "backup reconcile");
    project.call("doctor").exited(1);
    assert_has(&project.call("backup reconcile").exited(1).stdout, "The hold `new` on sales is put on record");
    project.ok("backup reconcile --yes");

    assert!(id(&project.ok("run tell")) > last && project.read("told") == "sesame\n");
    let in_force: Value =
        items(&project.ok("hold list")).iter().filter(|hold| hold["lifted_at"].is_null()).cloned().collect();
    assert_eq!(each(&in_force, "name"), "new old");
    assert_eq!(project.warehouse().rows("select name from backroom_holds order by 1"), ["new", "old"]);
    let archives = project.ok("archive list");
    assert_eq!((each(&archives, "rows").as_str(), &archives[0]["sha256"]), ("2", &purge["archives"][0]["sha256"]));
    for page in ["/runs/3", "/trace/3", "/runs/3/log", "/archives/1"] {
        assert!(admin.get(page).is(200).texts("#standstill").is_empty());
    }
    assert_eq!(project.ok("audit verify")["intact"], true);
    project.ok("run sales --date 2003-01-01");
    assert_eq!(project.ids("sales"), "1 4");
}

fn a_run_and_a_signal_that_were_waiting_are_left_to_a_person(project: &Project) {
    project.environments("scheduled = true").markers(&["last", "tick", "arrival"]);
    project.sql("add", "create table if not exists tally (n int); insert into tally values (1);");
    project.shell("gate", "", "echo > waiting; until [ -e go ]; do sleep 0.02; done");
    project.batch("all", "sequential = true", &["gate", "add", "last"]).batch(
        "files",
        "trigger.file = 'in/*'",
        &["arrival"],
    );
    project.batch("beat", "schedule = { cron = '*/2 * * * * *', catch_up = 'all', max_catch_up = 100 }", &["tick"]);
    project.ok("schedule pause beat");
    let (run, server) = (project.spawn("run all"), Server::start(project));
    project.wait_for_file("waiting");
    project.ok("schedule resume beat");
    project.backup("create night.zip").exited(0);
    project.write("go", "").write("in/first", "");
    run.wait().exited(0);
    let times = |name: &str| project.trail().iter().filter(|line| *line == name).count();
    eventually("the signal and a slot", || (times("arrival") == 1 && times("tick") > 1).then_some(()));
    server.process.signal(nix::sys::signal::Signal::SIGTERM);
    server.process.wait().exited(0);

    project.backup("restore night.zip --yes").exited(0);
    let reconciled = project.ok("backup reconcile --yes");
    assert_has(&each(&reconciled["stopped"], "name"), "files");
    assert_eq!(states(&project.ok("history show 1")), "all:cancelled(gate:cancelled add:succeeded last:cancelled)");
    let (ticks, _server) = (times("tick"), Server::start(project));
    project.write("in/second", "");
    eventually("the next signal", || (times("arrival") == 2 && times("tick") > ticks).then_some(()));
    assert_has(&each(&project.ok("schedule history beat"), "skipped"), "paused");
    assert_eq!(each(&project.ok("history list --name files"), "state").matches("cancelled").count(), 1);
    assert_eq!(times("last"), 1);
    project.ok("restart 1");
    assert_eq!(project.warehouse().value("select count(*) from tally"), "1");
}

fn a_warehouse_that_is_restored_to_an_earlier_day_is_noticed(project: &Project) {
    project.with_sales("").ok("hold create kept --table sales --reason lawsuit");
    let warehouse = project.warehouse();
    warehouse.rows("delete from backroom_holds");
    assert_has(text(&project.fails("run items")["error"]), "lacks the hold `kept`");
    assert_has(&project.call("doctor").exited(1).stdout, "lacks the hold `kept`");
    warehouse.rows("delete from backroom_ledger where batch_id = 2");
    project.backup("create night.zip").exited(0);
    project.backup("restore night.zip --yes").exited(0);
    project.call("backup reconcile --yes").refused(1, "lacks batch ID 2");

    let accepted = project.ok("ledger accept warehouse");
    assert_eq!(
        (each(&accepted["lost"], "name").as_str(), &accepted["holds_placed_again"][0]),
        ("sales", &"kept".into())
    );
    project.ok("backup reconcile --yes");
    project.ok("run items");
    assert_eq!(warehouse.value("select name from backroom_holds"), "kept");
}

#[test]
fn a_backup_makes_a_whole_installation_in_an_empty_folder_and_only_with_its_passphrase() {
    let (old, new) = (Project::new(), Project::empty());
    old.secret("word", "sesame").shell("tell", "shell.secrets = 'word'", "echo $word > told");
    old.call("backup create night.zip").refused(2, "passphrase");
    old.backup("create night.zip").exited(0);
    old.backup("create night.zip").refused(1, "there already");
    assert!(!old.sh("python3 -m zipfile -e night.zip out; grep -rl AGE-SECRET-KEY out || true").contains("out"));
    let whole = std::fs::read(old.path("night.zip")).unwrap();
    new.write("night.zip", &whole).write("short.zip", &whole[..whole.len() - 40]);
    new.call_with("backup restore night.zip", "not the passphrase", |call| call).refused(1, "passphrase is wrong");
    new.backup("restore short.zip").refused(2, "cut short");
    assert_has(&new.backup("restore night.zip").exited(0).stdout, "If this is a drill");
    assert!(!new.sh("git init -q; git status --short -uall").contains(".backroom"));
    new.ok("backup reconcile --yes");
    new.ok("run tell");
    assert_eq!((new.read("told").as_str(), new.ok("key show")), ("sesame\n", old.ok("key show")));
}

#[test]
fn a_restore_keeps_to_its_own_project_repository_and_warehouse() {
    let (old, new) = (Project::new(), Project::empty());
    let (live, backup) = (old.path("live.db"), old.path("night.zip"));
    old.write("backroom.toml", format!("{SETTINGS}repository = 'sqlite:{}'", live.display()));
    old.with_sales("").secret("word", "sesame").backup("create night.zip").exited(0);
    new.write("night.zip", std::fs::read(backup).unwrap()).write("jobs/sales.toml", "");
    new.backup("restore night.zip --yes").refused(1, "jobs/sales.toml differs");
    new.remove("jobs/sales.toml");
    new.backup("restore night.zip --yes").refused(1, "is not empty, and was left alone");
    old.ok("run items");

    new.write("backroom.toml", "name = 'other'\nenvironments = ['dev']");
    new.backup("restore night.zip --yes").refused(1, "this project is `other`");
    new.write("backroom.toml", SETTINGS).backup("restore night.zip").exited(0);
    new.call("backup reconcile --yes").refused(1, "lacks batch ID 2");

    old.remove(".backroom/keys/dev.key");
    old.backup("create keyless.zip").refused(1, "the backup lacks a key");
    assert!(old.path("keyless.zip").exists());
}

#[test]
fn a_damaged_or_later_backup_and_a_later_repository_are_refused_and_nothing_is_lost() {
    let project = Project::new();
    project.markers(&["a"]).ok("run a");
    project.backup("create night.zip").exited(0);
    project.ok("run a");
    for (file, change, status, message) in [
        ("tables/runs.jsonl", "s/succeeded/failed/", 2, "do not match their checksum"),
        ("backup.json", r#"s/"format": 1/"format": 2/"#, 1, "later version"),
        ("backup.json", r#"s/"0001"/"0001", "9999"/"#, 1, "later version"),
    ] {
        project.sh(&format!("rm -rf out; python3 -m zipfile -e night.zip out; cd out; sed -i '{change}' {file}; python3 -m zipfile -c ../edited.zip *"));
        project.backup("restore edited.zip --yes").refused(status, message);
    }
    assert_eq!(id(&project.ok("run a")), 3);
    project.repository().rows("insert into __diesel_schema_migrations (version) values ('9999')");
    project.call("history list").refused(1, "from a later version");
}

#[test]
#[cfg_attr(not(has_postgres), ignore = "needs BACKROOM_TEST_POSTGRES")]
fn a_move_to_postgres_and_back_keeps_every_batch_id_and_the_audit_chain() {
    let (project, scratch) = (Project::new(), Scratch::create());
    project.with_sales(ARCHIVED).secret("word", "sesame").ok("purge sales --yes");
    project
        .shell("odd", "shell.secrets = 'word'", r#"printf '%s\n' '"\u0000" größe 🙂' '[1, 2]'; test $word = sesame"#)
        .ok("run odd");
    let seen = || ["history list", "history log 4", "archive list", "trace 2"].map(|command| project.ok(command));
    let (before, head) = (seen(), project.ok("audit verify")["head"].clone());

    project.ok(&format!("repository move {}", scratch.url));
    project.call("run odd").refused(1, "has moved to");
    project.write("backroom.toml", format!("{SETTINGS}repository = '{}'", scratch.url));
    assert_eq!(seen(), before);
    let moved = Database::Postgres { url: scratch.url.clone(), schema: "backroom_repository" };
    assert_eq!(
        moved.value(&format!("select action from audit where previous_hash = '{}'", text(&head))),
        "repository.move"
    );
    assert_eq!(id(&project.ok("run odd")), 5);

    project.call("repository move sqlite:.backroom/repository.db").refused(1, "holds a repository already");
    project.ok("repository move sqlite:.backroom/back.db");
    project.write("backroom.toml", format!("{SETTINGS}repository = 'sqlite:.backroom/back.db'"));
    assert!(id(&project.ok("run items")) == 6 && project.ok("audit verify")["intact"] == true);
}
