//! `check` finds every problem at once, each with its file and line.

use crate::support::assert_has;
use crate::support::project::{Project, each};

#[track_caller]
fn assert_finds(project: &Project, expected: &[(&str, &str)]) {
    let said = project.call("check").exited(2).stdout;
    for (place, part) in expected {
        assert!(
            said.lines().any(|line| line.starts_with(&format!("{place}: ")) && line.contains(part)),
            "no {place} {part} in:\n{said}"
        );
    }
    assert_eq!(said.lines().count(), expected.len() + 1, "{said}");
}

#[test]
fn all_problems_are_reported_at_once() {
    let project = Project::new();
    project.write("environments/dev.toml", "[params]\nregion = 'eu'\n[connections]\nwarehouse = 'sqlite:w.db'");
    project.job("typos", "descripton = 'x'\nretries = 'many'\n[shell]\ncommand = 'true'\nidempotant = true");
    project.job("regional", "[sql]\nscript = '''\nselect 1;\nselect :region;\n'''");
    project.job("elsewhere", "pool = 'big'\n[sql]\nconnection = 'warehuose'\nscript = 'select 1'");
    project.markers(&["a", "b"]).batch("circle", "", &["a, after = 'b'", "b, after = 'a'"]).batch(
        "lost",
        "",
        &["regionl", "a, after = 'z'"],
    );
    assert_finds(
        &project,
        &[
            ("jobs/typos.toml:1", "did you mean `description`?"),
            ("jobs/typos.toml:2", "expected a whole number"),
            ("jobs/typos.toml:5", "did you mean `idempotent`?"),
            ("jobs/regional.toml:4", "`region` has no value in `prod`"),
            ("jobs/elsewhere.toml:1", "`big`"),
            ("jobs/elsewhere.toml:3", "did you mean `warehouse`?"),
            ("batches/circle.toml:2", "a → b → a"),
            ("batches/lost.toml:2", "did you mean `regional`?"),
            ("batches/lost.toml:3", "`z`"),
        ],
    );
    assert_eq!(project.call("check --json").exited(2).json()["problems"].as_array().unwrap().len(), 9);
    project.call("run a").refused(2, "jobs/typos.toml:1");
    assert_eq!(each(&project.ok("history list"), "id"), "");
}

#[test]
fn cycles_through_tables_and_through_nesting_are_named() {
    let project = Project::new();
    project.shell("a", "reads = 'x'\nwrites = 'y'", "true").shell("b", "reads = 'y'\nwrites = 'x'", "true").batch(
        "both",
        "",
        &["a", "b"],
    );
    project.batch("ouroboros", "", &["ouroboros"]);
    assert_finds(
        &project,
        &[("batches/both.toml:2", "a → b → a"), ("batches/ouroboros.toml:2", "ouroboros → ouroboros")],
    );
}

#[test]
fn a_job_is_exactly_one_sound_thing() {
    let project = Project::new();
    project.job("nothing", "description = 'x'").job("two", "shell.command = 'true'\nsql.script = 'select 1'");
    project
        .job("commits", "[sql]\nscript = '''\nselect 1;\ncommit;\n'''")
        .job("no_file", "sql.file = 'scripts/gone.sql'");
    project.job("syntax", "[shell]\ncommand = 'open");
    project.job("load", "[load]\nquery = 'select * from b'\n[load.from.a]\nfile = 'a.csv'\n[load.into]\ntable = 't'\nmode = 'dimension'");
    project.job(
        "types",
        "[load.from.a]\nfile = 'a.csv'\ncolumns = [\n'a int',\n'b intt',\n]\n[load.into]\ntable = 't'\nmode = 'append'",
    );
    assert_finds(
        &project,
        &[
            ("jobs/nothing.toml:1", "exactly one"),
            ("jobs/two.toml:1", "exactly one"),
            ("jobs/commits.toml:4", "transaction"),
            ("jobs/no_file.toml:1", "scripts/gone.sql"),
            ("jobs/syntax.toml:2", ""),
            ("jobs/load.toml:2", "`b`"),
            ("jobs/load.toml:7", "`key`"),
            ("jobs/types.toml:5", "intt"),
        ],
    );
}

#[test]
fn files_saved_on_windows_are_the_same_project() {
    let project = Project::new();
    project.write(
        "jobs/sub folder/greet.toml",
        "\u{feff}[shell]\r\ncommand = '''\r\nif true; then\r\n  echo hello\r\nfi\r\n'''\r\n",
    );
    assert_has(&project.call("check").exited(0).stdout, "1 job");
    project.ok("run greet");
    assert_eq!(each(&project.ok("history log 1"), "text"), "hello");
}

#[test]
fn one_mistake_does_not_hide_another() {
    let project = Project::new();
    project.batch("all", "", &["load, on_failure = 'ignore'", "nowhere"]);
    let load = "[load]\nfrom.s = { file = 'in.csv', columns = ['id'] }\nchecks = [{ name = 'c', rule = 'idd > 0' }]";
    project.job("load", &format!("{load}\n[load.into]\ntable = 't'\nmode = 'append'\nretries = 2"));
    project.write("jobs/forgotten.tml", "");
    assert_finds(
        &project,
        &[
            ("batches/all.toml:2", "unknown value `ignore`"),
            ("batches/all.toml:3", "`nowhere`"),
            ("jobs/load.toml:3", "unknown column `idd`"),
            ("jobs/load.toml:7", "move it above the file's first [table]"),
            ("jobs/forgotten.tml:1", "warning: this file is not read"),
        ],
    );
}

#[test]
fn schedules_signals_and_routes_are_checked() {
    let project = Project::new();
    project.markers(&["a"]).write("calendars/bank.toml", "working_days = ['mon']\nholidays = ['2024-02-30']");
    project.batch("cron", "schedule.cron = '0 25 * * *'", &["a"]).batch(
        "never",
        "schedule.cron = '0 0 30 2 *'",
        &["a"],
    );
    project.batch("zone", "[schedule]\ncron = '@daily'\ntimezone = 'Europe/Berln'\ncalendar = 'banks'", &["a"]);
    project.batch(
        "signal",
        "[trigger]\nfile = '{{ inbox }}/x'\ntimeout = '1h'\n[wait]\nquery = 'delete from t'",
        &["a"],
    );
    project.job("reads", "sql.script = 'select :signal'");
    let routes = "[[notify]]\non = 'faild'\nemail = 'ops'\nlevel = 'Desk'\n[smtp]\nhost = 'mail:25'\nfrom = 'a@example.com'\n[overridable]\nparams = 'x'";
    project.write("environments/prod.toml", format!("connections.warehouse = 'sqlite:w'\n{routes}"));
    assert_finds(
        &project,
        &[
            ("calendars/bank.toml:2", "`2024-02-30` is not a date"),
            ("batches/cron.toml:4", "not a cron expression"),
            ("batches/never.toml:4", "names no day that will ever come"),
            ("batches/zone.toml:6", "`Europe/Berlin`"),
            ("batches/zone.toml:7", "did you mean `bank`?"),
            ("batches/signal.toml:5", "`inbox` has no value"),
            ("batches/signal.toml:6", "`timeout` is only for a [wait]"),
            ("batches/signal.toml:8", "one `select`"),
            ("jobs/reads.toml:1", "`signal` has no value"),
            ("environments/prod.toml:3", "did you mean `failed`?"),
            ("environments/prod.toml:4", "not an e-mail address"),
            ("environments/prod.toml:5", "no mart has `Desk`"),
            ("environments/prod.toml:7", "the port goes in `port`"),
            ("environments/prod.toml:10", "unknown param `x`"),
        ],
    );
}
