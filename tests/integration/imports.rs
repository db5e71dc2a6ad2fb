//! `job import`.

use serde_json::json;

use crate::support::assert_has;
use crate::support::project::{Project, each, states};

const CRONTAB: &str = r#"# m h dom mon dow command

MAILTO=ops@example.com
REGION = "it's north"
PGPASSWORD=hunter22
# Loads the day's sales.
30 2 * * 1-5  cd . && sh load_sales.sh; echo "$REGION $PGPASSWORD $(date +\%Y | wc -c)" >> seen
CRON_TZ=Asia/Tokyo
0 6 */2 * mon	cat >> seen%first%second
@reboot /usr/bin/warm_up
#0 1 * * * /usr/bin/retired
61 * * * * /usr/bin/typo
"#;

const SHEET: &str = "\u{feff}Nightly jobs;;;;;;
Job Name;Command;Start Time;Days;Depends On;Retries;Server
Load Sales;echo sales >> \"$project_dir/trail\";;;Extract Sales, Extract Stock;2;etl1
Extract Sales;echo extract >> \"$project_dir/trail\";2:00 AM;Mon-Fri;;;etl1
Extract Stock;true;02:30;Mon-Fri;;many;etl2
Weekly Report;true;06:00;Sunday;Load Sales;;
Tidy;true;when Bob says;;;;
Mystery;;03:00;;;;
Orphan;true;04:00;;Gone;;
Leaky;PGPASSWORD=hunter22 psql;04:00;;;;
";

#[test]
fn a_crontab_runs_as_it_did() {
    let project = Project::new();
    let imported = project.write("crontab", CRONTAB.replace('\n', "\r\n")).ok("job import crontab crontab");
    let files =
        ["jobs/cat.toml", "batches/cat_schedule.toml", "jobs/load_sales.toml", "batches/load_sales_schedule.toml"];
    assert_eq!(imported["written"], json!(files));
    assert_eq!(each(&imported["not_carried_over"], "line"), "3 5 10 12");
    assert!(files.iter().all(|file| !project.read(file).contains("hunter22")));
    assert_has(&project.read(files[2]), "description = \"Loads the day's sales.\"");

    project.call_with("secret set pgpassword", "hunter22", |call| call).exited(0);
    for batch in ["load_sales_schedule", "cat_schedule"] {
        project.call_with(&format!("run {batch}"), "", |call| call.env("HOME", project.path(""))).exited(0);
    }
    assert_eq!(project.read("seen"), "it's north hunter22 5\nfirst\nsecond\n");
    let coming = project.ok("schedule preview cat_schedule --after 2024-06-01T00:00:00Z --count 2");
    assert_eq!(each(&coming, "at"), "2024-06-02T21:00:00Z 2024-06-16T21:00:00Z");

    let again = project.ok("job import crontab crontab");
    assert_eq!((&again["written"], again["unchanged"].as_array().unwrap().len()), (&json!([]), 4));
}

#[test]
fn a_spreadsheet_becomes_batches_and_what_is_left_is_listed() {
    let project = Project::new();
    let said = project.markers(&["tidy"]).write("jobs.csv", SHEET).call("job import csv jobs.csv").exited(0).stdout;
    let left = [
        "line 2: the column `server` has no counterpart",
        "line 4: the time of `extract_sales`, 02:00",
        "line 5: the retries of `Extract Stock`: `many`",
        "line 6: `weekly_report` does not wait for `Load Sales`, which has another schedule",
        "line 7: `Tidy` has no schedule, because `when Bob says`",
        "line 7: the project already has another `tidy`, so this is `tidy_2`",
        "line 8: `Mystery` has no command",
        "line 9: `orphan` does not wait for `Gone`, which is not among the jobs; so its batch has no schedule",
        "line 10: the command seems to hold a password",
    ];
    left.iter().for_each(|line| assert_has(&said, line));
    assert_eq!(said.matches("  line ").count(), left.len(), "{said}");
    assert_eq!(each(&project.ok("schedule list"), "cron"), "30 2 * * mon-fri 0 6 * * sun");
    let run = project.ok("run load_sales_batch");
    assert_eq!(
        states(&run),
        "load_sales_batch:succeeded(load_sales:succeeded extract_sales:succeeded extract_stock:succeeded)"
    );
    assert_eq!(project.trail(), ["extract", "sales"]);

    let again = project.write("jobs.csv", SHEET.replace("02:30", "03:30")).call("job import csv jobs.csv").exited(0);
    assert_has(&again.stdout, "batches/load_sales_batch.toml already runs some of its jobs");
    assert_eq!(each(&project.ok("schedule list"), "cron"), "30 2 * * mon-fri 0 6 * * sun");
}

#[test]
fn headings_are_understood_as_teams_write_them_and_a_job_that_is_off_stays_off() {
    let project = Project::new();
    let sheet = b"Made on,2024-05-29\n\nJob ID,Process Name,Script,Scheduled Time (UTC),Runs on,Avg time,Enabled\n1,Caf\xe9,true,0600,Sat,5 min,Y\n2,Purge,true,0700,,,N\n";
    project.write("jobs.csv", sheet).call("job import csv jobs.csv").refused(2, "give --encoding");
    let left = each(&project.ok("job import csv jobs.csv --encoding windows-1252")["not_carried_over"], "line");
    let schedules = project.ok("schedule list");
    assert_eq!([left, each(&schedules, "name"), each(&schedules, "cron")], ["3 3 5", "café_batch", "0 6 * * sat"]);
}

#[test]
fn a_cycle_is_broken_and_the_wrong_file_writes_nothing() {
    let project = Project::new();
    project
        .write("other.csv", "id,amount\n1,2\n")
        .call("job import csv other.csv")
        .refused(2, "has no column `name`, only `id`, `amount`");
    project.call("job import crontab other.csv").exited(1);
    project.call("job import crontab missing").refused(2, "cannot read missing");
    assert!(!project.path("jobs").exists());
    project.write("cycle.csv", "name,command,after\na,true,b\nb,true,a\n");
    assert_has(
        &project.call("job import csv cycle.csv").exited(0).stdout,
        "`b` does not wait for `a`, since that would close a cycle",
    );
    project.ok("run a_batch");
}
