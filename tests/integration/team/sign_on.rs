//! Single sign-on against the certified provider of the npm package `oidc-provider`.

use std::collections::BTreeMap;
use std::net::TcpStream;
use std::process::Command;

use serde_json::{Value, json};

use super::settings;
use crate::support::assert_has;
use crate::support::client::{Answer, Client};
use crate::support::process::{Running, eventually, free_port};
use crate::support::project::{Project, each, text};
use crate::support::server::{PASSWORD, Server};

on_both_databases!(
    #[cfg_attr(not(has_node_peers), ignore = "needs BACKROOM_TEST_NODE_PACKAGES")]
    groups_give_roles_at_each_sign_in
);

const SECRET: &str = "a secret+/: of the client";

/// A browser's cookies. Both servers are on one host.
#[derive(Default)]
struct Jar(BTreeMap<String, String>);

impl Jar {
    fn client(&self, base: &str) -> Client {
        Client::new(base)
            .with("cookie", &Vec::from_iter(self.0.iter().map(|(name, value)| format!("{name}={value}"))).join("; "))
    }

    /// Follows redirects, and gives the last address and its answer. It stops before an address that has `until`.
    fn go(&mut self, address: &str, form: Option<&[(&str, &str)]>, until: &str) -> (String, Answer) {
        let (url, client) = (url::Url::parse(address).unwrap(), self.client(""));
        let answer = form.map_or_else(|| client.get(address), |fields| client.post_form(address, fields));
        self.0.extend(answer.cookies());
        match url.join(answer.header("location")).unwrap().to_string() {
            next if !(300..400).contains(&answer.status) || next.contains(until) => (next, answer),
            next => self.go(&next, None, until),
        }
    }

    /// Gives the address to which the provider sends the browser back.
    fn log_in(&mut self, server: &Server<'_>, subject: &str) -> String {
        let mut at = self.go(&format!("{}/sign-in/provider?next=/jobs", server.url), None, "/sign-in/callback?").0;
        for prompt in ["login", "consent"] {
            at = self
                .go(&at, Some(&[("prompt", prompt), ("login", subject), ("password", "any")]), "/sign-in/callback?")
                .0;
        }
        at
    }
}

fn groups_give_roles_at_each_sign_in(project: &Project) {
    let port = free_port();
    let groups = "bi = 'viewer'\netl = ['developer', 'operator@prod']\nreleases = 'release-manager'";
    settings(
        project,
        &format!(
            "[oidc]\nissuer = 'http://127.0.0.1:{port}/'\nclient_id = 'backroom'\nclient_secret_file = 'client.secret'\nscopes = 'groups'\n[oidc.groups]\n{groups}"
        ),
    );
    project.write("client.secret", format!("{SECRET}\n"));
    let server = Server::start(project);
    assert_has(&server.anonymous().get("/sign-in/provider").is(503).body, "single sign-on has failed");
    let mut node = Command::new("node");
    node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/peers/provider.cjs")).current_dir(project.path(""));
    node.args([&port.to_string(), SECRET, &format!("{}/sign-in/callback", server.url)]);
    let _provider = Running::start(node.env("NODE_PATH", std::env::var("BACKROOM_TEST_NODE_PACKAGES").unwrap()), "");
    eventually("the provider", || TcpStream::connect(("127.0.0.1", port)).ok());
    let sign_in = |subject: &str, name: &str, groups: Value| {
        project.write(
            "claims.json",
            json!({ "preferred_username": name, "email": "One@example.com", "groups": groups }).to_string(),
        );
        let mut jar = Jar::default();
        let callback = jar.log_in(&server, subject);
        let (at, answer) = jar.go(&callback, None, "nowhere");
        (jar.client(&server.url), at, answer)
    };

    let (first, at, page) = sign_in("7", "Analyst One", json!(["etl", "other"]));
    assert_eq!(at, format!("{}/jobs", server.url));
    assert_has(&page.is(200).texts(".account")[0], "analyst_one developer");
    assert_has(&first.submit("/announcements?env=prod", &[("text", "Late")]).is(409).body, "no release is live");
    let token = format!("Bearer {}", first.submit("/tokens", &[("scope", "read")]).texts("#token")[0]);

    sign_in("7", "renamed", json!("bi")).2.is(200);
    first.submit("/announcements?env=prod", &[("text", "Late")]).is(403);
    let user = &project.ok("user list")[0];
    assert_eq!(
        (each(&project.ok("user list"), "name"), text(&user["role"]), &user["git_emails"]),
        ("analyst_one".into(), "viewer", &json!(["one@example.com"]))
    );
    assert_has(&sign_in("7", "renamed", json!(["other"])).2.is(403).body, "names other");
    first.get("/runs").is(303);
    server.anonymous().with("authorization", &token).get("/api/v1/runs").is(401);
    project.ok("user disable analyst_one");
    assert_has(&sign_in("7", "renamed", json!(["bi"])).2.is(403).body, "disabled");

    server.add_user("admin");
    assert_has(&sign_in("8", "admin", json!(["bi"])).2.is(403).body, "user link");
    project.ok("user link admin 8");
    assert_has(
        &sign_in("8", "admin", json!(["releases", "etl"])).2.is(200).texts(".account")[0],
        "admin developer, release-manager",
    );
    server.anonymous().post_form("/sign-in", &[("name", "admin"), ("password", PASSWORD)]).is(401);

    let (mut own, mut other) = (Jar::default(), Jar::default());
    let callback = own.log_in(&server, "8");
    other.log_in(&server, "8");
    for mut stranger in [other, Jar::default()] {
        stranger.go(&callback, None, "nowhere").1.is(401);
    }
    let before = own.client(&server.url);
    own.go(&callback, None, "nowhere").1.is(200);
    assert_ne!(before.get(&callback).status, 303);
}

#[test]
fn passwords_can_be_switched_off() {
    let project = Project::new();
    project.call_with("user create viewer --role viewer --password-stdin", PASSWORD, |call| call).exited(0);
    settings(
        &project,
        "[oidc]\nissuer = 'http://127.0.0.1:1'\nclient_id = 'b'\npasswords = false\ngroups = { all = 'admin@qa' }",
    );
    assert_has(&project.call("check").exited(2).stdout, "unknown environment `qa`");
    let server = Server::start(&project);
    assert_eq!(server.link, None);
    assert!(server.anonymous().get("/sign-in").attributes("input[name=password]", "type").is_empty());
    server.anonymous().post_form("/sign-in", &[("name", "viewer"), ("password", PASSWORD)]).is(403);
}
