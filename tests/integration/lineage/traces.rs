//! From a row to its origin, and from a file to where its data is.

use serde_json::{Value, json};

use super::{items, short, sorted};
use crate::support::assert_has;
use crate::support::project::{Project, each, text};
use crate::support::server::Server;
use crate::support::shop::Shop;

on_both_databases!(
    a_row_leads_to_its_release_and_its_approver,
    a_row_leads_through_tables_and_transfers_to_its_file_and_back,
    only_an_auditor_reads_rows_and_only_those_of_the_table,
    a_view_holds_what_its_tables_get_later,
    a_back_out_takes_the_data_away_and_brings_the_earlier_back,
    an_empty_archive_holds_nothing_of_a_run,
);

impl Project {
    fn trace_rows(&self, table: &str, condition: &str, more: &str) -> crate::support::process::Ended {
        self.call_with(&format!("trace --table {table} {more}"), "", |call| call.args(["--where", condition]))
    }

    /// The job `load`, from in.csv into the table `t`.
    fn load_of_ids(&self, mode: &str) {
        let from = "load.from.x = { file = 'in.csv', columns = ['id int'] }";
        self.job("load", &format!("{from}\nload.into = {{ table = 't', mode = '{mode}' }}"));
    }

    fn hash_of(&self, file: &str) -> String {
        self.sh(&format!("sha256sum {file}"))[..64].to_owned()
    }
}

/// Those that are not certain end in `?`.
fn runs(evidence: &Value) -> String {
    sorted(items(&evidence["runs"]).iter().map(|run| {
        format!("{}:{}{}", run["batch_id"], text(&run["job"]), if run["is_certain"] == true { "" } else { "?" })
    }))
}

fn a_row_leads_to_its_release_and_its_approver(project: &Project) {
    let shop = Shop::sound(project);
    shop.ship("1.0.0");
    project.ok("run nightly --env prod");
    let (evidence, hash) =
        (project.trace_rows("sales", "id = 2", "--env prod --json").exited(0).json(), project.hash_of("sales.csv"));
    let run = &evidence["runs"][0];
    assert_eq!(
        evidence["batch_ids"][0].to_string(),
        shop.warehouse("prod").value("select batch_id from sales where id = 2")
    );
    assert_eq!((each(&evidence["runs"], "job"), text(&run["sources"][0]["sha256"])), ("sales items".into(), &*hash));
    assert_eq!(
        (text(&run["release"]["version"]), each(&run["release"]["approvers"], "name")),
        ("1.0.0", "release-manager".into())
    );
    for format in ["html", "csv"] {
        let report = project.trace_rows("sales", "id = 2", &format!("--env prod --format {format}")).exited(0).stdout;
        [&hash, "1.0.0", "release-manager", text(&run["job_version"])]
            .iter()
            .for_each(|part| assert_has(&report, part));
    }
    assert_eq!(project.ok(&format!("trace --sha256 {hash} --env prod"))["marts"], json!(["shop"]));
}

fn a_row_leads_through_tables_and_transfers_to_its_file_and_back(project: &Project) {
    project.job("fetch", "transfer = { from = 'far/sales.csv', to = 'in/{{ business_date }}.csv' }");
    project.job("stage", "load.from.x = { file = 'in/{{ business_date }}.csv', columns = ['id int', 'note'] }\nload.into = { table = 'staged', mode = 'replace' }");
    project.sql("keep", "create table if not exists kept (id int, note text, batch_id bigint); insert into kept select id, note, :batch_id from staged");
    let mut hashes = Vec::new();
    for (day, row) in [(1, "1,<b>=x"), (2, "2,y")] {
        hashes.push(project.write("far/sales.csv", format!("id,note\n{row}\n")).hash_of("far/sales.csv"));
        ["fetch", "stage", "keep"].iter().for_each(|job| drop(project.ok(&format!("run {job} --date 2024-05-0{day}"))));
    }
    project.sql("sum", "create table totals as select count(*) as n from kept").ok("run sum");
    project.ok("archive create --table kept --to vault");

    let first = project.trace_rows("kept", "id = 1", "--json").exited(0).json();
    assert_has(&runs(&first), "1:fetch? 2:stage? 3:keep");
    assert!(first.to_string().contains(&hashes[0]) && items(&first["runs"][0]["archives"]).len() == 1, "{first}");
    assert_eq!(runs(&project.ok("trace 6")["upstream"]), "4:fetch? 5:stage?");
    assert_has(
        &runs(&project.trace_rows("totals", "n = 2", "--json").exited(0).json()),
        "3:keep? 4:fetch? 5:stage? 6:keep? 7:sum?",
    );
    assert!(!project.trace_rows("kept", "id = 1", "--format html").exited(0).stdout.contains("<b>"));
    assert_has(&project.trace_rows("kept", "id = 9", "").exited(0).stdout, "No row fits");

    let forward = project.ok(&format!("trace --sha256 {}", hashes[0].to_uppercase()));
    let holding = items(&forward["datasets"])
        .iter()
        .map(|dataset| format!("{}:{}", short(&dataset["name"]), dataset["until"].is_null()));
    assert_eq!(
        (sorted(holding), runs(&forward)),
        ("2024-05-01.csv:true kept:true staged:false totals:true".into(), "1:fetch 2:stage 3:keep? 7:sum?".into())
    );
    assert_eq!((items(&forward["archives"]).len(), items(&forward["transfers"]).len()), (1, 1));
    assert_eq!(runs(&project.ok("trace 4 --forward")), "4:fetch 5:stage? 6:keep? 7:sum?");
    project.call("trace --sha256 abc").refused(2, "64 hexadecimal digits");
}

fn only_an_auditor_reads_rows_and_only_those_of_the_table(project: &Project) {
    let rows: String = (0..150).map(|id| format!("{id}\n")).collect();
    project.write("in.csv", format!("id\n{rows}")).load_of_ids("append");
    project.ok("run load");
    project.warehouse().rows("create table salaries (amount int)");
    let all = project.trace_rows("t", "id >= 0", "--json").exited(0).json();
    assert_eq!((items(&all["rows"]["values"]).len(), &all["rows"]["has_more"]), (100, &json!(true)));
    for condition in [
        "id in (select amount from salaries)",
        "1 = 1; delete from t",
        "1 = 1) union select amount, 1 from salaries --",
        "pg_sleep(5) is null",
    ] {
        project.trace_rows("t", condition, "").refused(2, "the condition");
    }
    for table in ["salaries", "backroom_ledger"] {
        project.trace_rows(table, "1 = 1", "").refused(1, "cannot be traced");
    }
    let server = Server::start(project);
    for (role, status) in
        [("viewer", 403), ("developer", 403), ("operator", 403), ("release-manager", 403), ("auditor", 200)]
    {
        let client = server.with_token(role);
        for path in ["/api/v1/trace?", "/trace?", "/trace?format=csv&"] {
            client.get(&format!("{path}env=dev&table=t&where=id%3D7")).is(status);
        }
    }
    assert_eq!(project.ok("audit list --actor auditor --action rows.read")[0]["detail"]["where"], "id=7");
    assert_eq!(project.warehouse().value("select count(*) from t"), "150");
}

fn a_view_holds_what_its_tables_get_later(project: &Project) {
    project.load_of_ids("append");
    project.write("in.csv", "id\n1\n").ok("run load");
    project.sql("view", "create view v as select id from t").ok("run view");
    project.write("in.csv", "id\n2\n").ok("run load --date 2024-01-01");
    assert_has(&runs(&project.trace_rows("v", "id = 2", "--json").exited(0).json()), "3:load?");
    assert_eq!(each(&project.ok(&format!("trace --sha256 {}", project.hash_of("in.csv")))["datasets"], "table"), "t v");
}

fn a_back_out_takes_the_data_away_and_brings_the_earlier_back(project: &Project) {
    project.load_of_ids("replace");
    project.write("in.csv", "id\n1\n").ok("run load --date 2024-01-01");
    project.write("in.csv", "id\n2\n").ok("run load --date 2024-02-01");
    project.ok("backout 2 --yes");
    project.sql("copy", "create table u as select id from t").ok("run copy");
    let said = |arguments: &str| project.call(arguments).exited(0).stdout;
    assert_has(&said("trace 2"), "It has been backed out by 3.");
    assert_has(&said("trace 2 --format csv"), "fate,backed_out,,,backed out by 3");
    assert_has(&said("trace 2 --forward"), "t: no longer has it");
    assert_eq!(runs(&project.ok("trace 2 --forward")), "2:load");
    assert_eq!(runs(&project.ok("trace 1 --forward")), "1:load 4:copy?");
    assert_has(&said("trace 4"), "load (1) wrote t, which copy (4) read (possibly)");
    assert_eq!(each(&project.ok("history list --name load --search 2024-02"), "id"), "2");
}

/// Defines the job `often`, which writes the table `a`. Gives the names of so many steps that run it, and their text.
fn steps_that_write_a(project: &Project, count: usize) -> (Vec<String>, String) {
    project.job("often", "writes = 'a'\nshell.command = 'true'");
    let names = Vec::from_iter((0..count).map(|step| format!("often_{step}")));
    let steps = names.iter().map(|name| format!("[[steps]]\nrun = 'often'\nname = '{name}'\n")).collect();
    (names, steps)
}

#[test]
fn a_long_history_of_one_table_leaves_room_for_the_others() {
    let project = Project::new();
    project.job("rare", "writes = 'b'\nshell.command = 'true'").ok("run rare");
    let (_, steps) = steps_that_write_a(&project, 52);
    project.write("batches/all.toml", steps).ok("run all");
    let id = &project.job("both", "reads = ['a', 'b']\nshell.command = 'true'").ok("run both")["id"];
    let upstream = &project.ok(&format!("trace {id}"))["upstream"];
    assert_eq!((items(&upstream["runs"]).len(), &upstream["is_cut_short"]), (50, &json!(true)));
    assert_has(&runs(upstream), "1:rare?");
    let evidence = project.call(&format!("trace {id} --format csv")).exited(0).stdout;
    (0..52).for_each(|step| assert_has(&evidence, &format!("often_{step},")));
}

#[test]
fn a_batchs_own_steps_do_not_hide_a_tables_older_writers() {
    let project = Project::new();
    let (names, steps) = steps_that_write_a(&project, 100);
    project.job("reader", "reads = 'a'\nshell.command = 'true'").ok("run often");
    let id = &project
        .write("batches/all.toml", format!("{steps}[[steps]]\nrun = 'reader'\nafter = {names:?}"))
        .ok("run all")["id"];
    let upstream = &project.ok(&format!("trace {id}"))["upstream"];
    assert_eq!((runs(upstream).as_str(), &upstream["is_cut_short"]), ("1:often?", &json!(false)));
}

fn an_empty_archive_holds_nothing_of_a_run(project: &Project) {
    project.sql("fill", "create table t as select 1 as id").ok("run fill");
    for condition in ["id=2", "id=1"] {
        project.ok(&format!("archive create --table t --where {condition} --to vault"));
    }
    assert_eq!(each(&project.ok("trace 1 --forward")["archives"], "rows"), "1");
}
