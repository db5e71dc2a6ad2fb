//! Promotion and rollback: the hold, crashes, and one-time steps.

use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::assert_has;
use crate::support::process::eventually;
use crate::support::project::{BINARY, Project, each, text};
use crate::support::shop::{Shop, WORDS};

on_both_databases!(
    new_schedules_stay_paused_until_the_one_time_steps_are_ticked_off,
    an_environment_runs_only_its_live_release,
    it_holds_back_new_runs_and_waits_for_those_that_run,
    after_a_crash_it_stays_held_until_it_is_rolled_forward,
    half_a_promotion_can_be_rolled_back,
    a_rollback_after_a_crash_does_not_run_the_ddl_first,
);

const PROMOTE: &str = "release promote 1.1 --env test --yes";

fn an_environment_runs_only_its_live_release(project: &Project) {
    let shop = Shop::sound(project);
    project.call("run nightly --env test").refused(1, "release");
    shop.stage("1.0").edit("environments/test.toml", "least = 0", "least = 1");
    let total = |version: &str| {
        let run = project.ok("run totals --env test");
        assert_eq!(project.ok(&format!("trace {}", run["id"]))["release"], version);
        shop.warehouse("test").value("select total from totals")
    };
    assert_eq!(total("1.0"), "6.5");
    shop.release("1.1");
    project.ok(PROMOTE);
    assert_eq!(total("1.1"), "4");
    project.call("release promote 1.0 --env test --yes").refused(1, "`backroom release rollback` goes back");
    project.ok("release rollback --env test --yes");
    assert_eq!(total("1.0"), "6.5");
    project.call("release rollback --env test --yes").refused(1, "first release");
    project.call("release promote 1.1 --env prod --yes").refused(1, "it has not passed test");
    assert_eq!(each(&project.ok("release history"), "kind"), "rollback promotion promotion");
}

fn it_holds_back_new_runs_and_waits_for_those_that_run(project: &Project) {
    let shop = Shop::sound(project);
    project.shell("slow", WORDS, "echo > began; until [ -e go ]; do sleep 0.02; done");
    shop.stage("1.0").add_column().release("1.1");
    let slow = project.spawn("backfill slow 2024-05-01 2024-05-03 --env test");
    project.wait_for_file("began");
    project.call(&format!("{PROMOTE} --wait 100ms")).refused(1, "Nothing has changed in `test`");
    project.ok("run totals --env test");

    let promotion = project.spawn(PROMOTE);
    eventually("the hold", || project.ok("release status")[1]["held_by"].is_object().then_some(()));
    project.call("run totals --env test").refused(1, "held");
    project.call("release rollback --env test --yes").refused(1, "under way");
    project.call("release note 1.1 --step more").refused(1, "holds `test`");
    assert!(!shop.has_column("test", "sales", "till"));
    project.write("go", "");
    slow.wait().refused(1, "has stopped before 2024-05-02");
    assert_has(&promotion.wait().exited(0).stderr, "(slow)");
    assert!(shop.has_column("test", "sales", "till") && shop.live() == "- 1.1 -");
}

/// Release 1.1 has DDL for a second connection too. While there is a file `gate`, applying that hangs, and then fails.
fn with_a_gate(project: &Project) -> Shop<'_> {
    let shop = Shop::sound(project);
    let is_gated = r#"case "$order" in *'"dry_run":true'*) ;; *0001_gated*) [ ! -e gate ] || { echo > waiting; while [ -e gate ]; do sleep 0.02; done; exit 1; } ;; esac"#;
    project.write("gate.sh", format!("order=$(cat)\n{is_gated}\nprintf %s \"$order\" | '{BINARY}' runner\n"));
    shop.edit(
        "backroom.toml",
        "protected",
        "executors.gate = { command = 'sh gate.sh', environments = 'test' }\nprotected",
    )
    .stage("1.0");
    for name in ["dev", "test", "prod"] {
        shop.edit(
            &format!("environments/{name}.toml"),
            "params",
            &format!("connections.yard = 'sqlite:.backroom/yard-{name}.db'\nparams"),
        );
    }
    project
        .write("ddl/yard/0001_gated.sql", "create table pallets (id int);")
        .write("ddl/yard/0001_gated.down.sql", "drop table pallets;");
    shop.add_column().release("1.1");
    project.write("gate", "");
    shop
}

fn after_a_crash_it_stays_held_until_it_is_rolled_forward(project: &Project) {
    let shop = with_a_gate(project);
    let promotion = project.spawn(PROMOTE);
    project.wait_for_file("waiting");
    promotion.signal(Signal::SIGKILL);
    project.remove("gate");
    eventually("the silence", || (project.ok("release status")[1]["held_by"]["is_cut_off"] == true).then_some(()));
    project.call("run nightly --env test").refused(1, "held");
    assert!(shop.has_column("test", "sales", "till") && shop.live() == "- 1.0 -");

    project.ok(PROMOTE);
    assert_eq!(each(&project.ok("ddl status --env test"), "state"), "applied applied");
    assert_eq!(shop.document("1.1", "test")["ddl"], json!({ "warehouse": ["0001_till"], "yard": ["0001_gated"] }));
    project.ok("run nightly --env test");
}

fn a_rollback_after_a_crash_does_not_run_the_ddl_first(project: &Project) {
    let shop = with_a_gate(project);
    let promotion = project.spawn(PROMOTE);
    project.wait_for_file("waiting");
    promotion.signal(Signal::SIGKILL);
    project.remove("gate");
    project.ok("release rollback --env test --yes");
    assert_eq!(each(&project.ok("history list --env test --name ddl:yard"), "state"), "failed");
    assert!(!shop.has_column("test", "sales", "till") && shop.live() == "- 1.0 -");
}

fn half_a_promotion_can_be_rolled_back(project: &Project) {
    let shop = with_a_gate(project);
    let promotion = project.spawn(PROMOTE);
    project.wait_for_file("waiting");
    project.remove("gate");
    promotion.wait().refused(1, "`test` stays held");
    project.call("run nightly --env test").refused(1, "held");

    project.ok("release rollback --env test --yes");
    assert!(!shop.has_column("test", "sales", "till") && shop.live() == "- 1.0 -");
    project.ok("run nightly --env test");
    project.ok(PROMOTE);
}

#[test]
fn without_a_down_script_a_rollback_can_only_keep_the_ddl() {
    let project = Project::new();
    let shop = Shop::sound(&project);
    shop.stage("1.0").add_column().project.remove("ddl/warehouse/0001_till.down.sql");
    shop.stage("1.1");
    project.call("release rollback --env test --yes").refused(1, "--keep-ddl");
    project.ok("release rollback --env test --yes --keep-ddl");
    assert!(shop.has_column("test", "sales", "till") && shop.live() == "- 1.0 -");
    project.ok("run nightly --env test");
}

fn new_schedules_stay_paused_until_the_one_time_steps_are_ticked_off(project: &Project) {
    let shop = Shop::sound(project);
    shop.edit("environments/test.toml", "params", "scheduled = true\nparams").stage("1.0");
    project.shell("beat", WORDS, "echo $environment >> beats").batch(
        "often",
        "schedule.cron = '* * * * * *'",
        &["beat"],
    );
    shop.release("1.1");
    project.ok("release note 1.1 --step history --step tell");
    let _server = crate::support::server::Server::start(project);
    assert_eq!(project.ok(PROMOTE)["paused"], json!(["often"]));

    project.ok("release tick 1.1 2 --env test");
    let schedules = project.ok("schedule list --env test").to_string();
    assert_has(&schedules, "until its one-time steps are ticked off");
    assert_eq!(project.read("beats"), "");
    project.call("release tick 1.1 3 --env test").refused(2, "there is no step 3");
    assert!(text(&project.ok("release tick 1.1 1 --env test")[0]["done_by"]).starts_with("os:"));
    assert_eq!(project.wait_for_lines("beats", 1)[0], "test");
}
