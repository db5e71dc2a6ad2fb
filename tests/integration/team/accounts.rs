//! Grants, tokens, and the limit on guessing passwords.

use serde_json::json;

use crate::support::assert_has;
use crate::support::process::eventually;
use crate::support::project::{Project, each, text};
use crate::support::server::{PASSWORD, Server};

on_both_databases!(
    a_grant_holds_in_its_environment_until_it_expires,
    a_token_has_scopes_and_an_end,
    failed_sign_ins_are_throttled
);

fn a_grant_holds_in_its_environment_until_it_expires(project: &Project) {
    let server = Server::start(project);
    let (developer, admin) = (server.with_token("developer"), server.with_token("admin"));
    let announce = || developer.send_json("POST", "/api/v1/announcements?env=prod", &json!({ "text": "Late" })).status;
    project.ok("grant create developer --role operator --env dev");
    assert_eq!(announce(), 403);
    let grant = project.ok("grant create developer --role operator --env prod --expires 1h --reason outage");
    assert_eq!(announce(), 409, "it may, and hears that no release is live");
    admin.send("DELETE", &format!("/api/v1/grants/{}", grant["id"]), "").is(200);
    assert_eq!(announce(), 403);
    project.ok("grant create developer --role operator --expires 1s");
    eventually("the grant's end", || (each(&project.ok("grant list"), "environment") == "dev").then_some(()));
    assert_eq!(announce(), 403);

    project.markers(&["job"]).ok("run job");
    let viewer = server.with_token("viewer");
    project.ok("grant create viewer --role operator --env dev");
    viewer.get("/runs/1").is(200);
    viewer.get("/api/v1/runs/1/log").is(200);
    project.ok("grant create developer --role admin --env dev");
    developer
        .send_json("POST", "/api/v1/grants", &json!({ "user": "admin", "role": "viewer", "environment": "dev" }))
        .is(403);
    admin.send_json("POST", "/api/v1/grants", &json!({ "user": "admin", "role": "release-manager" })).is(409);
    project.call("grant create developer --role operator --expires 2001-01-01").refused(2, "not in the future");
}

fn a_token_has_scopes_and_an_end(project: &Project) {
    project.markers(&["job"]).ok("run job");
    let server = Server::start(project);
    let session = server.signed_in("operator");
    let with = |token: &str| server.anonymous().with("authorization", &format!("Bearer {token}"));
    let reach = |limits: &str| {
        let client = with(text(&project.ok(&format!("token create operator {limits}"))["token"]));
        let start = |environment: &str| {
            client.send_json("POST", &format!("/api/v1/runs?env={environment}"), &json!({ "name": "job" }))
        };
        let answers = [
            client.get("/api/v1/runs"),
            client.get("/api/v1/runs/1/log"),
            start("dev"),
            start("prod"),
            client.send("POST", "/api/v1/lineage", "[]"),
            client.send("POST", "/api/v1/tokens", ""),
        ];
        answers.map(|answer| answer.status != 403)
    };
    assert_eq!(reach(""), [true, true, true, true, true, false]);
    assert_eq!(reach("--scope read"), [true, true, false, false, false, false]);
    assert_eq!(reach("--scope run --only-in dev"), [true, false, true, false, false, false]);
    assert_eq!(reach("--scope run --env dev"), [true, false, true, false, false, false]);
    assert_eq!(reach("--scope report"), [false, false, false, false, true, false]);
    let brief = with(text(&project.ok("token create operator --expires 1s")["token"]));
    eventually("the token's end", || (brief.get("/api/v1/runs").status == 401).then_some(()));

    assert_has(&session.submit("/tokens", &[("scope", "read"), ("expires", "1 year")]).is(400).body, "at most 90 days");
    session.submit("/tokens", &[("expires", "1 day")]).is(400);
    let own = with(&session.submit("/tokens", &[("scope", "read"), ("label", "mine")]).is(200).texts("#token")[0]);
    own.get("/api/v1/runs").is(200);
    let made = project.ok("token list").as_array().unwrap().last().unwrap().clone();
    assert!(made["expires_at"].is_string() && made["label"] == "mine", "{made}");
    server.signed_in("viewer").submit("/tokens", &[("revoke", text(&made["id"]))]).is(404);
    session.submit("/tokens", &[("revoke", text(&made["id"]))]).is(303);
    own.get("/api/v1/runs").is(401);
}

fn failed_sign_ins_are_throttled(project: &Project) {
    let servers = [Server::start(project), Server::start(project)];
    servers[0].add_user("viewer");
    let sign_in = |server: usize, from: &str, name: &str, password: &str| {
        servers[server]
            .anonymous()
            .with("x-forwarded-for", from)
            .post_form("/sign-in", &[("name", name), ("password", password)])
    };
    for name in ["viewer", "nobody"] {
        (0..5).for_each(|turn| drop(sign_in(turn % 2, &format!("192.0.2.{turn}, 203.0.113.7"), name, "guess").is(401)));
        assert_has(&sign_in(0, "203.0.113.7", name, PASSWORD).is(429).body, "try again in 15 minutes");
    }
    sign_in(0, "203.0.113.8", "viewer", PASSWORD).is(303);
    (0..20).for_each(|number| drop(sign_in(0, "203.0.113.7", &format!("user{number}"), "guess").is(401)));
    sign_in(1, "203.0.113.7", "another", "guess").is(429);
    project.repository().rows("update sign_in_tries set at = '2001-01-01 00:00:00'");
    sign_in(1, "203.0.113.7", "viewer", PASSWORD).is(303);
}

#[test]
fn an_admin_manages_an_account_on_its_page() {
    let project = Project::new();
    let server = Server::start(&project);
    let admin = server.signed_in("admin");
    let link =
        admin.submit("/users", &[("name", "New.One"), ("role", "viewer")]).is(200).texts("#invitation").remove(0);
    let session = server.anonymous().post_form(&link, &[("password", PASSWORD)]).is(303);
    let user = server.anonymous().with("cookie", session.cookie());
    user.get("/audit").is(403);
    admin.submit("/users/new.one", &[("action", "grant"), ("granted", "auditor"), ("expires", "2 days")]).is(303);
    assert_has(&user.get("/users").is(200).texts("#users")[0], "auditor until");
    admin.submit("/users/admin", &[("action", "disable")]).is(409);
    admin.submit("/users/new.one", &[("action", "disable")]).is(303);
    user.get("/runs").is(303);
    project.call("token create new.one").refused(1, "disabled");
    assert_eq!(project.ok("grant list"), json!([]));
}

#[test]
fn users_change_their_own_passwords_and_a_reload_makes_no_second_token() {
    let project = Project::new();
    let server = Server::start(&project);
    let (user, new) = (server.signed_in("viewer"), "another long password");
    assert_has(&user.submit("/password", &[("old", "a wrong guess"), ("new", new)]).is(400).body, "is wrong");
    let changed = user.submit("/password", &[("old", PASSWORD), ("new", new)]).is(303);
    user.get("/runs").is(303);
    let sign_in =
        |password| server.anonymous().post_form("/sign-in", &[("name", "viewer"), ("password", password)]).status;
    assert_eq!([PASSWORD, new].map(sign_in), [401, 303]);

    let user = server.anonymous().with("cookie", changed.cookie());
    let statuses = [(); 2].map(|()| user.submit("/tokens", &[("scope", "read"), ("known", "")]).status);
    assert_eq!(statuses, [200, 409]);
}

#[test]
fn a_change_heeds_the_environment_in_its_query_and_refuses_a_key_that_it_does_not_know() {
    let project = Project::new();
    project.markers(&["job"]).ok("user create other --role viewer");
    let server = Server::start(&project);
    let (admin, grant) = (server.with_token("admin"), json!({ "user": "other", "role": "operator" }));
    assert_eq!(admin.send_json("POST", "/api/v1/grants?env=dev", &grant).is(200).json()["environment"], "dev");
    let refused = admin.send_json("POST", "/api/v1/runs?environment=prod", &json!({ "name": "job" })).is(400);
    assert_has(&refused.body, "takes no `environment` in its query");
}
