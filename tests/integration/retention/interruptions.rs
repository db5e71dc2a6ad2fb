//! Whatever happens to a purge, every row is then in its table or in a verified archive.

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::ARCHIVED;
use crate::support::assert_has;
use crate::support::database::Backend;
use crate::support::process::{Running, eventually, kill_outright};
use crate::support::project::{BINARY, Project, SETTINGS};

on_both_databases!(
    a_row_that_changes_meanwhile_stops_it,
    a_hold_that_is_placed_meanwhile_wins,
    killed_while_it_writes,
    killed_before_it_deletes_it_goes_on_with_its_archive,
    killed_after_its_commit_it_still_gives_its_receipt,
    an_archive_that_cannot_be_written_deletes_nothing,
);

/// The purge is run 3. Gives its runner too.
fn purge_up_to(project: &Project, line: &str) -> (Running, i64) {
    let purge = project.spawn("purge sales --yes");
    eventually(line, || project.call("history log 3").stdout.contains(line).then_some(()));
    (purge, project.wait_for_run(3, |run| run["attempts"][0]["pid"].is_i64())["attempts"][0]["pid"].as_i64().unwrap())
}

fn add_old_rows(project: &Project, rows: u32) {
    project.warehouse().rows(&format!("with recursive n (i) as (select 5 union all select i + 1 from n where i < {}) insert into sales (id, sku, sold_on) select i, 'nail', '2001-01-01' from n", rows + 4));
}

#[track_caller]
fn restart_gives_one_archive_of(project: &Project, rows: u32) {
    project.ok("restart 3");
    let archives = project.ok("archive check");
    assert!(archives.as_array().unwrap().len() == 1 && archives[0]["rows"] == rows, "{archives}");
    assert_eq!(std::fs::read_dir(project.path("vault/dev")).unwrap().count(), 1);
}

fn a_row_that_changes_meanwhile_stops_it(project: &Project) {
    let finish = project.with_sales(ARCHIVED).warehouse().lock("sales");
    let (purge, _) = purge_up_to(project, "read 3 rows back");
    finish("update sales set amount = 1.51 where id = 1");
    purge.wait().refused(1, "some have other values. Nothing was deleted");
    assert!(project.ids("sales") == "1 2 3 4" && project.bags_in("vault/dev") == 0);
    restart_gives_one_archive_of(project, 3);
}

fn a_hold_that_is_placed_meanwhile_wins(project: &Project) {
    let finish = project.with_sales(ARCHIVED).warehouse().lock("sales");
    let (purge, runner) = purge_up_to(project, "read 3 rows back");
    kill(Pid::from_raw(runner as i32), Signal::SIGSTOP).unwrap();
    finish("select 1");
    project.hold("late", "sales", "id = 2").exited(0);
    kill(Pid::from_raw(runner as i32), Signal::SIGCONT).unwrap();
    purge.wait().refused(1, "2 are due, and 3 were archived");
    restart_gives_one_archive_of(project, 2);
    assert_eq!(project.ids("sales"), "2 4");
}

fn killed_while_it_writes(project: &Project) {
    add_old_rows(project.with_sales(ARCHIVED), 100_000);
    let finish = project.warehouse().lock("sales");
    let (purge, runner) = purge_up_to(project, "due, as dated");
    eventually("the archive's start", || std::fs::read_dir(project.path("vault/dev")).ok());
    kill_outright(runner);
    finish("select 1");
    purge.wait().exited(1);
    assert_eq!(project.warehouse().value("select count(*) from sales"), "100004");
    restart_gives_one_archive_of(project, 100_003);
}

fn killed_before_it_deletes_it_goes_on_with_its_archive(project: &Project) {
    let finish = project.with_sales(ARCHIVED).warehouse().lock("sales");
    let (purge, runner) = purge_up_to(project, "read 3 rows back");
    kill_outright(runner);
    finish("select 1");
    purge.wait().exited(1);
    assert_eq!(project.ids("sales"), "1 2 3 4");
    restart_gives_one_archive_of(project, 3);
    assert_has(&project.call("history log 3").stdout, "goes on with the archive");
}

#[test]
#[cfg_attr(not(has_postgres), ignore = "needs BACKROOM_TEST_POSTGRES")]
fn while_it_deletes_a_kill_loses_nothing_and_a_hold_still_wins() {
    for is_killed in [true, false] {
        let project = Project::on(Backend::Postgres);
        let warehouse = project.with_sales(ARCHIVED).warehouse();
        warehouse.rows("create table gate (id int);
            create function wait() returns trigger language plpgsql as 'begin lock table gate in share mode; return null; end';
            create trigger wait after delete on sales execute function wait()");
        let finish = warehouse.lock("gate");
        let (purge, runner) = purge_up_to(&project, "read 3 rows back");
        eventually("the delete", || {
            (warehouse.value("select count(*) from pg_locks where relation = 'gate'::regclass and not granted") == "1")
                .then_some(())
        });
        if is_killed {
            kill_outright(runner)
        } else {
            project.hold("late", "sales", "id = 2").exited(0);
        }
        finish("select 1");
        purge.wait().exited(1);
        assert_eq!(project.ids("sales"), "1 2 3 4");
        restart_gives_one_archive_of(&project, if is_killed { 3 } else { 2 });
    }
}

fn run_by(project: &Project, script: &str) {
    project
        .write("runner.sh", script)
        .write("backroom.toml", format!("{SETTINGS}executors.own.command = 'sh runner.sh'"));
}

fn killed_after_its_commit_it_still_gives_its_receipt(project: &Project) {
    run_by(
        project.with_sales(ARCHIVED),
        &format!("[ -e once ] && exec '{BINARY}' runner; touch once; '{BINARY}' runner >/dev/null"),
    );
    assert_eq!(project.ok("purge sales --yes")["rows"], 3);
    assert_has(&project.call("history log 3").stdout, "the ledger shows that this attempt had committed");
    restart_gives_one_archive_of(project, 3);
}

/// A limit on the size of files fails a write half way, as a full disk does.
fn an_archive_that_cannot_be_written_deletes_nothing(project: &Project) {
    add_old_rows(project.with_sales(ARCHIVED), 20_000);
    run_by(project, &format!("trap '' XFSZ; ulimit -f 256; exec '{BINARY}' runner"));
    project.call("purge sales --yes").refused(1, "sales.csv: File too large");
    assert!(
        project.warehouse().value("select count(*) from sales") == "20004"
            && std::fs::read_dir(project.path("vault/dev")).unwrap().count() == 0
    );
    run_by(project, &format!("exec '{BINARY}' runner"));
    restart_gives_one_archive_of(project, 20_003);
}
