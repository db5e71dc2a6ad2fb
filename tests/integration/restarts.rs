//! Going on after a failure.

use crate::support::assert_has;
use crate::support::project::{Project, each, states, text};

on_both_databases!(
    a_restart_goes_on_with_what_the_run_began_with,
    an_operator_can_give_it_a_mended_definition,
    an_operator_can_skip_a_step_with_a_reason,
);

fn failed_in_the_middle(project: &Project) {
    project.markers(&["first", "last"]).shell(
        "middle",
        "params.v = 'old'",
        "[ -e ready ]; echo \"middle $v $business_date\" >> trail",
    );
    project.batch("all", "sequential = true", &["first", "middle", "last"]);
    assert_eq!(
        states(&project.fails("run all --date 2024-05-29")),
        "all:failed(first:succeeded middle:failed last:skipped)"
    );
}

fn a_restart_goes_on_with_what_the_run_began_with(project: &Project) {
    failed_in_the_middle(project);
    project.shell("middle", "params.v = 'edited'", "false").ok("param set v overridden");
    project.write("ready", "").job("broken", "not TOML");
    let run = project.ok("restart 3");
    assert_eq!(project.trail(), ["first", "middle old 2024-05-29", "last"]);
    assert_eq!((&run["id"], each(&run["children"], "id").as_str()), (&1.into(), "2 3 4"));
    assert_eq!(each(&run["children"][1]["attempts"], "state"), "failed succeeded");

    assert_has(&project.call("restart 1").exited(0).stderr, "nothing to restart");
    assert_eq!(project.trail().len(), 3);
}

fn an_operator_can_give_it_a_mended_definition(project: &Project) {
    failed_in_the_middle(project);
    project.markers(&["middle", "added"]).batch("all", "sequential = true", &["first", "middle", "added", "last"]);
    project.fails("restart 1");
    let run = project.ok("restart 1 --mended");
    assert_eq!(project.trail(), ["first", "middle", "added", "last"]);
    assert_ne!(run["children"][0]["snapshot"], run["children"][1]["snapshot"]);
    assert_has(text(&project.ok("trace 3")["definition"]), "echo middle");
}

fn an_operator_can_skip_a_step_with_a_reason(project: &Project) {
    failed_in_the_middle(project);
    project.call("restart 1 --skip middle").refused(2, "--reason");
    project.call("restart 1 --skip midle --reason x").refused(2, "did you mean `middle`?");
    project.call("restart 1 --skip first --reason x").refused(1, "already done");
    let run = project.ok("restart 1 --skip middle --reason loaded-by-hand");
    assert_eq!(states(&run), "all:warned(first:succeeded middle:skipped last:succeeded)");
    assert_has(text(&run["children"][1]["note"]), "loaded-by-hand");
    let shown = project.call("history show 1").exited(0).stdout;
    let numbers = |step: &str| {
        let line = shown.lines().find(|line| line.contains(step)).unwrap();
        line.split_whitespace().filter(|word| word.starts_with(char::is_numeric)).count()
    };
    assert_eq!((numbers("first"), numbers("middle")), (2, 1), "a skipped step has an ID and no duration: {shown}");
    assert_eq!(project.ok("audit list")[0]["detail"]["reason"], "loaded-by-hand");
}

#[test]
fn a_clean_up_follows_the_new_try_too() {
    let project = Project::new();
    project.markers(&["tidy"]).shell("work", "", "[ -e ready ]").batch(
        "all",
        "",
        &["work", "tidy, after = 'work', always = true"],
    );
    project.fails("run all");
    project.write("ready", "").ok("restart 1");
    assert_eq!(project.trail(), ["tidy", "tidy"]);
}

#[test]
fn a_run_that_is_still_going_is_not_restarted() {
    let project = Project::new();
    let run = project.shell("slow", "", "echo once >> trail; until [ -e go ]; do sleep 0.02; done").spawn("run slow");
    project.wait_for_file("trail");
    project.call("restart 1").refused(1, "is still being run");
    project.write("go", "");
    run.wait().exited(0);
    assert_eq!(project.trail(), ["once"]);
}
