//! The pages as HTML, with no JavaScript.

use std::collections::BTreeSet;

use crate::support::assert_has;
use crate::support::process::eventually;
use crate::support::project::{Project, states};
use crate::support::server::Server;

const MARKUP: &str = "<b id=\"injected\">'&";

#[test]
fn every_link_leads_somewhere_and_users_text_stays_text() {
    let project = Project::new();
    let keys = format!("description = '''{MARKUP}'''\nparams.v = '''{MARKUP}'''\nwrites = 't'");
    project.shell("größe", &keys, "echo \"$v\" >&2; [ -e ready ]").shell("next", "reads = 't'", "true");
    project
        .batch("inner", "", &["größe"])
        .batch("all", "schedule.cron = '@daily'", &["inner", "next"])
        .fails("run all");
    project.call_with("schedule pause all --reason", "", |call| call.arg(MARKUP)).exited(0);
    project.call_with("param set v", "", |call| call.args([MARKUP, "--reason", MARKUP])).exited(0);
    project.write("marts/größe.toml", format!("title = '''{MARKUP}'''\ntables = 't'\npromised_by = '07:00'"));
    project.call_with("announcement post", "", |call| call.arg(MARKUP)).exited(0);
    project.write("ready", "").ok("run all");
    crate::team::commit_all(&project);
    let server = Server::start(&project);
    let user = server.signed_in("admin");
    let (mut seen, mut open) = (BTreeSet::new(), vec!["/runs".to_owned()]);
    while let Some(path) = open.pop() {
        let page = user.get(&path);
        assert!(page.status < 400 || path.contains("env=prod"), "{path}: {}", page.body);
        assert!(page.header("content-security-policy").starts_with("default-src 'none'"), "{path}: {page:?}");
        if page.header("content-type").starts_with("text/html") && page.header("content-disposition").is_empty() {
            assert!(page.texts("#injected").is_empty() && page.texts("h1").len() == 1, "{path}");
            assert_eq!(page.texts("a[aria-current=true]").len(), 1, "{path} does not show its environment");
            let links = page.attributes("a", "href").into_iter().filter(|link| !link.starts_with('#'));
            // The calendar has no last month, and the timetable no last week.
            let links =
                links.filter(|link| !["month=", "from="].iter().any(|key| link.contains(key) && path.contains(key)));
            open.extend(links.filter(|link| seen.insert(link.clone())));
        }
    }
    assert!(seen.len() > 40 && seen.iter().all(|link| link.starts_with('/')), "{seen:#?}");
    assert_eq!(user.get("/jobs/gr%C3%B6%C3%9Fe").texts(".lead"), [MARKUP]);
    assert_eq!(user.get("/batches/all").attributes("path.inferred", "d").len(), 1);
}

#[test]
fn a_form_that_fails_comes_back_with_its_input() {
    let project = Project::new();
    project.shell("job", "params = { n = 1, m = 2 }", "echo $n $m > seen; false");
    let server = Server::start(&project);
    let user = server.signed_in("operator");
    let wrong = user.submit("/runs", &[("name", "job"), ("date", "2024-05-29"), ("param.n", "ten")]).is(400);
    assert_has(&wrong.texts(".notice")[0], "`ten` is not a whole number");
    assert!(["ten", "2024-05-29"].iter().all(|typed| wrong.attributes("input", "value").contains(&typed.to_string())));
    assert_has(
        &user.submit("/overrides", &[("what", "param m"), ("value", "x")]).is(400).texts(".notice")[0],
        "not a whole number",
    );

    user.submit("/overrides", &[("what", "param m"), ("value", "7")]).is(303);
    user.submit("/runs", &[("name", "job"), ("param.n", "10"), ("param.m", "")]).is(303);
    project.wait_for_run(1, |run| run["state"] == "failed");
    assert_eq!(project.read("seen"), "10 7\n");
    assert_eq!(user.submit("/runs/1/restart", &[("skip", "1")]).is(400).attributes("input[checked]", "value"), ["1"]);
    user.submit("/runs/1/restart", &[("skip", "1"), ("reason", "not needed")]).is(303);
    assert_eq!(states(&project.ok("history show 1")), "job:skipped");
}

#[test]
fn an_empty_page_says_what_to_do_and_a_viewer_gets_no_buttons() {
    let project = Project::new();
    let server = Server::start(&project);
    let viewer = server.signed_in("viewer");
    for page in [
        "/runs",
        "/jobs",
        "/batches",
        "/parameters",
        "/overrides",
        "/schedules",
        "/notices",
        "/arrivals",
        "/timetable",
        "/marts",
        "/announcements",
        "/policies",
        "/policies/matrix",
        "/archives",
    ] {
        assert_eq!(viewer.get(page).is(200).texts(".empty").len(), 1, "{page}");
    }
    project.shell("job", "", "echo private; false").fails("run job");
    let run = viewer.get("/runs/1").is(200);
    assert!(run.texts(".log").is_empty() && run.texts(".primary").is_empty());
    assert_has(&viewer.get("/trace/99").is(404).texts(".notice")[0], "no run with the batch ID 99");
    project.job("broken", "oops");
    assert_has(&eventually("the warning", || viewer.get("/jobs").is(200).texts(".notice").pop()), "jobs/broken.toml:1");
}
