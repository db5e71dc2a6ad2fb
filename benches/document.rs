//! How long the document of a first release of 2,000 jobs takes, against `backroom check` on the same project.
//!
//! Each of 200 marts has a dimension, three facts, four SQL jobs and two shell jobs. All of them have really run.

mod support;

use std::process::Command;
use std::time::Instant;

use support::{Result, Scratch, percentiles};

const MARTS: usize = 200;
const ROUNDS: usize = 7;
const WORDS: &str = "description = 'A part of a mart.'\nowner = 'Warehouse team'\nrecovery = 'Restart the run.'";

fn main() -> Result<()> {
    let project = project()?;
    for arguments in
        ["init --quiet", "add .", "-c user.name=bench -c user.email=bench@localhost commit --quiet --message CHG-1"]
    {
        project.output_of(Command::new("git").args(arguments.split(' ')))?;
    }
    project.call("run all")?;
    project.call("release create 1.0.0")?;
    let document = project.call("release document 1.0.0 --env prod")?;
    if document["evidence"].as_object().map(|runs| runs.len()) != Some(MARTS * 10)
        || document["scorecard"]["perfect"] != true
    {
        return Err("the document lacks evidence, or its scorecard is not perfect".into());
    }

    let time = |arguments: &str| -> Result<f64> {
        let once = |_| {
            let began = Instant::now();
            project.call(arguments).map(|_| began.elapsed().as_secs_f64())
        };
        Ok(percentiles(&mut (0..ROUNDS).map(once).collect::<Result<Vec<_>>>()?)[0])
    };
    let baseline = time("check")?;
    println!("check  {baseline:.2} s, median");
    for format in ["html", "md", "docx", "json"] {
        let seconds = time(&format!("release document 1.0.0 --env prod --output release.{format}"))?;
        let kibibytes = project.path(&format!("release.{format}")).metadata()?.len() >> 10;
        println!("{format:<6} {seconds:.2} s, or {:.1} times that, for {kibibytes} KiB", seconds / baseline);
    }
    Ok(())
}

fn project() -> Result<Scratch> {
    let project = Scratch::project("connections.warehouse = 'sqlite:.backroom/dev.db'")?;
    project.write("backroom.toml", "name = 'bench'\nenvironments = ['dev', 'prod']\nprotected = ['prod']")?;
    project.write("environments/prod.toml", "scheduled = true\nconnections.warehouse = 'sqlite:.backroom/prod.db'\nnotify = [{ on = ['failed', 'late'], command = 'true' }]")?;
    project.write("rows.csv", "id,item,amount\n1,1,2.50\n")?;
    let source = "load.from.rows = { file = 'rows.csv', columns = ['id int', 'item int', 'amount decimal(12,2)'] }";
    for mart in 0..MARTS {
        let dimension = format!(
            "{source}\nload.query = 'select distinct item from rows'\nload.into = {{ table = 'item{mart}', mode = 'dimension', key = 'item' }}"
        );
        let mut jobs = vec![(format!("item{mart}"), dimension)];
        jobs.extend((0..3).map(|number| format!("fact{mart}_{number}")).map(|name| {
            let into = format!(
                "table = '{name}', mode = 'fact', key = 'id', lookups = [{{ dimension = 'item{mart}', on = 'item' }}]"
            );
            (
                name,
                format!(
                    "{source}\nload.checks = [{{ name = 'positive', rule = 'amount > 0' }}]\nload.into = {{ {into} }}"
                ),
            )
        }));
        jobs.extend((0..4).map(|number| {
            let (name, fact) = (format!("sum{mart}_{number}"), format!("fact{mart}_{}", number % 3));
            let script = format!("create table if not exists {name} (total numeric); delete from {name}; insert into {name} select sum(amount) from {fact}");
            (name, format!("sql.script = '{script}'"))
        }));
        let tables: Vec<String> = jobs.iter().map(|(name, _)| name.clone()).collect();
        jobs.extend((0..2).map(|number| {
            (
                format!("tell{mart}_{number}"),
                format!("shell = {{ command = 'true', idempotent = true }}\nreads = 'sum{mart}_{number}'"),
            )
        }));
        jobs.iter()
            .try_for_each(|(name, text)| project.write(&format!("jobs/{name}.toml"), &format!("{WORDS}\n{text}")))?;
        let steps = support::steps(jobs.into_iter().map(|(name, _)| name));
        project.write(
            &format!("batches/batch{mart}.toml"),
            &format!("description = 'Loads a mart.'\n{steps}\nschedule.cron = '0 2 * * *'"),
        )?;
        project.write(&format!("policies/kept{mart}.toml"), &format!("tables = {tables:?}\nkeep = 'forever'"))?;
        project.write(&format!("marts/mart{mart}.toml"), &format!("description = 'A mart.'\nowner = 'Sales'\nsupport = 'Help desk'\ntables = {tables:?}\nbatch = 'batch{mart}'\npromised_by = '07:00'"))?;
    }
    let steps = support::steps((0..MARTS).map(|mart| format!("batch{mart}")));
    project.write("batches/all.toml", &format!("description = 'Loads every mart.'\n{steps}")).map(|()| project)
}
