//! Notices by command and webhook: what they say, who gets them, and how they escalate.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::Command;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::support::assert_has;
use crate::support::process::{Running, eventually};
use crate::support::project::{Project, SETTINGS, each, text};
use crate::support::server::Server;

on_both_databases!(a_failure_is_told_once_with_all_that_is_needed, a_notice_escalates_until_somebody_acknowledges);

fn parsed(lines: &[String]) -> Value {
    lines.iter().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect()
}

fn told(project: &Project, file: &str) -> Value {
    parsed(&project.read(file).lines().map(str::to_owned).collect::<Vec<_>>())
}

fn a_failure_is_told_once_with_all_that_is_needed(project: &Project) {
    project.write("backroom.toml", format!("{SETTINGS}url = 'https://etl.example.com/'"));
    project
        .environments("notify = [{ on = 'failed', command = 'cat >> \"$project_dir/told\"' }]")
        .write("in.csv", "n\n1\nx\n");
    let load = "load.from.s = { file = 'in.csv', columns = ['n int'] }\nload.into = { table = 't', mode = 'append' }";
    project.job("load", &format!("recovery = 'Ask for a new file.'\n{load}")).batch("inner", "", &["load"]).batch(
        "all",
        "",
        &["inner"],
    );
    let servers = (Server::start(project), Server::start(project));
    project.fails("run all --date 2024-05-29");
    eventually("the delivery", || (project.ok("notice list")[0]["deliveries"][0]["state"] == "sent").then_some(()));
    drop(servers);

    let notices = told(project, "told");
    assert_eq!(each(&notices, "subject"), "load failed for 2024-05-29");
    let fields =
        ["job", "batch", "rows_written", "rows_rejected", "recovery", "link"].map(|field| each(&notices, field));
    assert_eq!(fields, ["load", "all", "0", "1", "Ask for a new file.", "https://etl.example.com/runs/3"]);
    assert_has(text(&notices[0]["error"]), "in.csv, line 3");
    assert!(notices[0]["at"].is_string());
}

#[test]
fn routes_go_by_job_mart_and_kind_also_without_a_server() {
    let project = Project::new();
    let route = |file: &str, keys: &str| format!("{{ command = 'cat >> {file}', {keys} }},");
    let routes = [
        route("all", "on = ['failed', 'succeeded', 'warned']"),
        route("by_job", "on = ['failed', 'succeeded'], jobs = ['good', 'optional']"),
        route("by_batch", "on = 'failed', jobs = 'strict'"),
        route("by_mart", "on = 'failed', marts = 'sales'"),
    ];
    project.environments(&format!("notify = [{}]", routes.concat())).write("marts/sales.toml", "tables = 'fact'");
    project.markers(&["good"]).shell("optional", "", "false").shell("fact", "writes = 'fact'", "false");
    project.batch("lenient", "", &["good", "optional, after = 'good', on_failure = 'warn'"]).batch(
        "strict",
        "",
        &["fact"],
    );
    project.ok("run lenient");
    project.fails("run strict");
    let heard = ["all", "by_job", "by_batch", "by_mart"].map(|file| each(&told(&project, file), "job"));
    assert_eq!(heard, ["lenient fact", "good optional", "fact", "fact"]);
}

fn a_notice_escalates_until_somebody_acknowledges(project: &Project) {
    let route = |level: &str| format!("{{ on = 'failed', level = '{level}', command = 'cat >> {level}' }},");
    project.environments(&format!("notify = [{}]", ["desk", "dba", "boss"].map(route).concat()));
    let mart = |after: &str| {
        format!(
            "tables = 't'\nbatch = 'job'\nsupport = ['desk', 'unserved', 'dba', 'boss']\nescalate_after = '{after}'"
        )
    };
    project.write("marts/sales.toml", mart("1s")).shell("job", "writes = 't'", "false");
    let server = Server::start(project);
    project.fails("run job");
    assert_eq!(each(&parsed(&project.wait_for_lines("boss", 1)), "level"), "boss");
    assert_eq!(each(&project.ok("notice show 1")["deliveries"], "level"), "desk dba boss");

    project.write("marts/sales.toml", mart("1h"));
    let (snapshot, operator) = (project.ok("check")["snapshot"].clone(), server.with_token("operator"));
    eventually("the edit", || (operator.get("/api/v1/status").json()["snapshot"] == snapshot).then_some(()));
    project.fails("run job");
    let letter = |place: usize| parsed(&project.wait_for_lines("desk", place))[place - 1].clone();
    let acknowledge = format!("/notices/{}/acknowledge", letter(2)["id"]);
    assert_eq!(letter(2)["acknowledge"], format!("{}/notices/{}", server.url, letter(2)["id"]));
    server.with_token("viewer").send_json("POST", &format!("/api/v1{acknowledge}"), &json!({})).is(403);
    let acknowledged = operator.send_json("POST", &format!("/api/v1{acknowledge}"), &json!({})).is(200).json();
    assert!(each(&acknowledged["deliveries"], "state").ends_with(" dropped dropped"));

    project.fails("run job");
    let show = format!("notice show {} --json", letter(3)["id"]);
    project.fails("restart 3");
    eventually("the restart", || {
        each(&project.call(&show).stdout.parse::<Value>().ok()?["deliveries"], "remark")
            .contains("a restart")
            .then_some(())
    });
}

/// Answers one request with this status. Gives its header lines, in lower case up to the colon, and its body.
fn receive(listener: &TcpListener, status: u16) -> (Vec<(String, String)>, String) {
    let mut connection = BufReader::new(listener.accept().unwrap().0);
    let lines = connection.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty());
    let headers: Vec<_> = lines
        .filter_map(|line| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned())))
        .collect();
    let length = headers.iter().find(|(name, _)| name == "content-length").unwrap().1.parse().unwrap();
    let mut body = String::new();
    connection.by_ref().take(length).read_to_string(&mut body).unwrap();
    write!(connection.get_mut(), "HTTP/1.1 {status} Whatever\r\ncontent-length: 0\r\n\r\n").unwrap();
    (headers, body)
}

#[test]
fn a_webhook_is_signed_retried_and_safe_for_slack() {
    let (project, listener) = (Project::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    project
        .environments("notify = [{ on = 'failed', webhook = '{{ secret.hook }}', signing_key = '{{ secret.key }}' }]");
    let (url, key) = (format!("http://{}/T0KEN", listener.local_addr().unwrap()), "a key to sign with");
    project.call_with("secret set hook", &url, |call| call).exited(0);
    project.call_with("secret set key", &format!("whsec_{}", STANDARD.encode(key)), |call| call).exited(0);
    let _server = Server::start(&project);
    project.shell("job", "", "echo '<!channel> & co' >&2; false").fails("run job");

    let ((refused, _), (headers, body)) = (receive(&listener, 503), receive(&listener, 200));
    let header = |name: &str| headers.iter().find(|(known, _)| known == name).unwrap().1.clone();
    assert!(refused.contains(&("webhook-id".into(), header("webhook-id"))));
    let signed = format!("{}.{}.{body}", header("webhook-id"), header("webhook-timestamp"));
    let digest =
        Running::start(Command::new("openssl").args(["dgst", "-sha256", "-r", "-hmac", key]), &signed).wait().stdout;
    assert_eq!(header("webhook-signature"), format!("v1,{}", STANDARD.encode(hex::decode(&digest[..64]).unwrap())));
    assert_has(text(&body.parse::<Value>().unwrap()["text"]), "&lt;!channel&gt; &amp; co");

    drop(listener);
    let tried = project.call("notice test webhook1").exited(1);
    assert_has(&tried.stdout, "cannot reach the webhook");
    assert!(!format!("{tried:?}{}", project.repository().value("select * from deliveries")).contains("T0KEN"));
}

#[test]
fn a_route_that_hangs_holds_up_no_run_and_no_other_route() {
    let project = Project::new();
    let stuck = "until [ -e go ] || [ ! -e backroom.toml ]; do sleep 0.05; done; cat >> slow";
    project.environments(&format!(
        "notify = [{{ on = 'failed', command = '{stuck}' }}, {{ on = 'failed', command = 'cat >> quick' }}]"
    ));
    let _server = Server::start(project.shell("job", "", "false"));
    project.fails("run job");
    project.fails("run job");
    project.wait_for_lines("quick", 2);
    assert_eq!(each(&parsed(&project.write("go", "").wait_for_lines("slow", 2)), "batch_id"), "1 2");
}

#[test]
fn a_notice_that_is_stuck_keeps_its_route_when_another_is_put_above_it() {
    let project = Project::new();
    project.environments("notify = [{ on = 'failed', command = 'false' }]").shell("job", "", "false").fails("run job");
    project.environments(
        "notify = [{ on = 'succeeded', command = 'cat >> wrong' }, { on = 'failed', command = 'cat >> right' }]",
    );
    let _server = Server::start(&project);
    project.wait_for_file("right");
    assert_eq!(project.read("wrong"), "");
}
