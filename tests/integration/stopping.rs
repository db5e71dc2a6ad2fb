//! Cancelling, timeouts and takeovers end a job's whole process group before anything starts in its place.

use nix::sys::signal::Signal;

use crate::support::assert_has;
use crate::support::process::{eventually, is_alive, kill_outright};
use crate::support::project::{Project, each, states, text};
use crate::support::server::Server;

on_both_databases!(
    cancel_ends_the_group_and_skips_the_rest,
    a_timeout_ends_the_group_before_the_retry,
    a_frozen_dispatcher_is_taken_over_and_shut_out,
);

/// Leaves a grandchild that ignores SIGTERM, in a process group of its own.
const LINGER: &str = "timeout 120 sh -c 'trap \"\" TERM; echo $$ > grandchild; exec sleep 120' >/dev/null 2>&1 & wait";

/// The first attempt lingers. The second succeeds only if nothing of the first is left.
fn linger_once() -> String {
    let is_gone = "case $(ps -o stat= -p $(cat grandchild)) in '' | Z*) exit 0 ;; *) exit 1 ;; esac";
    format!("if [ -e grandchild ]; then {is_gone}; fi\n{LINGER}")
}

fn cancel_ends_the_group_and_skips_the_rest(project: &Project) {
    project.shell("slow", "", LINGER).markers(&["next", "tidy"]);
    project.batch("all", "", &["slow", "next, after = 'slow'", "tidy, after = 'next', always = true"]);
    let run = project.spawn("run all --json");
    let grandchild = project.wait_for_file("grandchild");
    assert_eq!(project.ok("cancel 1")["state"], "cancelled");
    assert!(!is_alive(&grandchild));
    assert_eq!(states(&run.wait().exited(1).json()), "all:cancelled(slow:cancelled next:skipped tidy:skipped)");
    project.call("cancel 1").refused(1, "already ended");
}

fn a_timeout_ends_the_group_before_the_retry(project: &Project) {
    project.shell("slow", "timeout = '2s'\nretries = 1\nretry_delay = '1ms'", &linger_once());
    let run = project.ok("run slow");
    assert_eq!(each(&run["attempts"], "state"), "timed_out succeeded");
    assert_has(text(&run["attempts"][0]["error"]), "timed out after 2s");
}

fn a_frozen_dispatcher_is_taken_over_and_shut_out(project: &Project) {
    let first = project.shell("slow", "shell.idempotent = true", &linger_once()).spawn("run slow");
    project.wait_for_file("grandchild");
    project.freeze_between_writes(&first);
    let _server = Server::start(project);
    let run = project.wait_for_run(1, |run| run["finished_at"].is_string());
    assert_eq!(each(&run["attempts"], "state"), "lost succeeded");
    first.signal(Signal::SIGCONT);
    first.wait().refused(1, "has been taken over");
    assert_eq!(project.ok("history show 1"), run);
}

#[test]
fn ctrl_c_cancels_the_run() {
    let project = Project::new();
    let run = project.shell("slow", "", LINGER).spawn("run slow --json");
    let grandchild = project.wait_for_file("grandchild");
    run.signal(Signal::SIGINT);
    assert_eq!(states(&run.wait().exited(1).json()), "slow:cancelled");
    assert!(!is_alive(&grandchild));
}

#[test]
fn a_job_has_its_grace_period_also_when_its_output_goes_elsewhere() {
    let project = Project::new();
    let command =
        "exec >/dev/null 2>&1; trap 'sleep 0.5; echo tidied > trail' TERM; echo up > started; sleep 120 & wait";
    let _run = project.shell("slow", "", command).spawn("run slow");
    project.wait_for_file("started");
    project.ok("cancel 1");
    assert_eq!(project.trail(), ["tidied"]);
}

#[test]
fn a_job_does_not_outlive_a_runner_that_is_killed() {
    let project = Project::new();
    let run = project.shell("slow", "", LINGER).spawn("run slow");
    let grandchild = project.wait_for_file("grandchild");
    let started = project.wait_for_run(1, |run| run["attempts"][0]["pid"].is_i64());
    run.signal(Signal::SIGSTOP);
    kill_outright(started["attempts"][0]["pid"].as_i64().unwrap());
    eventually("the job to end", || (!is_alive(&grandchild)).then_some(()));
}

#[test]
fn cancel_ends_a_run_whose_dispatcher_has_died() {
    let project = Project::new();
    let run = project.shell("slow", "", LINGER).spawn("run slow");
    let grandchild = project.wait_for_file("grandchild");
    drop(run);
    assert_eq!(states(&project.ok("cancel 1")), "slow:cancelled");
    assert!(!is_alive(&grandchild));
}

#[test]
fn a_job_that_is_not_idempotent_waits_for_a_person_after_a_crash() {
    let project = Project::new();
    let run = project.shell("slow", "retries = 3", &linger_once()).spawn("run slow");
    project.wait_for_file("grandchild");
    drop(run);
    assert_has(text(&project.fails("restart 1")["error"]), "not `idempotent`");
    assert_eq!(each(&project.ok("restart 1")["attempts"], "state"), "lost succeeded");
}

impl Project {
    /// A process that is frozen inside a transaction would keep every other writer out of a SQLite repository.
    fn freeze_between_writes(&self, process: &crate::support::process::Running) {
        if self.postgres.is_some() {
            return process.signal(Signal::SIGSTOP);
        }
        let repository = rusqlite::Connection::open(self.path(".backroom/repository.db")).unwrap();
        repository.execute_batch("begin immediate").unwrap();
        process.signal(Signal::SIGSTOP);
        repository.execute_batch("rollback").unwrap();
    }
}
