//! Rejects, their corrections, and the ledger as an audit dimension.

use crate::support::assert_has;
use crate::support::project::{Project, each, text};

on_both_databases!(
    rejects_are_corrected_resubmitted_once_and_corrected_again_on_a_reload,
    a_failed_load_is_mended_through_a_download,
    the_ledger_has_each_loads_counts_and_quality,
    each_step_of_a_date_is_an_occasion_of_its_own,
    a_resubmission_neither_overwrites_newer_rows_nor_reads_another_days_file,
);

pub const CHECKED: &str = "max_rejects = 9\nchecks = [{ name = 'positive', rule = 'amount > 0' }]";
pub const FLAWED: &str = "a,2024-01-01,1\na,yesterday,2\na,2024-01-01,-4\nb,2024-01-01,8\na,2024-01-01,1,6";

fn amounts(project: &Project) -> String {
    project.warehouse().rows("select amount from sales order by amount").join(" ")
}

fn rejects_are_corrected_resubmitted_once_and_corrected_again_on_a_reload(project: &Project) {
    project.with_a_star(CHECKED, "reject").extracts("a,tools,red", FLAWED).ok("run items --date 2024-01-01");
    let id = project.ok("run sales --date 2024-01-01")["id"].clone();
    let rejects = project.ok(&format!("rejects list {id}"));
    assert_eq!(
        (each(&rejects, "line").as_str(), text(&rejects[2]["reason"])),
        ("3 4 5 6", "dim_item has no member for sku = b")
    );
    assert_has(
        &project.call(&format!("rejects correct {id} 3 soldon=2024-01-01")).exited(2).stderr,
        "did you mean `sold_on`",
    );
    assert_has(
        &project.call(&format!("rejects correct {id} 2 amount=1")).exited(2).stderr,
        "no record on line 2 was rejected",
    );
    assert_has(
        &project.call(&format!("rejects correct {id} 3 sold_on=01/02/2024")).exited(2).stderr,
        "line 3: in `sold_on`",
    );
    for correction in ["3 sold_on=2023-12-31", "4 amount=40", "4 amount=4"] {
        project.ok(&format!("rejects correct {id} {correction}"));
    }

    // The file has moved on by now, and the missing member has come.
    project.extracts("a,tools,red\nb,toys,red", "").ok("run items --date 2024-01-02");
    let again = project.ok(&format!("rejects resubmit {id}"));
    assert_eq!((amounts(project).as_str(), text(&again["business_date"])), ("1 2 4 8", "2024-01-01"));
    assert_eq!(each(&project.ok(&format!("rejects list {}", again["id"])), "line"), "6");
    assert_has(
        text(&project.fails(&format!("rejects resubmit {id}"))["error"]),
        "has resubmitted these rejects already",
    );
    project.ok(&format!("rejects correct {} 6 amount=1.6", again["id"]));
    project.ok(&format!("rejects resubmit {}", again["id"]));
    assert_eq!(amounts(project), "1 1.6 2 4 8");

    let reload = project.extracts("", &format!("a,2024-01-01,32\n{FLAWED}")).ok("run sales --date 2024-01-01 --reload");
    assert_has(text(&reload["note"]), "applied the corrections of 3 rows");
    assert_eq!(amounts(project), "1 1.6 2 4 8 32");
    let log = project.ok("rejects corrections");
    assert_eq!(
        (each(&log, "line").as_str(), &log[1]["before"]["amount"], &log[1]["after"]["amount"]),
        ("6 4 4 3", &"-4".into(), &"4".into())
    );
    assert!(!log[2]["withdrawn_by"].is_null() && each(&project.ok("audit list"), "action").contains("rejects.correct"));
    assert_eq!(project.extracts("", "a,yesterday,2").ok("run sales --date 2024-01-02")["rows_rejected"], 1);
}

fn a_failed_load_is_mended_through_a_download(project: &Project) {
    project.with_a_star("", "unknown").extracts("a,tools,red", "a,2024-01-01,1\n=b,2024-01-01,two").ok("run items");
    let id = project.fails("run sales --date 2024-01-01")["id"].clone();
    let download = project.call(&format!("rejects list {id} --format csv")).exited(0).stdout;
    assert_has(&download, "reject_reason,sku,sold_on,amount\r\n");
    project.write("mended.csv", download.replace(",two", ",2"));
    assert_eq!(project.ok(&format!("rejects correct {id} --from mended.csv"))["changed"], 1);
    project.ok(&format!("rejects resubmit {id}"));
    assert_eq!(project.warehouse().rows("select sku, amount from sales order by amount"), ["a|1", "=b|2"]);
    project.ok(&format!("rejects uncorrect {id} 3"));
    assert_has(text(&project.fails("run sales --date 2024-01-01 --reload")["error"]), "`two`");
}

fn the_ledger_has_each_loads_counts_and_quality(project: &Project) {
    let run = project.with_a_star(CHECKED, "reject").extracts("a,tools,red", FLAWED).ok("run night");
    let audited = "select s.amount, l.rows_read, l.rows_inserted, l.rows_rejected, l.checks_run, l.checks_failed, q.check_name, q.failures
        from sales s join backroom_ledger l using (batch_id) join backroom_quality q using (batch_id)";
    assert_eq!(project.warehouse().value(audited), "1|5|1|4|1|1|positive|1");
    let stages = &run["children"][1]["assay"]["stages"];
    assert_eq!([each(stages, "rows_in"), each(stages, "rows_out")], ["5 3 2 2 0", "3 2 2 1 0"]);
}

fn each_step_of_a_date_is_an_occasion_of_its_own(project: &Project) {
    project.job(
        "it",
        "params.region = 'east'\nload.from.s.file = '{{ region }}.csv'\nload.into = { table = 't', mode = 'append' }",
    );
    project.batch("both", "", &["it, name = 'e', params.region = 'east'", "it, name = 'w', params.region = 'west'"]);
    project.write("east.csv", "v\ne\n").write("west.csv", "v\nw\n").ok("run both --date 2024-01-01");
    assert_has(
        text(&project.write("west.csv", "v\nx\n").fails("run it --date 2024-01-01 --param region=west")["error"]),
        "--reload",
    );
    project.ok("run it --date 2024-01-01 --param region=west --reload");
    assert_eq!(project.warehouse().rows("select v from t order by v"), ["e", "x"]);

    let with_rate = |rate: u32| {
        project.job("rated", &format!("params.rate = {rate}\nload = {{ query = 'select :rate as rate from s', from.s.file = 'east.csv', into = {{ table = 'u', mode = 'append' }} }}"))
    };
    with_rate(1).ok("run rated");
    assert_has(text(&with_rate(2).fails("run rated")["error"]), "a parameter of its query has changed");
    project.ok("run rated --reload");
    project.ok("run rated --param rate=3");
    assert_eq!(project.warehouse().rows("select rate from u order by 1"), ["2", "3"]);
}

fn a_resubmission_neither_overwrites_newer_rows_nor_reads_another_days_file(project: &Project) {
    let cases = [
        ("merge", "select * from s", "would overwrite newer ones"),
        ("fact", "select distinct * from s", "no longer those that had the rejects"),
    ];
    for (mode, query, refusal) in cases {
        let source = "from.s = { file = 'in.csv', columns = ['id int', 'n int'] }";
        project.job(mode, &format!("[load]\nmax_rejects = 1\nquery = '{query}'\n{source}\ninto = {{ table = '{mode}d', mode = '{mode}', key = 'id' }}"));
        let id = project.write("in.csv", "id,n\n1,1\n2,x\n").ok(&format!("run {mode} --date 2024-01-01"))["id"].clone();
        project.write("in.csv", "n,id\n22,2\n").ok(&format!("run {mode} --date 2024-01-02"));
        project.ok(&format!("rejects correct {id} 3 n=2"));
        assert_has(text(&project.fails(&format!("rejects resubmit {id}"))["error"]), refusal);
        assert_eq!(project.warehouse().rows(&format!("select n from {mode}d order by 1")), ["1", "22"]);
        let repeated = project.write("in.csv", "other,n,id\n,x,2\n").ok(&format!("run {mode} --date 2024-01-03"));
        assert_has(text(&repeated["note"]), "applied the corrections of 1 row");
    }
}
