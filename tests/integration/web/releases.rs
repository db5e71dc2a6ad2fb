//! Releases on their pages and in the API.

use serde_json::json;

use crate::support::assert_has;
use crate::support::process::eventually;
use crate::support::project::{Project, each};
use crate::support::server::Server;
use crate::support::shop::Shop;

#[test]
fn the_api_takes_a_release_to_prod_and_back() {
    let project = Project::new();
    let shop = Shop::sound(&project);
    shop.ship("1.0").commit("Nothing");
    let server = Server::start(&project);
    let (developer, viewer) = (server.with_token("developer"), server.with_token("viewer"));
    let manager = server.anonymous().with("authorization", &format!("Bearer {}", shop.manager));
    let until_done = |answer: crate::support::client::Answer| {
        let path = format!("/api/v1/moves/{}", answer.is(202).json()["id"]);
        eventually("the move", || (viewer.get(&path).json()["state"] == "done").then_some(()));
    };
    let (release, nothing) = (|rest: &str| format!("/api/v1/releases/1.1/{rest}"), json!({}));

    viewer.send_json("POST", "/api/v1/releases", &json!({ "version": "1.1" })).is(403);
    developer.send_json("POST", "/api/v1/releases", &json!({ "version": "1.1" })).is(200);
    until_done(developer.send_json("POST", &release("promote?env=test"), &nothing));
    developer.send_json("POST", &release("promote?env=prod"), &nothing).is(403);
    manager.send_json("POST", &release("promote?env=prod"), &nothing).is(409);

    let read = json!({ "binding": viewer.get(&release("document?env=prod")).is(200).json()["binding"] });
    developer.send_json("PUT", &release("notes"), &json!({ "comments": ["<b id='injected'>"] })).is(200);
    assert_has(&manager.send_json("POST", &release("approve?env=prod"), &read).is(409).body, "read it again");
    manager.send_json("POST", &release("approve?env=prod"), &nothing).is(200);
    until_done(manager.send_json("POST", &release("promote?env=prod"), &nothing));

    let back = json!({ "from": "1.1" });
    until_done(manager.send_json("POST", "/api/v1/rollback?env=prod", &back));
    manager.send_json("POST", "/api/v1/rollback?env=prod", &back).is(409);
    assert_eq!(each(&viewer.get("/api/v1/environments").json()["items"], "live"), "null 1.1 1.0");

    let page = server.signed_in("auditor").get("/releases/1.1?env=prod").is(200);
    assert!(page.texts("#injected").is_empty() && page.texts("#promote").is_empty());
    let user = server.signed_in("admin");
    for link in page.attributes("a", "href").iter().filter(|link| link.starts_with('/') && !link.contains("docx")) {
        assert!(user.get(link).status < 400, "{link}");
    }
}
