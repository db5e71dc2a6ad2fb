//! A secret reaches the job that asks for it, and nowhere else.

use crate::support::assert_has;
use crate::support::project::{Project, each, text};

on_both_databases!(a_secret_reaches_its_job_and_is_stored_nowhere_in_the_clear);

const VALUE: &str = "s3cr3t/with spaces&\"quotes\"";

fn set(project: &Project, arguments: &str, value: &str) {
    project.call_with(&format!("secret set {arguments}"), &format!("{value}\n"), |call| call).exited(0);
}

fn a_secret_reaches_its_job_and_is_stored_nowhere_in_the_clear(project: &Project) {
    set(project, "api_key", VALUE);
    set(project, "api_key --env prod", "another value");
    let leak = "printf %s \"$api_key\" > seen; echo \"key $api_key\"; echo \"$header\"; echo \"k=$api_key\" >> \"$BACKROOM_OUTPUT\"; echo \"$api_key\" >&2; false";
    project.shell("leaky", "shell.secrets = 'api_key'\nparams.header = 'Bearer {{ secret.api_key }}'", leak);
    let ended = project.call("run leaky --json").exited(1);
    assert_eq!(project.read("seen"), VALUE);
    assert_eq!(ended.json()["params"]["header"], "Bearer {{ secret.api_key }}");
    assert_has(&project.call("history log 1").stdout, "key ***");

    let commands = ["history log 1", "trace 1 --json", "audit list --json", "param list", "secret list --json"];
    let mut everything =
        commands.map(|command| project.call(command).exited(0).stdout).concat() + &format!("{ended:?}");
    for table in ["runs", "attempts", "logs", "secrets", "audit", "events", "leases"] {
        everything += &project.repository().value(&format!("select * from {table}"));
    }
    for file in walkdir::WalkDir::new(project.path(".backroom")).into_iter().map(Result::unwrap) {
        everything += &String::from_utf8_lossy(&std::fs::read(file.path()).unwrap_or_default());
    }
    assert!(!everything.contains("s3cr3t"));
}

#[test]
fn a_job_sees_only_its_own_parameters_and_secrets() {
    let project = Project::new();
    set(&project, "stored", VALUE);
    project.environments("params.login = 'etl:{{ secret.stored }}'");
    project.shell("nosy", "", "env > seen").shell("other", "params.foreign = 1\nshell.secrets = 'stored'", "true");
    let outside = [("BACKROOM_SECRET_OTHER", "s3cr3t"), ("CLOUD_KEY", "s3cr3t")];
    project
        .batch("all", "", &["other", "nosy, after = 'other'"])
        .call_with("run all", "", |call| call.envs(outside))
        .exited(0);
    let seen = project.read("seen");
    assert_has(&seen, "batch_id=3");
    assert!(!seen.contains("s3cr3t") && !seen.contains("foreign"), "{seen}");
}

#[test]
fn a_secret_can_come_from_the_environment_of_the_process() {
    let project = Project::new();
    project.shell("use", "shell.secrets = 'api_key'", "printf %s \"$api_key\" > seen; echo \"$api_key\"");
    assert_has(text(&project.fails("run use")["error"]), "BACKROOM_SECRET_API_KEY");
    assert_eq!(each(&project.ok("secret list"), "source"), "missing");
    let variables = [("BACKROOM_SECRET_API_KEY", "for any"), ("BACKROOM_SECRET_DEV__API_KEY", "for dev")];
    project.call_with("restart 1", "", |call| call.envs(variables)).exited(0);
    assert_eq!(
        (project.read("seen").as_str(), each(&project.ok("history log 1"), "text").as_str()),
        ("for dev", "***")
    );
}

#[test]
fn each_environment_has_its_own_key_and_a_lost_one_is_not_replaced() {
    let project = Project::new();
    set(&project, "api_key", VALUE);
    let [dev, prod] = ["dev", "prod"].map(|name| project.ok(&format!("key show --env {name}"))["recipient"].take());
    assert!(text(&dev).starts_with("age1") && dev != prod);
    project.remove(".backroom/keys/dev.key");
    project.call_with("secret set other", "x", |call| call).refused(1, "put it back");
}

#[test]
fn a_secret_leaks_through_no_output_and_a_password_through_no_parameter() {
    let project = Project::new();
    set(&project, "key", "S3CR3T+padded==");
    project.shell("bare", "shell.secrets = 'key'", "echo \"$key\" >> \"$BACKROOM_OUTPUT\"");
    assert_has(text(&project.fails("run bare")["error"]), "`***` is not `name=value`");
    project.shell("named", "shell.secrets = 'key'", "echo \"file=$key.csv\" >> \"$BACKROOM_OUTPUT\"");
    assert_eq!(project.ok("run named")["state"], "warned");

    project.shell("echo", "params.url = ''", "echo \"$url\"").ok("run echo --param url=postgres://etl:hunter22@db/dw");
    let shown = ["history show 3", "history log 3", "audit list --json"].map(|command| project.call(command).stdout);
    assert!(shown.iter().all(|text| text.contains("etl:***@") && !text.contains("hunter22")), "{shown:?}");
}
