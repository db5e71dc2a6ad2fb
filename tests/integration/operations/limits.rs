//! The limits on requests, and the API against its own OpenAPI document.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::Command;

use crate::support::assert_has;
use crate::support::client::Client;
use crate::support::project::{Project, SETTINGS};
use crate::support::server::Server;
use crate::support::shop::Shop;

on_both_databases!(
    #[cfg_attr(not(has_python_peers), ignore = "needs BACKROOM_TEST_PYTHON_PACKAGES")]
    schemathesis_finds_no_server_error_and_no_answer_outside_the_schema
);

#[test]
fn a_request_that_is_too_large_too_deep_or_too_many_is_refused() {
    let project = Project::new();
    project.write(
        "backroom.toml",
        format!("{SETTINGS}limits = {{ requests_per_minute = 3, anonymous_requests_per_minute = 1 }}"),
    );
    let server = Server::start(&project);
    let (admin, viewer) = (server.with_token("admin"), server.with_token("viewer"));
    let deep = format!("{}1{}", "[".repeat(100_000), "]".repeat(100_000));
    assert_has(
        &admin.send("POST", "/api/v1/runs", &format!(r#"{{"params": {{"a": {deep}}}}}"#)).is(400).body,
        "recursion limit",
    );
    admin.send("POST", "/api/v1/lineage", &format!(r#"{{"run": {deep}}}"#)).is(400);

    // Nothing of the body is sent, so the answer comes from its announced length.
    let mut connection = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    connection.write_all(b"POST /api/v1/runs HTTP/1.1\r\nHost: x\r\nContent-Length: 9000000000\r\n\r\n").unwrap();
    assert_has(&BufReader::new(connection).lines().next().unwrap().unwrap(), "413");

    let refused =
        |client: &Client| (0..20).map(|_| client.get("/api/v1/runs")).find(|answer| answer.status == 429).unwrap();
    assert_has(&refused(&admin).body, "over the limit of 3 requests a minute");
    assert_eq!(refused(&server.anonymous()).header("retry-after"), "60");
    viewer.get("/api/v1/runs").is(200);
    server.anonymous().get("/healthz").is(200);
}

/// `BACKROOM_TEST_EXAMPLES` gives the number of requests for each route.
fn schemathesis_finds_no_server_error_and_no_answer_outside_the_schema(project: &Project) {
    let shop = Shop::sound(project);
    shop.ship("1.0.0").add_column().stage("1.1.0");
    project.ok("archive create --table sales --to .backroom/vault");
    let (server, token) = (Server::start(project), project.token("admin"));
    let packages = std::path::PathBuf::from(std::env::var_os("BACKROOM_TEST_PYTHON_PACKAGES").unwrap());
    let mut run = Command::new(packages.join("bin/schemathesis"));
    run.arg("--config-file").arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/peers/schemathesis.toml"));
    run.args([
        "run",
        &format!("{}/api/v1/openapi.json", server.url),
        "--header",
        &format!("Authorization: Bearer {token}"),
    ]);
    match std::env::var("BACKROOM_TEST_EXAMPLES") {
        Ok(count) => run.args(["--max-examples", &count]),
        Err(_) => run.args(["--max-examples", "4", "--phases", "fuzzing"]),
    };
    let scratch = tempfile::tempdir().unwrap();
    run.env("PYTHONPATH", packages).env("NO_PROXY", "*").env("no_proxy", "*").current_dir(scratch.path());
    let output = run.output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    println!("{said}");
    assert!(output.status.success() && said.contains("passed"), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn of_a_flood_of_output_the_start_and_the_end_are_kept() {
    let project = Project::new();
    project.shell("flood", "", "seq 200000").ok("run flood");
    let kept = project.repository().rows("select text from logs order by id");
    assert_eq!(kept[49_999..50_002], ["50000", "the log is too long: 149,500 lines left out here", "199501"]);
    assert_eq!((kept.len(), kept[50_500].as_str()), (50_501, "200000"));
}

#[test]
fn a_search_of_a_long_history_goes_on_from_page_to_page() {
    let project = Project::new();
    project.markers(&["rare", "usual"]).ok("run rare");
    project.ok("run usual");
    project.repository().rows(
        "with recursive n(i) as (select 3 union all select i + 1 from n where i < 3000)
         insert into runs (id, root_id, path, position, name, definition, kind, environment, business_date, state, snapshot_id, started_by, nonce, queued_at)
         select i, i, path, position, name, definition, kind, environment, business_date, state, snapshot_id, started_by, nonce, queued_at from n, runs where id = 2",
    );
    let server = Server::start(&project);
    let viewer = server.with_token("viewer");
    let further = viewer.get("/runs?q=rare").attributes("a[rel=next]", "href").remove(0);
    assert_has(&viewer.get(&further).body, "href=\"/runs/1\"");
    assert_eq!(project.ok("history list --search rare")[0]["id"], 1);
}
