//! Each page, wide and light, and narrow and dark; of the demo, and of a project in which nothing has run.

use crate::support::browser::Browser;
use crate::support::project::{Project, items, text};
use crate::support::server::Server;

/// They are no page, or need a link, a provider or a remote.
const LEFT_OUT: [&str; 11] = [
    "/api/",
    "{link}",
    "/static",
    "/sign-in/",
    "/healthz",
    "/metrics",
    ".ics",
    "/tail",
    "/git",
    "/document",
    "/rejects",
];
const WITH_A_QUERY: [&str; 5] = [
    "/runs/new?name=nightly",
    "/arrivals?wall=1",
    "/rollback?env=test",
    "/releases/1.0.0",
    "/trace?table=fact_sales&where=quantity%3E0",
];

fn patterns(project: &Project) -> Vec<String> {
    let routes = project.ok("schema routes");
    let pages = items(&routes).iter().filter_map(|route| text(route).strip_prefix("GET "));
    pages.filter(|path| *path != "/" && !LEFT_OUT.iter().any(|part| path.contains(part))).map(str::to_owned).collect()
}

fn look_at(browser: &Browser, server: &Server<'_>, pages: impl IntoIterator<Item = String>, album: &str) {
    let mut faults = Vec::new();
    for page in pages {
        browser.visit(&format!("{}{page}", server.url));
        for (width, scheme) in [(1280, "light"), (360, "dark")] {
            browser.resize(width);
            browser.prefer(scheme);
            browser.photograph(&format!("{album} {scheme}{page}"));
            let is_too_wide =
                browser.evaluate("return document.documentElement.scrollWidth").as_u64() > Some(width.into());
            let found = browser.barriers().into_iter().chain(is_too_wide.then(|| "it is too wide".to_owned()));
            faults.extend(found.map(|fault| format!("{page}, {scheme}: {fault}")));
        }
        faults.extend(items(&browser.complaints()).iter().map(|complaint| format!("{page}: {}", complaint["message"])));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
#[cfg_attr(
    not(all(has_browser, has_node_peers)),
    ignore = "needs BACKROOM_TEST_WEBDRIVER and BACKROOM_TEST_NODE_PACKAGES"
)]
fn the_demos_pages_fit_a_phone_and_have_no_barrier_and_no_error() {
    let project = Project::empty();
    let (server, browser) = (Server::of(&project, "demo ."), Browser::open());
    browser.visit(server.link.as_ref().unwrap());
    browser.wait_for(".board", "Arrived");
    project.ok("archive create --table dim_store --to data/vault --env prod");
    let [night, failed, sales] = ["--name nightly", "--name returns", "--name fact_sales"]
        .map(|which| project.ok(&format!("history list --env prod {which}"))[0].take());
    let fill = |pattern: &String| {
        let about = |words: &[&str]| words.iter().any(|word| pattern.contains(word));
        let name = match () {
            () if about(&["/batches", "/schedules"]) => "nightly",
            () if about(&["/marts"]) => "sales",
            () if about(&["/users"]) => "demo",
            () => "fact_sales",
        };
        let id = match () {
            () if about(&["/restart"]) => failed["root"].to_string(),
            () if about(&["/runs", "/trace"]) => night["id"].to_string(),
            () => "1".to_owned(),
        };
        let values = [
            ("{name}", name),
            ("{id}", &id),
            ("{version}", "1.1.0"),
            ("{snapshot}", text(&night["snapshot"])),
            ("{path:.+}", "jobs/fact_sales.toml"),
        ];
        values.into_iter().fold(pattern.clone(), |path, (hole, value)| path.replace(hole, value))
    };
    let of_a_failure = [format!("/runs/{}", failed["id"]), format!("/runs/{}/rejects", sales["id"])];
    let pages = patterns(&project);
    look_at(
        &browser,
        &server,
        pages.iter().map(fill).chain(of_a_failure).chain(WITH_A_QUERY.map(str::to_owned)),
        "demo",
    );
}

#[test]
#[cfg_attr(
    not(all(has_browser, has_node_peers)),
    ignore = "needs BACKROOM_TEST_WEBDRIVER and BACKROOM_TEST_NODE_PACKAGES"
)]
fn so_do_those_of_a_project_with_nothing_in_it() {
    let project = Project::new();
    crate::team::commit_all(&project);
    let server = Server::start(&project);
    let browser = Browser::signed_in(&server, "admin", &server.url);
    let lists = patterns(&project)
        .into_iter()
        .filter(|path| !path.contains('{') && !path.starts_with("/usage/") && path != "/rollback");
    look_at(&browser, &server, lists, "empty");
}
