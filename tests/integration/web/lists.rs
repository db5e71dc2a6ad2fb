//! Every list has search, paging and a CSV export.

use crate::support::project::{Project, each};
use crate::support::server::Server;

on_both_databases!(every_list_searches_pages_and_exports, an_export_has_every_row_and_no_formula);

fn every_list_searches_pages_and_exports(project: &Project) {
    for name in ["alpha", "beta", "gamma"] {
        project.shell(name, &format!("params.{name}_size = 1"), &format!("echo {name} ran")).batch(
            &format!("{name}_all"),
            "",
            &[name],
        );
        project.call_with(&format!("secret set {name}_key"), "value", |call| call).exited(0);
    }
    project.batch("whole", "", &["alpha", "beta", "gamma"]).ok("run whole");
    project.ok("run beta");
    project.ok("run gamma");
    let server = Server::start(project);
    let user = server.signed_in("admin");
    let lists = ["/runs", "/runs/1", "/runs/1/log", "/jobs", "/batches", "/parameters", "/secrets", "/audit"];
    for (page, api) in lists.map(|page| (page, if page == "/runs/1" { "/runs/1/steps" } else { page })) {
        let items = |query: &str| user.get(&format!("/api/v1{api}?{query}")).is(200).json();
        let all = items("")["items"].as_array().unwrap().clone();
        let first = items("limit=2");
        let rest = items(&format!("cursor={}", first["next"]));
        assert_eq!([&first, &rest].map(|part| part["items"].as_array().unwrap().clone()).concat(), all, "{api}");
        let found = items("q=BETA")["items"].as_array().unwrap().clone();
        assert!(
            (1..all.len()).contains(&found.len()) && found.iter().all(|item| item.to_string().contains("beta")),
            "{api}"
        );
        assert_eq!(items("q=%25")["items"], serde_json::json!([]), "{api}");

        user.get(&user.get(&format!("{page}?limit=2")).attributes("a[rel=next]", "href")[0]).is(200);
        let searched = user.get(&format!("{page}?q=BETA")).is(200);
        assert_eq!(searched.attributes("input[type=search]", "value"), ["BETA"]);
        let export = user.get(&searched.attributes("a.export", "href")[0]).is(200);
        assert_eq!(csv::Reader::from_reader(export.body.as_bytes()).records().count(), found.len(), "{page}");
    }
    assert_eq!(each(&user.get("/api/v1/runs?name=beta&state=succeeded").json()["items"], "id"), "5 3");
}

fn an_export_has_every_row_and_no_formula(project: &Project) {
    project.shell("chatty", "", "seq 2500; echo '=HYPERLINK(\"x\",\"y\")'").ok("run chatty");
    let server = Server::start(project);
    let export = server.with_token("auditor").get("/api/v1/runs/1/log?format=csv").is(200);
    let rows: Vec<_> = csv::Reader::from_reader(export.body.as_bytes()).records().map(Result::unwrap).collect();
    assert_eq!((rows.len(), &rows[2499][5], &rows[2500][5]), (2501, "2500", "'=HYPERLINK(\"x\",\"y\")"));
}
