//! Signing in, the roles, and requests from other sites.

use serde_json::json;

use crate::support::assert_has;
use crate::support::project::Project;
use crate::support::server::{PASSWORD, Server};

on_both_databases!(the_first_link_creates_the_admin_once, each_role_has_its_rights);

fn the_first_link_creates_the_admin_once(project: &Project) {
    let server = Server::start(project);
    let (visitor, link) = (server.anonymous(), server.link.clone().unwrap());
    visitor.post_form("/sign-in", &[("name", "admin"), ("password", "admin")]).is(401);
    let too_short = visitor.post_form(&link, &[("name", "Owner"), ("password", "short")]).is(400);
    assert_eq!(too_short.attributes("input[name=name]", "value"), ["Owner"]);
    let made = visitor.post_form(&link, &[("name", "Owner"), ("password", PASSWORD)]).is(303);
    assert!(["HttpOnly", "SameSite=Lax"].iter().all(|part| made.header("set-cookie").contains(part)));
    visitor.with("cookie", made.cookie()).get("/audit").is(200);
    visitor.post_form(&link, &[("name", "second"), ("password", PASSWORD)]).is(404);
    assert_eq!(Server::start(project).link, None);
}

fn each_role_has_its_rights(project: &Project) {
    project.shell("job", "params.v = 1", "true").ok("run job");
    let server = Server::start(project);
    let expected = [
        ("viewer", [200, 403, 403, 403, 403, 403]),
        ("auditor", [200, 200, 200, 403, 403, 403]),
        ("developer", [200, 200, 403, 202, 200, 403]),
        ("operator", [200, 200, 403, 202, 200, 409]),
        ("release-manager", [200, 200, 200, 403, 403, 403]),
        ("admin", [200, 200, 200, 202, 200, 409]),
    ];
    for (role, statuses) in expected {
        let user = server.with_token(role);
        let answers = [
            user.get("/api/v1/trace/1"),
            user.get("/api/v1/runs/1/log?format=csv"),
            user.get("/api/v1/audit"),
            user.send_json("POST", "/api/v1/runs", &json!({ "name": "job" })),
            user.send_json("PUT", "/api/v1/parameters/v", &json!({ "value": "2" })),
            // Those who may run in a protected environment learn that it has no release.
            user.send_json("POST", "/api/v1/runs?env=prod", &json!({ "name": "job" })),
        ];
        assert_eq!(answers.map(|answer| answer.status), statuses, "{role}");
    }
}

#[test]
fn every_route_of_the_api_needs_a_token() {
    let project = Project::new();
    let server = Server::start(&project);
    let visitor = server.anonymous();
    visitor.get("/healthz").is(200);
    for (path, methods) in visitor.get("/api/v1/openapi.json").is(200).json()["paths"].as_object().unwrap() {
        for method in methods.as_object().unwrap().keys() {
            for client in [visitor.clone(), visitor.with("authorization", "Bearer brt_wrong")] {
                let answer = client
                    .send(
                        &method.to_uppercase(),
                        &path.replace("{id}", "1").replace("{name}", "x").replace("{version}", "1"),
                        "",
                    )
                    .is(401);
                assert_eq!(answer.json()["fault"], "unauthenticated");
            }
        }
    }
}

#[test]
fn signing_in_leads_back_to_the_page_and_signing_out_ends_the_session() {
    let project = Project::new();
    let server = Server::start(&project);
    server.add_user("viewer");
    let (visitor, fields) = (server.anonymous(), [("name", "Viewer"), ("password", PASSWORD)]);
    let detour = visitor.get("/jobs?q=a%26b").is(303);
    let signed_in = visitor.post_form(detour.header("location"), &fields).is(303);
    assert_eq!(signed_in.header("location"), "/jobs?q=a%26b");
    assert_eq!(visitor.post_form("/sign-in?next=//example.com", &fields).header("location"), "/");

    let user = visitor.with("cookie", signed_in.cookie());
    user.submit("/sign-out", &[]).is(303);
    user.get("/runs").is(303);
}

#[test]
fn an_invitation_sets_a_new_users_password() {
    let project = Project::new();
    let server = Server::start(&project);
    let link = url::Url::parse(project.ok("user create reader --role viewer")["link"].as_str().unwrap()).unwrap();
    let accepted = server.anonymous().post_form(link.path(), &[("name", "admin"), ("password", PASSWORD)]).is(303);
    assert_has(
        &server.anonymous().with("cookie", accepted.cookie()).get("/runs").texts(".account")[0],
        "reader viewer",
    );
}

#[test]
fn a_change_with_a_cookie_needs_the_csrf_token_and_this_origin() {
    let project = Project::new();
    project.markers(&["job"]);
    let server = Server::start(&project);
    let (user, start) = (server.signed_in("operator"), [("name", "job")]);
    user.post_form("/runs", &start).is(403);
    user.post_form("/runs", &[start[0], ("csrf", "guessed")]).is(403);
    user.send_json("POST", "/api/v1/runs", &json!({ "name": "job" })).is(403);
    assert_has(&user.with("origin", "https://example.com").submit("/runs", &start).is(403).body, "https://example.com");
    user.with("sec-fetch-site", "cross-site")
        .post_form("/sign-in", &[("name", "operator"), ("password", PASSWORD)])
        .is(403);
    assert_eq!(project.ok("history list"), json!([]));
    user.with("origin", &server.url).submit("/runs", &start).is(303);
}

#[test]
fn an_error_is_shown_by_the_role_of_the_moment_and_a_disabled_user_is_shut_out() {
    let project = Project::new();
    project.shell("job", "", "echo salary $((91 * 1000)) >&2; false").batch("all", "", &["job"]).fails("run all");
    let server = Server::start(&project);
    let user = server.with_token("viewer");
    let paths = ["/api/v1/runs", "/api/v1/runs/1", "/api/v1/trace/2", "/api/v1/jobs", "/runs/2", "/runs?format=csv"];
    let showing = || paths.into_iter().filter(|path| user.get(path).is(200).body.contains("91000")).count();
    assert_eq!(showing(), 0);
    project.ok("user role viewer auditor");
    assert_eq!(showing(), paths.len());
    project.ok("user disable viewer");
    user.get("/api/v1/runs").is(401);
}
