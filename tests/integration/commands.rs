//! The command line's own behaviour: `init`, `demo`, tables, exit statuses and tokens.

use crate::support::assert_has;
use crate::support::project::{BINARY, Project, each, states};

#[test]
fn init_makes_a_working_project_under_git() {
    let project = Project::empty();
    project.call("check").refused(2, "backroom init");
    project.ok("init");
    assert_eq!(project.ok("check")["problems"], serde_json::json!([]));
    assert_eq!(
        states(&project.ok("run daily")),
        "daily:succeeded(check_orders:succeeded orders:succeeded region_totals:succeeded)"
    );
    let git = git2::Repository::open(project.path("")).unwrap();
    assert!(
        git.head().is_ok()
            && git.statuses(Some(git2::StatusOptions::new().include_untracked(true))).unwrap().is_empty()
    );
    project.call("init").refused(1, "already has backroom.toml");
}

#[test]
fn the_demo_really_runs_its_past_days_and_only_once() {
    let project = Project::empty();
    project.ok("demo . --no-serve");
    let runs = project.ok("history list --env prod");
    assert_eq!(each(&project.ok("history list --env prod --name nightly"), "state"), ["succeeded"; 10].join(" "));
    let board = project.ok("arrivals --env prod");
    for (mart, status, words) in
        [("sales", "arrived", ""), ("deliveries", "at_risk", "delivery file"), ("returns", "late", "quality check")]
    {
        let row = board.as_array().unwrap().iter().find(|row| row["mart"] == mart).unwrap();
        assert!(row["status"] == status && row["waiting_for"].to_string().contains(words), "{row}");
    }
    let loaded: i64 = project
        .ok("history list --env prod --name fact_sales")
        .as_array()
        .unwrap()
        .iter()
        .map(|run| run["rows_written"].as_i64().unwrap())
        .sum();
    let warehouse = crate::support::database::Database::Sqlite(project.path(".backroom/warehouse-prod.db"));
    assert_eq!(
        warehouse.value("select count(*), (select sum(lines) from daily_sales) from fact_sales"),
        format!("{loaded}|{loaded}")
    );
    assert_eq!(each(&project.ok("usage report dormant --env prod"), "table"), "footfall");
    assert_has(&each(&project.ok("audit list"), "action"), "run.restart");
    assert_eq!(project.ok("check")["problems"], serde_json::json!([]));

    project.ok("demo . --no-serve");
    assert_eq!(project.ok("history list --env prod"), runs);
    project.ok("run nightly");
    Project::new().call("demo . --no-serve").refused(1, "already has backroom.toml");
}

#[test]
fn results_go_to_standard_output_as_tables() {
    let project = Project::new();
    project.markers(&["good"]).shell("bad", "", "printf '\\033[2Jwiped' >&2; false").batch("all", "", &["good", "bad"]);
    let ended = project.call("run all").exited(1);
    assert!(
        ended.stdout.lines().any(|line| line.split_whitespace().take(3).eq(["3", "bad", "failed"])),
        "{}",
        ended.stdout
    );
    assert_has(&ended.stderr, "backroom restart 1");
    project.ok("run good");
    assert_eq!(each(&project.ok("history list"), "id"), "4 1");
    assert_eq!(each(&project.ok("history list --state failed --limit 1"), "id"), "1");
    for command in ["history list", "history show 3", "history log 1", "trace 3", "audit list"] {
        let printed = project.call(command).exited(0).stdout;
        assert!(printed.contains("UTC") && !printed.contains('\u{1b}'), "{command}: {printed}");
    }
}

#[test]
fn a_wrong_call_exits_with_2_and_a_refusal_with_1() {
    let project = Project::new();
    project.markers(&["nightly"]);
    project.call("run nigtly").refused(2, "did you mean `nightly`?");
    project.call("run nightly --env prd").refused(2, "did you mean `prod`?");
    project.call("history show 99").refused(2, "no run with the batch ID 99");
    project.call("user create ann --role boss").refused(2, "release-manager");
    project.call("run nightly --env prod").refused(1, "no release is live");
    project
        .call_with("--project", "", |call| call.arg(project.path("")).args(["run", "nightly"]).current_dir("/"))
        .exited(0);
}

#[test]
fn a_token_makes_its_owner_the_actor() {
    let project = Project::new();
    project.markers(&["job"]);
    let call_as = |token: &str| project.call_with("run job --json", "", |call| call.env("BACKROOM_TOKEN", token));
    call_as(&project.token("viewer")).refused(1, "viewer has the role viewer, which may not start");
    let token = project.token("operator");
    assert_eq!(call_as(&token).exited(0).json()["started_by"], "operator");
    project.ok(&format!("token revoke {}", project.ok("token list")[1]["id"].as_str().unwrap()));
    call_as(&token).refused(1, "not valid");
}

#[test]
fn completions_know_the_commands() {
    for shell in ["bash", "zsh", "fish"] {
        assert_has(&Project::empty().call(&format!("completions {shell}")).exited(0).stdout, "dry-run");
    }
}

#[test]
fn a_repository_from_a_later_version_is_left_alone() {
    let project = Project::new();
    project.ok("history list");
    project.repository().rows("insert into __diesel_schema_migrations (version) values ('9999')");
    project.call("history list").refused(1, "later version");
}

#[test]
fn a_terminal_with_no_width_gets_whole_tables_and_the_cause_of_a_failure_once() {
    let project = Project::new();
    project.shell("broken", "", "exit 7");
    let said = project.sh(&format!("script -qc '{BINARY} run broken' /dev/null </dev/null"));
    assert_has(&said, "REJECTED");
    assert_eq!(said.matches("status 7").count(), 1, "{said}");
}
