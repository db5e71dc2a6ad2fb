//! What a job in dev can reach. The users `nobody` and `daemon` are on every Linux machine.

use serde_json::json;

use super::settings;
use crate::support::assert_has;
use crate::support::process::eventually;
use crate::support::project::{Project, text};
use crate::support::server::Server;
use crate::support::shop::Shop;

on_both_databases!(
    #[cfg_attr(not(is_root), ignore = "needs root")]
    a_dev_job_cannot_read_prods_secrets_its_keys_or_the_repository
);

const RUN_AS: &str = "[run_as]\ndev = 'nobody'\nprod = 'daemon'";
/// Each line names something of the server's or of prod's that the command can read or change.
const PROBE: &str = r#"shell.secrets = 'own'
shell.command = '''
cd "$project_dir"
test "$own" = of-dev || echo 'its own secret is missing'
for path in .backroom/keys/prod.key .backroom/keys/dev.key .backroom/repository.db .backroom/repository.db-wal "/proc/$(cat server.pid)/environ"; do
  if cat "$path" >/dev/null 2>&1; then echo "read $path"; fi
done
for path in .backroom .backroom/keys .backroom/rejects/prod; do if ls "$path" >/dev/null 2>&1; then echo "list $path"; fi; done
for path in . backroom.toml jobs .backroom; do if test -w "$path"; then echo "change $path"; fi; done
if cat /proc/$PPID/environ /proc/self/environ | grep -aq 'of-prod\|postgres://'; then echo 'read a variable'; fi
if kill -0 "$(cat server.pid)" 2>/dev/null; then echo 'signal the server'; fi
echo "as $(id -un) $(id -G) in $HOME"
'''
"#;

fn open_to_others(project: &Project) {
    project.sh("chmod 755 .; mkdir -p dev; chown nobody dev; chmod 700 dev");
}

fn a_dev_job_cannot_read_prods_secrets_its_keys_or_the_repository(project: &Project) {
    project.job("probe", PROBE).secret("own", "of-dev");
    project.call_with("secret set password --env prod", "of-prod", |call| call).exited(0);
    open_to_others(project);
    let said = || {
        let mut server = project.command("serve --listen 127.0.0.1:0");
        let server = crate::support::process::Running::start(server.env("BACKROOM_SECRET_PROD__TOKEN", "of-prod"), "");
        project.write("server.pid", server.id().to_string());
        let run = project
            .call_with("run probe --json", "", |call| call.env("BACKROOM_SECRET_PROD__TOKEN", "of-prod"))
            .exited(0)
            .json();
        project.call(&format!("history log {}", run["id"])).exited(0).stdout
    };
    let together = said();
    for reached in ["read .backroom/keys/prod.key", "change backroom.toml", "signal the server", "as root"] {
        assert_has(&together, reached);
    }
    settings(project, RUN_AS);
    let apart = said();
    assert_has(&apart, "as nobody 65534 in /nonexistent");
    assert!(["read ", "list ", "change ", "signal ", "missing"].iter().all(|word| !apart.contains(word)), "{apart}");

    project.job("ask", "shell = { command = 'true', secrets = 'prod__token' }");
    project
        .call_with("run ask", "", |call| call.env("BACKROOM_SECRET_PROD__TOKEN", "of-prod"))
        .refused(1, "has no value in `dev`");
}

#[test]
#[cfg_attr(not(is_root), ignore = "needs root")]
fn what_the_server_does_for_dev_has_no_more_rights_than_its_jobs() {
    let project = Project::new();
    let notify = "[[notify]]\non = 'failed'\ncommand = 'id -un > dev/notified'\n[inboxes.drop]\nto = 'scripts'\n";
    let connections = "[connections]\nwarehouse = 'sqlite:dev/w.db'\nrepository = 'sqlite:.backroom/repository.db'";
    project.write("environments/dev.toml", format!("{notify}{connections}")).write("rows.csv", "n\n1\nx\n");
    project.write("environments/prod.toml", connections.replace("dev/", "prod/"));
    project.job("load", "load = { from.rows = { file = 'rows.csv', columns = ['n int'] }, max_rejects = 1, into = { table = 't', mode = 'append' } }");
    project.shell(
        "ask",
        "wait = { connection = 'repository', query = 'select name from users', timeout = '1s' }",
        "echo $signal",
    );
    project.shell("plant", "", "ln -sf ../../keys/prod.key .backroom/rejects/dev/1.jsonl").shell(
        "slow",
        "",
        "echo > dev/started; sleep 100",
    );
    project.ok("key show --env prod");
    settings(&project, RUN_AS);
    open_to_others(&project);
    let server = Server::start(&project);
    let developer = server.with_token("developer");

    assert_eq!(project.ok("run load")["rows_rejected"], 1);
    assert_has(&developer.get("/api/v1/runs/1/rejects").is(200).body, r#""line":3"#);
    project.ok("run plant");
    assert_has(&developer.get("/api/v1/runs/1/rejects").body, "Permission denied");
    assert_has(text(&project.fails("run ask")["error"]), "repository.db");
    assert_eq!(project.wait_for_file("dev/notified"), "nobody\n");
    assert_has(&developer.send("PUT", "/api/v1/inboxes/drop/a.sh", "true").body, "Permission denied");

    let slow = developer.send_json("POST", "/api/v1/runs", &json!({ "name": "slow" })).is(202).json();
    project.wait_for_file("dev/started");
    assert_eq!(project.ok(&format!("cancel {}", slow["id"]))["state"], "cancelled");
}

fn warnings(project: &Project) -> String {
    let mut server = project.spawn("serve --listen 127.0.0.1:0 --json");
    server.announcement();
    eventually("the log", || Some(server.complaints()).filter(|said| said.contains("runs the snapshot")))
}

#[test]
fn serve_warns_of_a_protected_environment_that_shares_a_boundary_with_dev() {
    let project = Project::new();
    assert_has(
        &warnings(&project),
        "`prod` shares a trust boundary with `dev`: jobs in `dev` run as the server's own user",
    );
    settings(&project, "[executors.all]\ncommand = 'ssh etl backroom runner'");
    assert_has(&warnings(&project), "both hand their jobs to `ssh etl backroom runner`");
    settings(&project, "environments = 'dev'");
    assert_has(&warnings(&project), "have the server's rights");
    settings(&project, "[run_as]\ndev = 'no-such-user'");
    project.call("serve --listen 127.0.0.1:0").refused(2, "no user `no-such-user`");
}

#[test]
#[cfg_attr(not(is_root), ignore = "needs root")]
fn serve_warns_until_dev_has_a_user_of_its_own_who_cannot_change_the_project() {
    let project = Project::new();
    let shop = Shop::sound(&project);
    settings(&project, &RUN_AS.replace("daemon", "nobody"));
    open_to_others(&project);
    assert_has(&warnings(&project), "both run their jobs as the user `nobody`");
    shop.edit("backroom.toml", "prod = 'nobody'", "prod = 'daemon'");
    project.sh("chmod o+w jobs");
    assert_has(&warnings(&project), "the user `nobody` can change");
    project.sh("chmod o-w jobs");
    assert_has(&warnings(&project), "jobs in `test` run as the server's own user");
    let advice = project.ok("check").to_string();
    assert_has(&advice, "`test` has no user here, so its jobs run as root");
    assert_has(&advice, "closes .backroom/ to the user `daemon`");
    settings(&project, "test = 'nobody'");
    assert!(!warnings(&project).contains("trust boundary"));
    shop.edit("backroom.toml", "test = 'nobody'", "test = 'no-such-user'");
    assert_has(&project.call("check").exited(0).stderr, "no user `no-such-user`, so no job of `test` can run here");
}
