//! Tries everything that an installation depends on.

use std::os::unix::fs::MetadataExt;

use chrono::Utc;
use serde::Serialize;

use super::{boundaries, presence};
use crate::context::Context;
use crate::dispatch::probe::probe;
use crate::model::definition::settings;
use crate::model::error::{Error, Result};
use crate::model::listing::Tabular;
use crate::model::moment::Moment;
use crate::model::role::Right;
use crate::model::wording::count;
use crate::model::words::words;
use crate::monitor::disks;
use crate::project::contents::Project;
use crate::repository::servers::Server;
use crate::retention::places::locate;
use crate::runs::executor::Executor;
use crate::runs::ledgers::{Comparison, Ledger};
use crate::secrets::{self, SecretSource, keys};
use crate::warehouse::connection::Connection;
use crate::warehouse::dialect::Dialect;

/// In seconds. Signals and forecasts go by this machine's clock, and leases and slots by the repository's.
const DOUBTFUL_SKEW: f64 = 2.0;
const HARMFUL_SKEW: f64 = 30.0;

#[derive(Debug, Serialize)]
pub struct Finding {
    pub state: Health,
    /// Such as `connection`.
    pub check: &'static str,
    pub subject: String,
    pub detail: String,
}

words! {
    pub enum Health {
        Ok,
        Warning,
        Failed,
    }
}

type Found = Result<(Health, String)>;

struct Doctor<'a> {
    context: &'a Context,
    findings: Vec<Finding>,
}

impl Finding {
    pub fn failure(check: &'static str, subject: &str, error: Error) -> Self {
        Self { state: Health::Failed, check, subject: subject.to_owned(), detail: error.message }
    }
}

/// Without an environment, in all that have anything live.
pub fn examine(context: &Context, only: Option<&str>) -> Result<Vec<Finding>> {
    context.require(Right::Administer, None)?;
    let mut doctor = Doctor { context, findings: Vec::new() };
    doctor.installation()?;
    for environment in context
        .settings
        .hosted_environments()
        .filter(|name| only.map_or(context.has_anything_live(name), |only| only == *name))
    {
        let project = context.shown(environment)?;
        doctor.note("keys", environment, keys_of(context, environment));
        // One whose file cannot be read has been reported with the project.
        if project.environment(environment).is_ok() {
            doctor.surroundings(&project, environment)?;
        }
    }
    Ok(doctor.findings)
}

impl Doctor<'_> {
    fn note(&mut self, check: &'static str, subject: &str, found: Found) {
        let (state, detail) = found.unwrap_or_else(|error| (Health::Failed, error.message));
        self.findings.push(Finding { state, check, subject: subject.to_owned(), detail });
    }

    fn installation(&mut self) -> Result<()> {
        let (context, repository) = (self.context, &self.context.repository);
        let project = context.working().and_then(|project| project.ensure_valid().map(|()| project));
        self.note(
            "project",
            &context.settings.name,
            project.map(|project| fine(count(project.jobs.items.len() as i64, "job"))),
        );
        let writable = repository.write(|db| {
            db.ensure_no_standstill()?;
            Ok(match db.audit_head()? {
                Some(_) => fine(format!("format {}", db.migrations()?.pop().unwrap_or_default())),
                None => (Health::Warning, "it is new and empty; if it should not be, check its address".to_owned()),
            })
        });
        self.note("repository", &repository.address.location(), writable);

        let (now, newest, servers) = repository.read(|db| Ok((db.now()?, db.last_audit_time()?, db.servers()?)))?;
        self.note("clock", "this machine", Ok(skew(Moment::from(Utc::now()).seconds_after(now), "the repository's")));
        if let Some(newest) = newest.filter(|newest| newest.seconds_after(now) > DOUBTFUL_SKEW) {
            self.note(
                "clock",
                "the repository",
                Err(Error::conflict(format!("it has been set back: the audit log's last entry is from {newest}"))),
            );
        }
        let own = Server { keys: keys::current(context), ..Server::default() };
        for server in servers.iter().map(|row| &row.content.0) {
            let role = if server.owns_the_working_folder { ", which owns the working folder" } else { "" };
            let is_well = fine(format!("{}, version {}{role}", server.name, server.version));
            self.note(
                "server",
                &server.url,
                presence::disagreement(&own, server).map_or(Ok(is_well), |why| Err(Error::conflict(why))),
            );
            self.note("clock", &server.url, Ok(skew(server.seconds_ahead, "the repository's")));
        }
        if servers.is_empty() {
            self.note(
                "server",
                "none",
                Ok((Health::Warning, "no server is running, so nothing starts by itself".to_owned())),
            );
        }
        for warning in
            boundaries::warnings(context).map_or_else(|error| vec![Err(error)], |all| all.into_iter().map(Ok).collect())
        {
            self.note("boundary", "run_as", warning.map(|text| (Health::Warning, text)));
        }
        Ok(())
    }

    fn surroundings(&mut self, project: &Project, environment: &str) -> Result<()> {
        let (context, connections) = (self.context, &project.environment(environment)?.connections);
        for connection in connections.databases.keys() {
            let (ledger, subject) =
                (Ledger { context, project, environment, connection }, format!("{environment}/{connection}"));
            match ledger.compare(clock_of) {
                Ok((comparison, ahead)) => {
                    self.note("connection", &subject, judge(&ledger, &comparison));
                    ahead
                        .into_iter()
                        .for_each(|seconds| self.note("clock", &subject, Ok(skew(seconds, "this machine's"))));
                }
                Err(error) => self.note("connection", &subject, Err(error)),
            }
        }
        for name in connections.file_servers.keys() {
            let _guise = context.as_job_user(environment)?;
            let reached = locate(context, environment, &format!("{name}:.backroom-doctor")).and_then(|path| match path
                .is_in_s3()
            {
                // Only a listing tells a missing bucket from a missing file.
                true => path.folder().below(".backroom-doctor*").existing().map(drop),
                false => path.entry().map(drop),
            });
            self.note("connection", &format!("{environment}/{name}"), reached.map(|()| fine("it answers")));
        }
        let is_used = |(_, executor): &(_, &settings::Executor)| {
            executor.environments.is_empty() || executor.environments.iter().any(|name| name == environment)
        };
        for named in [None].into_iter().chain(context.settings.executors.iter().filter(is_used).map(Some)) {
            let executor = Executor::of(context, environment, named)?;
            let subject = format!("{environment}/{}", executor.name);
            self.note(
                "executor",
                &subject,
                probe(context, environment, executor).map(|host| fine(format!("a runner on {host} has answered"))),
            );
        }
        for path in &project.environment(environment)?.disks.paths {
            if !context.folder.join(path).exists() {
                let detail = "it is not there, so the disk of the folder above it is watched";
                self.note("disk", path, Ok((Health::Warning, detail.to_owned())));
            }
        }
        for disk in disks::of(context, project, environment)? {
            if !self.findings.iter().any(|known| known.check == "disk" && known.subject == disk.path && !disk.is_low) {
                self.note(
                    "disk",
                    &disk.path,
                    Ok((if disk.is_low { Health::Failed } else { Health::Ok }, disk.in_words())),
                );
            }
        }
        Ok(())
    }
}

fn fine(detail: impl ToString) -> (Health, String) {
    (Health::Ok, detail.to_string())
}

fn skew(ahead: f64, of: &str) -> (Health, String) {
    let health = match ahead.abs() {
        HARMFUL_SKEW.. => Health::Failed,
        DOUBTFUL_SKEW.. => Health::Warning,
        _ => return fine(format!("it agrees with {of}")),
    };
    (
        health,
        format!(
            "it is {:.1} s {} {of}; set the clocks by NTP",
            ahead.abs(),
            if ahead > 0.0 { "ahead of" } else { "behind" }
        ),
    )
}

/// How many seconds a database server is ahead of this machine.
fn clock_of(warehouse: &mut dyn Connection) -> Result<Option<f64>> {
    let query = "select (extract(epoch from clock_timestamp()) * 1000)::bigint";
    let theirs =
        (warehouse.dialect() == Dialect::Postgres).then(|| warehouse.number(query, &[])).transpose()?.flatten();
    Ok(theirs.map(|theirs| (theirs - Utc::now().timestamp_millis()) as f64 / 1000.0))
}

fn judge(ledger: &Ledger<'_>, Comparison { head, lacks, lost_holds, .. }: &Comparison) -> Found {
    let Ledger { context, environment, connection, .. } = ledger;
    let is_paused = context.repository.read(|db| db.standstill())?.is_some();
    let way_out = match is_paused {
        true => "see `backroom backup reconcile`".to_owned(),
        false => format!("see `backroom ledger accept {connection} --env {environment}`"),
    };
    match (lacks, head, lost_holds.first()) {
        (Some(id), ..) => Err(ledger.behind(*id)),
        (.., Some(hold)) => Err(Error::conflict(format!(
            "it lacks the hold `{}`, so it has been restored or replaced; {way_out}",
            hold.name
        ))),
        (_, Some(head), _) if *head > context.repository.read(|db| db.last_batch_id())? => Err(Error::conflict(
            format!("its ledger has batch ID {head}, which this repository has not given out; {way_out}"),
        )),
        (_, Some(head), _) if is_paused => Ok((
            Health::Warning,
            format!("its ledger, through batch ID {head}, may be ahead of the repository; {way_out}"),
        )),
        (_, Some(head), _) => Ok(fine(format!("its ledger is in step, through batch ID {head}"))),
        (_, None, _) => Ok(fine("nothing has been committed there")),
    }
}

fn keys_of(context: &Context, environment: &str) -> Found {
    let all = secrets::list(context, environment)?;
    let needed = context.shown(environment)?.secrets_needed(environment);
    for secret in all.iter().filter(|secret| secret.source == SecretSource::Stored || needed.contains(&secret.name)) {
        secrets::reveal(context, environment, &secret.name)?;
    }
    let path = keys::own_file(context, environment);
    let Ok(file) = path.metadata() else { return Ok(fine("no key has been needed yet")) };
    let found = count(keys::all(context, environment)?.recipients.len() as i64, "key");
    keys::signer(context, environment)?;
    Ok(match file.mode() & 0o007 {
        0 => fine(format!("{found}, and {}", count(all.len() as i64, "secret"))),
        _ => (Health::Warning, format!("every user may read {}; run `chmod 600` on it", path.display())),
    })
}

impl Tabular for Finding {
    const HEADINGS: &[&str] = &["state", "check", "subject", "detail"];

    fn cells(&self) -> Vec<String> {
        vec![self.state.to_string(), self.check.to_owned(), self.subject.clone(), self.detail.clone()]
    }
}
