//! Overrides of parameters, connections and routes.

use serde_json::json;

use crate::support::assert_has;
use crate::support::process::eventually;
use crate::support::project::{Project, each};

on_both_databases!(a_run_shows_the_overrides_that_it_used_and_they_expire);

fn a_run_shows_the_overrides_that_it_used_and_they_expire(project: &Project) {
    project.job("make", "params.v = 1\nsql.script = 'create table t as select :v as v'").shell(
        "other",
        "params.w = 1",
        "true",
    );
    project.batch("all", "", &["make"]);
    project.ok("override set param v 2 --reason trial --expires 1h");
    project.ok("override set param w 2");
    project.ok("override set connection warehouse sqlite:standby.db --reason failover --expires 2999-01-01");
    let run = project.ok("run all");
    assert_eq!(each(&run["overrides"], "reason"), "failover trial");
    assert_has(
        &project.call("history show 1").stdout,
        "The connection `warehouse` was overridden with `sqlite:standby.db`",
    );
    assert!(project.path("standby.db").exists() && !project.warehouse().has_table("t"));

    project.ok("override unset connection warehouse");
    project.ok("param set v 3 --expires 1s");
    eventually("the expiry", || (each(&project.ok("override list"), "name") == "w").then_some(()));
    assert_eq!(project.ok("run all")["overrides"], json!([]));
    assert_eq!(project.warehouse().value("select v from t"), "1");
    assert_eq!(project.ok("history show 1")["overrides"], run["overrides"]);
}

#[test]
fn a_protected_environment_takes_only_what_is_marked_with_a_reason_and_an_expiry() {
    let project = Project::new();
    let declared = "params = { open = 1, closed = 1 }\nconnections.dw = 'postgres://etl:{{ secret.dw }}@main/dw'";
    project.write(
        "environments/prod.toml",
        format!("{declared}\noverridable = {{ params = 'open', connections = 'dw' }}"),
    );
    let set = |what: &str| project.call(&format!("override set {what} --env prod --reason why --expires 4h"));
    set("param open 2").exited(0);
    set("param closed 2").refused(1, "not among its overridable params");
    project.call("param set open 2 --env prod --reason why").refused(2, "needs a reason and an expiry");
    project.call("param set open 2 --env prod --reason why --expires 2001-01-01").refused(2, "not in the future");
    set("connection dw postgres://etl:{{secret.dw}}@standby/dw").exited(0);
    set("connection dw postgres://etl:{{secret.other}}@standby/dw").refused(1, "only the secrets");
    set("connection dw postgres://etl:hunter22@standby/dw").refused(2, "store the password as a secret");
    assert_eq!(each(&project.ok("override list --env prod"), "name"), "dw open");
    assert_eq!(project.ok("override list"), json!([]));
}

#[test]
fn a_route_can_be_sent_elsewhere_or_nowhere() {
    let project = Project::new();
    let routes = "notify = [{ on = 'failed', command = 'cat >> usual' }, { name = 'standby', on = [], command = 'cat >> standby' }]";
    project.environments(routes).shell("job", "", "false");
    project.call("override set route command1 stanby").refused(2, "did you mean `standby`?");
    for value in ["standby", "nobody"] {
        project.ok(&format!("override set route command1 {value} --expires 1h"));
        project.fails("run job");
    }
    assert_eq!((project.read("usual").lines().count(), project.read("standby").lines().count()), (0, 1));
    assert_has(&project.call("notice show 2").stdout, "sent to nobody, by an override");
}
