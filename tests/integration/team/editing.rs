//! Saves through the API and the forms.

use serde_json::json;

use super::{address, commit_all, git, put, version};
use crate::support::assert_has;
use crate::support::client::{Answer, Client};
use crate::support::project::{Project, each, text};
use crate::support::server::Server;

on_both_databases!(a_save_is_checked_and_becomes_its_users_commit);

const JOB: &str =
    "# Why it exists.\n\ndescription = 'Old' # by finance\nretries = 1\n\n[shell]\n# quietly\ncommand = 'true'\n";

fn a_save_is_checked_and_becomes_its_users_commit(project: &Project) {
    project.job("old", JOB).batch("all", "", &["old"]);
    commit_all(project);
    let server = Server::start(project);
    let developer = server.with_token("developer");
    project.ok("user git-email developer dev@example.com");
    assert_has(&put(&developer, "jobs/new.toml", "shell.comand = 'true'").is(400).body, "jobs/new.toml:1: unknown key");
    assert_has(&put(&developer, "mappings/codes.csv", "from,to\na,1\na,2").is(400).body, "mapped to something else");
    let deletion = format!("{}?base={}", address("jobs/old.toml"), text(&version(&developer, "jobs/old.toml")));
    assert_has(&developer.send("DELETE", &deletion, "").is(400).body, "batches/all.toml");
    assert_eq!(git(project, "status --porcelain"), "");

    project.write("scripts/staged.sh", "true");
    git(project, "add scripts");
    let saved = put(&developer, "jobs/more/new.toml", "shell.command = 'true'").is(200).json();
    let commit = git(project, "show --name-only --format='%H %an <%ae> %s'");
    assert_eq!(
        commit,
        format!("{} developer <dev@example.com> Add jobs/more/new.toml\n\njobs/more/new.toml", text(&saved["commit"]))
    );
    assert_eq!(git(project, "status --porcelain"), "A  scripts/staged.sh");
    project.ok("run new");
    assert_has(&each(&project.ok("audit list"), "action"), "definition.create");

    put(&developer, "batches/all.toml", "steps = [{ run = 'new' }]").is(200);
    developer.send("DELETE", &deletion, "").is(200);
    let history = server.with_token("viewer").get("/api/v1/revisions/jobs/old.toml").is(200).json();
    assert_eq!(each(&history["items"], "author"), "developer colleague");
    assert_has(text(&history["items"][0]["diff"]), "-# quietly\n");
}

#[test]
fn a_save_never_overwrites_another() {
    let project = Project::new();
    project.job("job", JOB);
    commit_all(&project);
    let server = Server::start(&project);
    let (developer, admin) = (server.with_token("developer"), server.signed_in("admin"));
    let base = version(&developer, "jobs/job.toml");
    let set = |retries: i32| {
        developer.send_json("PATCH", &address("jobs/job.toml"), &json!({ "base": base, "set": { "retries": retries } }))
    };
    let statuses = std::thread::scope(|scope| {
        [2, 3, 4, 5].map(|retries| scope.spawn(move || set(retries).status)).map(|one| one.join().unwrap())
    });
    assert_eq!(statuses.iter().filter(|status| **status == 200).count(), 1, "{statuses:?}");
    assert_has(&set(9).is(409).body, "developer has changed jobs/job.toml");
    let mistyped = json!({ "base": "latest", "set": { "retries": 9 } });
    assert_has(
        &developer.send_json("PATCH", &address("jobs/job.toml"), &mistyped).is(409).body,
        "`latest` is no version",
    );
    developer.send_json("PUT", &address("jobs/job.toml"), &json!({ "text": JOB })).is(409);

    let (theirs, late) = (project.read("jobs/job.toml"), JOB.replace("'true'", "'date'"));
    let refused =
        admin.submit("/edit/jobs/job.toml", &[("base", text(&base)), ("text", &late), ("view", "text")]).is(409);
    assert_eq!(project.read("jobs/job.toml"), theirs);
    assert_eq!(refused.texts("del"), ["-retries = 1"]);
    assert_has(&refused.body, &theirs.replace("'true'", "'date'").replace('\'', "&#39;"));
    assert_eq!(refused.attributes("input[name=base]", "value"), [text(&version(&developer, "jobs/job.toml"))]);

    project.job("job", &JOB.replace("Old", "Typed on the server"));
    put(&developer, "jobs/job.toml", JOB).is(200);
    assert_has(&git(&project, "show HEAD~:jobs/job.toml"), "Typed on the server");
    assert_ne!(git(&project, "log -1 --format=%an HEAD~"), "developer");
}

#[test]
fn only_the_first_environments_definitions_can_be_reached() {
    let project = Project::new();
    project
        .environments("# Where from\n[params]\nregion = 'north' # for now\n")
        .write("ddl/warehouse/0001_a.sql", "select 1;");
    project.write("outside/kept.sh", "private").sh("mkdir scripts; ln -s ../outside scripts/link");
    commit_all(&project);
    let server = Server::start(&project);
    let (admin, before) = (server.with_token("admin"), project.read("environments/dev.toml"));
    let paths = [
        "backroom.toml",
        "environments/prod.toml",
        "ddl/warehouse/0001_a.sql",
        ".backroom/keys/dev.key",
        "jobs/%2E%2E/backroom.toml",
        "scripts/.git/config",
    ];
    for path in paths {
        admin.get(&address(path)).is(404);
        admin.get(&format!("/api/v1/revisions/{path}")).is(404);
        admin.send_json("PUT", &address(path), &json!({ "text": "" })).is(404);
    }
    admin.send_json("PUT", &address("scripts/link/new.sh"), &json!({ "text": "" })).is(409);
    admin.send_json("PUT", &format!("{}?env=prod", address("scripts/a.sh")), &json!({ "text": "" })).is(409);

    let shown = admin.get(&address("environments/dev.toml")).json();
    assert_eq!(shown["text"], "[params]\nregion = 'north' # for now\n");
    put(&admin, "environments/dev.toml", "connections.warehouse = 'sqlite:other.db'").is(400);
    put(&admin, "environments/dev.toml", &text(&shown["text"]).replace("north", "south")).is(200);
    assert_eq!(project.read("environments/dev.toml"), before.replace("north", "south"));
    put(&admin, "environments/dev.toml", "[params]\nregion = 1\n# later = 2").is(200);
    assert_has(text(&admin.get(&address("environments/dev.toml")).json()["text"]), "# later = 2");
    project.write("environments/dev.toml", project.read("environments/dev.toml") + "local = 'sqlite:private.db'\n");
    assert_has(&put(&admin, "environments/dev.toml", "").is(409).body, "uncommitted changes");
    put(&admin, "jobs/a.toml", "shell.command = 'true'").is(200);
    project.write("scripts/a+b%.sh", "true");
    assert_eq!(admin.get(&address("scripts/a%2Bb%25.sh")).is(200).json()["text"], "true");
    assert!(!admin.get("/api/v1/revisions/environments/dev.toml").is(200).body.contains("warehouse"));
}

/// As a browser sends the page's form, with these fields typed anew.
fn fill_in(client: &Client, path: &str, typed: &[(&str, &str)]) -> Answer {
    let page = client.get(&format!("/edit/{path}")).is(200);
    let [base, text] = ["base", "text"]
        .map(|name| page.attributes(&format!("input[name={name}]"), "value").concat().replace('\n', "\r\n"));
    client.submit(&format!("/edit/{path}"), &[typed, &[("view", "form"), ("base", &base), ("text", &text)]].concat())
}

#[test]
fn a_form_changes_only_its_fields_and_keeps_comments_and_line_ends() {
    let project = Project::new();
    project.job("job", &format!("\u{feff}{}", JOB.replace('\n', "\r\n")));
    commit_all(&project);
    let server = Server::start(&project);
    let developer = server.signed_in("developer");
    let wrong = fill_in(&developer, "jobs/job.toml", &[("key.retries", "many"), ("key.owner", "<b>")]).is(400);
    assert_has(&wrong.body, "name=\"key.retries\" value=\"many\"");
    assert_has(&wrong.body, "name=\"key.owner\" value=\"&#60;b&#62;\"");
    let typed = [
        ("key.description", ""),
        ("key.retries", " 3 "),
        ("key.shell.command", "true"),
        ("new.name", "zip"),
        ("new.value", "007"),
    ];
    fill_in(&developer, "jobs/job.toml", &typed).is(303);
    let expected = "\u{feff}# Why it exists.\n# by finance\nretries = 3\n\n[shell]\n# quietly\ncommand = 'true'\n\n[params]\nzip = \"007\"\n";
    assert_eq!(project.read("jobs/job.toml"), expected.replace('\n', "\r\n"));

    let made: [(&str, &[(&str, &str)]); 5] = [
        ("calendars/office.toml", &[("key.working_days", "mon, tue"), ("key.holidays", "*-12-25\r\n2025-04-18")]),
        (
            "batches/all.toml",
            &[("key.steps", "job"), ("key.schedule.cron", "0 2 * * *"), ("key.schedule.calendar", "office")],
        ),
        ("jobs/fill.toml?task=sql", &[("key.sql.script", "create table t (d date);\r\ninsert into t values (null);")]),
        ("marts/shop.toml", &[("key.tables", "t"), ("key.support", "Desk, first floor")]),
        (
            "policies/short.toml",
            &[("key.tables", "t"), ("key.keep", "7 days"), ("key.date_column", "d"), ("key.archive.to", "old")],
        ),
    ];
    for (path, typed) in made {
        fill_in(&developer, path, typed).is(303);
    }
    assert_eq!(project.read("marts/shop.toml"), "tables = [\"t\"]\nsupport = [\"Desk, first floor\"]\n");
    assert_eq!(
        project.ok("schedule preview all --after 2025-01-01T00:00:00Z --count 1")[0]["business_date"],
        "2025-01-06"
    );
    project.ok("run fill");
}

#[test]
fn a_step_moves_with_its_keys_and_comments_and_what_waited_for_it_keeps_its_order() {
    let project = Project::new();
    project.markers(&["a", "b", "c", "d"]);
    let outer = "# The night.\n\n[[steps]]\nrun = 'a'\n\n# Slow.\n[[steps]]\nrun = 'b' # twice on Mondays\nafter = 'a'\n[steps.params]\nx = 1\n\n\
                 [[steps]]\nrun = 'inner'\nafter = ['b']\n\n[params]\ny = 2\n";
    project
        .write("batches/outer.toml", outer)
        .write("batches/inner.toml", "steps = [\n  { run = 'c' }, # first\n  { run = 'd' },\n]\n");
    commit_all(&project);
    let server = Server::start(&project);
    let developer = server.with_token("developer");
    let shift = |batch: &str, step: &str, body| {
        developer.send_json("POST", &format!("/api/v1/batches/{batch}/steps/{step}/move"), &body)
    };
    assert_has(&shift("outer", "inner", json!({ "to": "inner" })).is(400).body, "inner");
    shift("outer", "gone", json!({ "to": "inner" })).is(404);
    let moved = shift("outer", "b", json!({ "to": "inner", "before": "d" })).is(200).json();
    assert_has(text(&moved["message"]), "inner no longer waits for b, but for a.\nb no longer waits for a.");
    assert_eq!(git(&project, "show --name-only --format="), "batches/inner.toml\nbatches/outer.toml");
    assert_has(
        &project.read("batches/inner.toml"),
        "  { run = 'c' }, # first\n  # Slow.\n  # twice on Mondays\n  { run = 'b', params = { x = 1 } },\n  { run = 'd' },\n",
    );
    assert!(!project.read("batches/outer.toml").contains("Mondays"));

    shift("outer", "a", json!({ "to": "outer" })).is(200);
    shift("inner", "c", json!({ "to": "outer", "before": "inner" })).is(200);
    let outer = project.read("batches/outer.toml");
    assert!(outer.starts_with("# The night.\n") && outer.ends_with("[params]\ny = 2\n"), "{outer}");
    assert_has(&outer, "[[steps]] # first\nrun = 'c'");
    assert_eq!(each(&project.ok("run outer")["children"], "name"), "c inner a");
}

#[test]
fn a_move_names_the_waits_for_tables_that_it_ends() {
    let project = Project::new();
    project.markers(&["other"]);
    project.shell("fill", "writes = 't'", "true").shell("use", "reads = 't'", "true");
    project.write("batches/daily.toml", "steps = [{ run = 'fill' }, { run = 'use' }]");
    project.write("batches/weekly.toml", "steps = [{ run = 'other' }]");
    commit_all(&project);
    let server = Server::start(&project);
    let developer = server.with_token("developer");
    let shift = |step: &str| {
        developer.send_json("POST", &format!("/api/v1/batches/daily/steps/{step}/move"), &json!({ "to": "weekly" }))
    };
    assert_has(text(&shift("fill").is(200).json()["message"]), "use no longer waits for fill, which writes t.");
    assert_has(&shift("use").is(400).body, "the only step of `daily`");
}

#[test]
fn a_draft_doubts_a_row_of_totals_and_can_be_told_of_lines_above_the_header() {
    let project = Project::new();
    commit_all(&project);
    let server = Server::start(&project);
    let sample = "# Exported\nid,amount\n1,5\n2,5\n3,5\nTotal,15\n";
    let draft = server.with_token("developer").send("POST", "/api/v1/samples/sales/s.csv?skip_lines=1", sample);
    let draft = draft.is(200).json();
    for part in ["skip_lines = 1", "`id` is text only because of 1 value such as `Total`", "a row of totals"] {
        assert_has(text(&draft["text"]), part);
    }
}

#[test]
fn a_load_is_drafted_from_a_sample_and_previewed_without_being_saved() {
    let project = Project::new();
    commit_all(&project);
    let server = Server::start(&project);
    let developer = server.with_token("developer");
    let draft = developer
        .send("POST", "/api/v1/samples/sales/my%20*%20sales.csv", "Day;Amount\r\n2024-05-29;1,50\r\n")
        .is(200)
        .json();
    let preview =
        |text: &str| developer.send_json("POST", "/api/v1/previews/jobs/sales.toml", &json!({ "text": text }));
    assert_eq!(
        preview(text(&draft["text"])).is(200).json()["preview"],
        json!({ "columns": ["day", "amount"], "rows": [["2024-05-29", "1.50"]] })
    );
    assert_has(text(&preview(&text(&draft["text"]).replace("day date", "day int")).is(200).json()["error"]), "line 2");
    preview("shell.command = 'true'").is(400);
    assert!(!project.warehouse().has_table("sales"));
    put(&developer, "jobs/sales.toml", text(&draft["text"])).is(200);
    assert_eq!(project.ok("run sales")["rows_written"], 1);
    assert_eq!(git(&project, "status --porcelain"), "");
    developer.send("POST", "/api/v1/samples/sales/again.csv", "a\n1\n").is(409);
}
