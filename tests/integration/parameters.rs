//! Where a parameter's value comes from, and that it stays a value.

use crate::support::assert_has;
use crate::support::project::{Project, each, states};

on_both_databases!(the_strongest_level_wins);

fn the_strongest_level_wins(project: &Project) {
    let seen = |arguments: &str| {
        project.ok(&format!("run outer {arguments}"));
        project.read("seen")
    };
    let show = "printf %s \"$v\" > seen";
    project.environments("params.v = 'environment'").shell("show", "", show).shell(
        "give",
        "",
        "echo v=output >> \"$BACKROOM_OUTPUT\"",
    );
    project.batch("inner", "", &["show"]).batch("outer", "", &["inner"]);
    assert_eq!(seen(""), "environment");
    project.batch("outer", "params.v = 'outer'", &["inner"]);
    assert_eq!(seen(""), "outer");
    project.batch("inner", "params.v = 'inner'", &["show"]);
    assert_eq!(seen(""), "inner");
    project.shell("show", "params.v = 'job'", show);
    assert_eq!(seen(""), "job");
    project.batch("inner", "", &["show, params.v = 'step'"]);
    assert_eq!(seen(""), "step");
    project.batch("giver", "", &["give"]).batch("outer", "sequential = true", &["giver", "inner"]);
    assert_eq!(seen(""), "output");
    project.ok("param set v override --reason trial");
    assert_eq!(seen(""), "override");
    assert_eq!(seen("--param v=given"), "given");
    assert_has(&each(&project.ok("param list"), "overridden_by"), "os:");
    project.ok("param unset v");
    assert_eq!(seen(""), "output");
}

#[test]
fn built_in_values_and_date_filters() {
    let project = Project::new();
    let keys =
        "params.folder = \"{{ business_date | add_days(-1) | date('%Y%m%d') }}-{{ business_date | month_end }}\"";
    project.shell(
        "show",
        keys,
        "echo \"$business_date|$window_start|$window_end|$batch_id|$environment|$folder\" > seen",
    );
    project.ok("run show --date 2024-02-01");
    assert_eq!(project.read("seen"), "2024-02-01|2024-02-01 00:00:00|2024-02-02 00:00:00|1|dev|20240131-2024-02-29\n");
}

#[test]
fn a_value_is_never_run_or_expanded() {
    let project = Project::new();
    let awkward = "$(touch broken) `touch broken`; '\" {{ project_dir }}\nsecond line";
    project.shell("show", "params.v = ''", "printf %s \"$v\" > seen");
    project.call_with("run show", "", |call| call.args(["--param", &format!("v={awkward}")])).exited(0);
    assert_eq!(project.read("seen"), awkward);
    assert!(!project.path("broken").exists());
}

#[test]
fn a_wrong_parameter_is_refused_before_anything_starts() {
    let project = Project::new();
    project.shell("show", "params.limit = 10", "echo $limit").shell("other", "params.region = 'x'", "true");
    project.call("run show --param limt=1").refused(2, "did you mean `limit`?");
    project.call("run show --param region=1").refused(2, "nothing in `show` declares a parameter `region`");
    project.call("run show --param limit=ten").refused(2, "`ten` is not a whole number");
    project.call("run show --param batch_id=1").refused(2, "is built in");
    project.call("run show --param limit").refused(2, "NAME=VALUE");
    project.call("run show --date 29/05/2024").refused(2, "year-month-day");
    project.call("param set limit ten").refused(2, "`ten` is not a whole number");
    project.call("param set limit 1 --env prod").refused(1, "protected");
    assert_eq!(each(&project.ok("history list"), "id"), "");
}

#[test]
fn an_output_reaches_later_steps_only() {
    let project = Project::new();
    project.shell("give", "", "echo 'rows=7' >> \"$BACKROOM_OUTPUT\"").shell(
        "apart",
        "",
        "sleep 0.2; [ -z \"${rows:-}\" ]",
    );
    project.job("keep", "sql.script = 'create table kept as select :rows + 1 as n'");
    let run = project.batch("all", "", &["give", "apart", "keep, after = 'give'"]).ok("run all");
    assert_eq!(states(&run), "all:succeeded(give:succeeded apart:succeeded keep:succeeded)");
    assert_eq!(
        (&run["children"][0]["outputs"]["rows"], project.warehouse().value("select n from kept").as_str()),
        (&"7".into(), "8")
    );
}
