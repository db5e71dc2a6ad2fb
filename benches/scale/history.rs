//! 5,000 jobs in 500 scheduled batches, with 100 marts. One day is really run, and its rows are copied to the days before.

use std::process::Command;
use std::time::Duration;

use chrono::{Timelike, Utc};
use rusqlite::Connection;

use crate::support::{Result, Scratch, steps};

const BATCHES: i64 = 500;
const STEPS: i64 = 10;
const RUNS_A_DAY: i64 = BATCHES * (STEPS + 1);
/// More than any of the tables gets in a day.
const IDS_A_DAY: i64 = 100_000;
const WAREHOUSE: &str = "connections.warehouse = 'sqlite:dev.db'";

pub fn one_real_day() -> Result<Scratch> {
    let project = Scratch::project(&format!(
        "scheduled = true\npools.default = 4\nnotify = [{{ on = 'failed', command = 'true' }}]\n{WAREHOUSE}"
    ))?;
    project.write(
        "backroom.toml",
        "name = 'bench'\nenvironments = ['dev', 'test']\nlimits.requests_per_minute = 100000000\n",
    )?;
    project.write("environments/test.toml", &WAREHOUSE.replace("dev", "test"))?;
    let hour = (Utc::now().hour() + 22) % 24;
    for batch in 0..BATCHES {
        for step in 0..STEPS {
            let reads = if step == 0 { String::new() } else { format!("reads = 'table_{batch}_{}'\n", step / 2) };
            let command = if batch % 100 == 99 && step == STEPS - 1 { "false" } else { "echo done" };
            project.write(
                &format!("jobs/job_{batch}_{step}.toml"),
                &format!("{reads}writes = 'table_{batch}_{step}'\nshell.command = '{command}'"),
            )?;
        }
        let own = steps((0..STEPS).map(|step| format!("job_{batch}_{step}")));
        project.write(
            &format!("batches/batch_{batch}.toml"),
            &format!("{own}\nschedule.cron = '{} {hour} * * *'", batch % 60),
        )?;
        if batch % 5 == 0 {
            let mart = format!(
                "tables = ['table_{batch}_8', 'table_{batch}_9']\nbatch = 'batch_{batch}'\npromised_by = '23:59'"
            );
            project.write(&format!("marts/mart_{}.toml", batch / 5), &mart)?;
        }
    }
    write_a_load(&project)?;
    project.write(".gitignore", ".backroom\nlog\n*.db*\ntoken\nin\nvault\n")?;
    let commit = "git init -q; git add --all; git -c user.name=bench -c user.email=bench@example.com commit -qm Start";
    project.output_of(Command::new("sh").args(["-ec", commit]))?;
    project.call("user create admin --role admin")?;
    let token = project.call("token create admin")?["token"].as_str().ok_or("no token")?.to_owned();

    let (server, agent) = (project.serve()?, ureq::Agent::config_builder().proxy(None).build().new_agent());
    let repository = Connection::open(project.path(".backroom/repository.db"))?;
    let open = || {
        repository.query_row("select count(*) from leases where held_until is not null", [], |row| row.get::<_, i64>(0))
    };
    for batch in 0..BATCHES {
        let start =
            agent.post(format!("{}/api/v1/runs", server.url)).header("authorization", format!("Bearer {token}"));
        start.send(format!(r#"{{"name": "batch_{batch}"}}"#))?;
        while open()? > if batch == BATCHES - 1 { 0 } else { 4 } {
            std::thread::sleep(Duration::from_millis(20));
        }
    }
    std::thread::sleep(Duration::from_secs(10));
    drop((server, repository));
    project.call("release create 1.0.0")?;
    Ok(project)
}

fn write_a_load(project: &Scratch) -> Result<()> {
    project.write("sales.csv", "id,sold_on\n1,2001-01-01\n2,2100-01-01\nthree,2100-01-01\n")?;
    project.write("jobs/fetch.toml", "transfer = { from = 'sales.csv', to = 'in/sales.csv' }")?;
    let from = "from.sales = { file = 'in/sales.csv', columns = ['id int', 'sold_on date'] }";
    project.write(
        "jobs/sales.toml",
        &format!("[load]\nmax_rejects = 1\n{from}\ninto = {{ table = 'sales', mode = 'append' }}"),
    )?;
    let policy = "tables = ['sales']\ndate_column = 'sold_on'\nkeep = '1 year'\nreason = 'Old.'\narchive.to = 'vault'";
    project.write("policies/sales.toml", policy)
}

/// For the pages of a transfer, rejects, a receipt and an archive. Gives the batch IDs of the load and of the purge.
pub fn load_and_purge(project: &Scratch) -> Result<(i64, i64)> {
    project.output_of(Command::new("sh").args(["-c", "rm -rf dev.db* in vault"]))?;
    project.call("run fetch")?;
    project.call("run sales")?;
    let purge = project.call("purge sales --yes")?;
    // The purge has taken the first load's rejects along.
    project.write("in/sales.csv", "id,sold_on\n4,2100-01-01\nfive,2100-01-01\n")?;
    let load = project.call("run sales --date 2020-01-01")?;
    Ok(load["id"].as_i64().zip(purge["batch_id"].as_i64()).ok_or("no batch ID")?)
}

/// Makes the repository from `day.db`. Gives the batch ID of an outermost run of the last day.
pub fn repeat(project: &Scratch, runs: i64) -> Result<i64> {
    for ending in ["-wal", "-shm"] {
        let _ = std::fs::remove_file(project.path(&format!(".backroom/repository.db{ending}")));
    }
    std::fs::copy(project.path("day.db"), project.path(".backroom/repository.db"))?;
    let (repository, days) =
        (Connection::open(project.path(".backroom/repository.db"))?, (runs + RUNS_A_DAY - 1) / RUNS_A_DAY);
    repository.execute("attach ?1 as day", [project.path("day.db").to_string_lossy()])?;
    repository.execute_batch(
        "pragma foreign_keys = off; pragma synchronous = off; pragma cache_size = -2000000; begin; delete from servers",
    )?;
    for table in [
        "runs",
        "leases",
        "attempts",
        "logs",
        "table_uses",
        "loads",
        "events",
        "audit",
        "notices",
        "deliveries",
        "promises",
        "lineage_runs",
        "lineage_uses",
    ] {
        let mut names = repository.prepare("select name from pragma_table_info(?1, 'main')")?;
        let names: Vec<String> = names.query_map([table], |row| row.get(0))?.collect::<rusqlite::Result<_>>()?;
        repository.execute_batch(&format!("delete from main.{table}"))?;
        for day in 0..days {
            let earlier = format!("'-{} days'", days - 1 - day);
            let shifted = |name: &String| match name.as_str() {
                "id" if !matches!(table, "runs" | "lineage_runs") => format!("id + {}", day * IDS_A_DAY),
                "notice_id" => format!("notice_id + {}", day * IDS_A_DAY),
                "id" | "run_id" | "root_id" | "parent_id" => format!("{name} + {}", day * RUNS_A_DAY),
                "business_date" => format!("date({name}, {earlier})"),
                _ if name == "at" || name.ends_with("_at") => {
                    format!("datetime({name}, {earlier}) || substr({name}, 20)")
                }
                _ => name.clone(),
            };
            repository.execute_batch(&format!(
                "insert into main.{table} select {} from day.{table}",
                names.iter().map(shifted).collect::<Vec<_>>().join(", ")
            ))?;
        }
    }
    repository.execute_batch(
        "insert into slots (environment, name, at, last_at, count, business_date, run_id)
         select environment, name, queued_at, queued_at, 1, business_date, id from runs where parent_id is null;
         update cursors set event_id = (select max(id) from events); commit",
    )?;
    Ok((days - 1) * RUNS_A_DAY + 1)
}
