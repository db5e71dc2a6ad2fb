//! `backout`.

use super::{STAR, step};
use crate::support::assert_has;
use crate::support::project::{Project, each, text};

on_both_databases!(
    a_batch_is_backed_out_to_exactly_what_was_before_and_can_be_loaded_again,
    later_loads_that_depend_on_it_are_named_and_can_be_cascaded,
    every_mode_is_undone_value_for_value,
    what_has_read_the_rows_goes_stale_and_the_arrival_is_withdrawn,
    it_says_so_when_a_job_cannot_be_undone,
    what_a_reload_has_replaced_is_not_forgotten,
    an_aggregate_of_an_aggregate_is_corrected_and_a_restore_counts_once,
);

fn two_nights(project: &Project) -> (serde_json::Value, Vec<Vec<String>>, serde_json::Value) {
    let first = project
        .with_a_star("", "reject")
        .extracts("a,tools,red\nb,toys,red", "a,2024-01-01,1\nb,2024-01-01,2")
        .ok("run night --date 2024-01-01");
    let between = project.dump(&STAR);
    (
        first,
        between,
        project
            .extracts("a,tools,blue\nb,games,red\nc,toys,red", "a,2024-01-02,4\nc,2024-01-02,8")
            .ok("run night --date 2024-01-02"),
    )
}

fn a_batch_is_backed_out_to_exactly_what_was_before_and_can_be_loaded_again(project: &Project) {
    let ((_, before, second), totals) = (two_nights(project), project.totals());
    let (id, after) = (&second["id"], project.dump(&STAR));
    let unconfirmed = project.call(&format!("backout {id}")).exited(1);
    assert_has(&unconfirmed.stdout, "remove 2 rows, reopen 1 version, restore 1 row");
    assert_has(&unconfirmed.stderr, "Add --yes");
    assert_eq!(project.dump(&STAR), after);

    let done = project.ok(&format!("backout {id} --yes"));
    assert_eq!((each(&done["steps"], "table").as_str(), project.dump(&STAR)), ("totals sales dim_item", before));
    let by = &done["runs"][0]["id"];
    assert_eq!(
        project.ok(&format!("history show {id}"))["fate"],
        serde_json::json!({ "fate": "backed_out", "by": by })
    );
    assert_eq!(
        project.warehouse().value(&format!("select count(*) from backroom_ledger where backed_out_by = {by}")),
        "3"
    );
    assert_has(
        &project.call(&format!("backout {id} --yes")).exited(1).stderr,
        &format!("already been backed out by run {by}"),
    );

    project.ok("backfill night 2024-01-01 2024-01-02");
    assert_eq!(project.totals(), totals);
}

fn later_loads_that_depend_on_it_are_named_and_can_be_cascaded(project: &Project) {
    let (first, before, second) = two_nights(project);
    let refused = project.call(&format!("backout {} --yes", step(&second, "items"))).exited(1);
    assert_has(
        &refused.stderr,
        &format!("batch {} (sales for 2024-01-02) has rows in sales that point to members", step(&second, "sales")),
    );
    project.ok(&format!("backout {} --yes --cascade", step(&second, "items")));
    assert_eq!(project.dump(&STAR), before);

    // The first night's facts can go by themselves, and the aggregate is computed again.
    project.ok("run night --date 2024-01-02");
    assert_eq!(
        project.ok(&format!("backout {} --yes", step(&first, "sales")))["aggregates"],
        serde_json::json!(["totals"])
    );
    assert_eq!(project.totals(), ["2024-01-01|tools|4|1", "2024-01-01|toys|8|1"]);
    assert_eq!(each(&project.fails(&format!("backout {} --yes", first["id"]))["dependents"], "job"), "items sales");
    project.ok(&format!("backout {} --yes --cascade", first["id"]));
    assert_eq!(project.dump(&STAR), [[""; 0]; 3]);
}

fn every_mode_is_undone_value_for_value(project: &Project) {
    let columns = "['id int', 'up int', 'note', 'exact decimal(30,10)', 'rough float', 'at timestamptz', 'ok bool']";
    let first = "1,,\"it's \"\"so\"\"\",12345678901234567890.0123456789,0.30000000000000004,2024-01-01 10:00:00.000001+02:00,y\n2,1,\"\",0.1,1e300,,n\n3,1,NULL,,,,\n";
    let modes = [
        "mode = 'append'",
        "mode = 'replace'",
        "mode = 'replace', where = 'id > 0'",
        "mode = 'merge', key = 'id', deleted_when = 'up = 9'",
        "mode = 'fact', key = 'id', on_duplicate = 'update'",
        "mode = 'dimension', key = 'id', type1 = 'note', close_missing = true, max_closed_share = 1.0",
        "mode = 'hierarchy', key = 'id', parent = 'up'",
        "mode = 'bridge', key = 'id', member = 'id2', query = 'select id % 2 as id, id as id2, note from rows'",
    ];
    for (number, mode) in modes.iter().enumerate() {
        let (table, load) = (format!("t{number}"), |rows: &str, day: u32| {
            project.write("in.csv", rows).ok(&format!("run it --date 2024-01-0{day} --reload"))
        });
        project.job("it", &format!("load.from.s = {{ file = 'in.csv', header = false, columns = {columns} }}\nload.into = {{ table = '{table}', {mode} }}"));
        load(first, 1);
        for day in [1, 2] {
            let before = project.dump(&[&table]);
            let run = load("1,,other,1,2,2025-01-01 00:00:00Z,n\n2,9,,,,,\n4,2,new,,,,\n", day);
            assert_ne!(project.dump(&[&table]), before, "{mode}");
            project.ok(&format!("backout {} --yes", run["id"]));
            assert_eq!(project.dump(&[&table]), before, "{mode}, on day {day}");
        }
    }
    assert_has(text(&project.write("in.csv", first).job("it", &format!("load.from.s = {{ file = 'in.csv', header = false, columns = {columns} }}\nload.into = {{ table = 't0', mode = 'append' }}")).ok("run it")["note"]), "batch 1 has loaded");
}

fn what_has_read_the_rows_goes_stale_and_the_arrival_is_withdrawn(project: &Project) {
    project.with_a_star("", "reject").extracts("a,tools,red", "a,2024-01-01,1");
    project.job("report", "sql.idempotent = true\nsql.script = 'drop table if exists report; create table report as select count(*) * :factor as lines from sales'\nparams.factor = 1");
    project.sql("copy", "create table if not exists copy (lines bigint); insert into copy select lines from report");
    project.batch("night", "", &["items", "sales", "totals", "report, params.factor = 5", "copy"]);
    project.write(
        "marts/shop.toml",
        "title = 'Shop'\ntables = ['sales', 'report']\nbatch = 'night'\npromised_by = '07:00'",
    );
    project.ok("run night --date 2024-01-01");
    let run = project.extracts("a,tools,red", "a,2024-01-02,2").ok("run night --date 2024-01-02");
    let arrivals =
        || ["01", "02"].map(|day| project.ok(&format!("arrivals --date 2024-01-{day}"))[0]["status"] == "arrived");
    assert_eq!(arrivals(), [true, true]);

    let done = project.ok(&format!("backout {} --yes", run["id"]));
    assert_eq!(
        [each(&done["stale"], "name"), each(&done["stale"], "idempotent"), each(&done["cannot_be_undone"], "name")],
        ["report copy", "true false", "report copy"]
    );
    assert_eq!((arrivals(), project.warehouse().value("select lines from report").as_str()), ([true, false], "10"));
    project.ok(&format!("backout {} --rerun", run["id"]));
    let fate = |name| project.ok(&format!("history show {}", step(&run, name)))["fate"]["fate"].clone();
    assert_eq!(
        (project.warehouse().value("select lines from report").as_str(), fate("report"), fate("copy")),
        ("5", serde_json::Value::Null, "stale".into())
    );
    assert_eq!(arrivals(), [true, false]);
    project.ok("run night --date 2024-01-02");
    assert_eq!((arrivals(), fate("copy")), ([true, true], serde_json::Value::Null));
}

fn it_says_so_when_a_job_cannot_be_undone(project: &Project) {
    let refusal = |run: serde_json::Value| project.call(&format!("backout {} --yes", run["id"])).exited(1).stderr;
    assert_has(
        &refusal(project.sql("script", "create table made (a int)").ok("run script")),
        "cannot be undone: Backroom does not know what a sql job has changed",
    );
    let load = |keys: &str, value: &str| {
        project
            .job("it", &format!("load.from.s.file = 'in.csv'\nload.into = {{ table = 't', mode = 'replace'{keys} }}"));
        project.write("in.csv", format!("v\n{value}\n")).ok("run it")
    };
    load("", "a");
    assert_has(&refusal(load(", undo_days = 0", "b")), "kept only for its `undo_days`");

    let run = load("", "c");
    project
        .warehouse()
        .rows("update backroom_writes set undo_until = '2001-01-01 00:00:00+00:00' where undo_until is not null");
    assert_has(&refusal(run), "kept only for its `undo_days`");
    let run = load("", "d");
    assert_eq!(project.warehouse().value("select batch_id from backroom_undo"), run["id"].to_string());

    project.ok("hold create case --table t --reason lawsuit");
    assert_has(&refusal(run), "the hold `case` keeps 1 row of t");
    assert_eq!(project.warehouse().value("select v from t"), "d");
}

fn what_a_reload_has_replaced_is_not_forgotten(project: &Project) {
    let (_, before, second) = two_nights(project);
    let (replaced, reload) =
        (project.read("sales.csv"), project.extracts("", "a,2024-01-02,16").ok("run sales --date 2024-01-02 --reload"));
    let again = project.write("sales.csv", replaced).ok("run sales --date 2024-01-03");
    assert_eq!(project.fails(&format!("backout {} --yes", reload["id"]))["dependents"][0]["batch_id"], again["id"]);
    project.ok(&format!("backout {} --yes", again["id"]));

    // Only the replaced rows point to the second night's members, and they could come back.
    project.extracts("", "b,2024-01-02,16").ok("run sales --date 2024-01-02 --reload");
    assert_eq!(
        each(&project.fails(&format!("backout {} --yes", step(&second, "items")))["dependents"], "job"),
        "sales sales sales"
    );
    project.ok(&format!("backout {} --yes --cascade", step(&second, "items")));
    assert_eq!(project.dump(&STAR), before);
}

fn an_aggregate_of_an_aggregate_is_corrected_and_a_restore_counts_once(project: &Project) {
    let (first, ..) = two_nights(project);
    project
        .job(
            "whole",
            "load.into = { table = 'whole', mode = 'aggregate', of = 'totals', measures = 'sum(amount) as amount' }",
        )
        .ok("run whole");
    project.extracts("", "a,2001-01-01,100").ok("run sales --date 2024-01-03");
    project.ok("run totals");
    project.ok(&format!("backout {} --yes", step(&first, "sales")));
    assert_eq!(project.warehouse().value("select amount from whole"), "112");

    project.write(
        "policies/old.toml",
        "tables = 'sales'\ndate_column = 'sold_on'\nkeep = '20 years'\narchive.to = 'vault'",
    );
    let restore = format!(
        "archive restore --yes vault/{} --table sales --append",
        text(&project.ok("purge old --yes --date 2024-06-01")["archives"][0]["name"])
    );
    project.warehouse().rows("drop table totals");
    project.ok(&restore);
    assert_has(&project.call(&restore).exited(1).stderr, "already");
    project.ok("run totals");
    assert_eq!(project.warehouse().value("select sum(amount) from totals"), "112");
}
