//! DDL in the working folder: writes what the loads need, and applies it in the first environment.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;

use super::migrations;
use crate::context::Context;
use crate::dispatch::ddl::Site;
use crate::dispatch::dispatcher;
use crate::model::column::column_name;
use crate::model::ddl::{Description, Inspection, Mend, Migration};
use crate::model::error::{Error, Result};
use crate::model::listing::Tabular;
use crate::model::role::Right;
use crate::model::wording::distinct;
use crate::project::contents::Project;
use crate::project::ddl::{down_of, parts, path};
use crate::runs::history::{self, Run};
use crate::runs::start::start_proposed;

#[derive(Debug, Default, Serialize)]
pub struct Written {
    pub files: Vec<String>,
    pub statements: Vec<String>,
    /// The loads for which no DDL could be found, and why.
    pub left_out: Vec<String>,
    /// Why what was written does not run as it is.
    pub failures: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct ScriptStatus {
    pub connection: String,
    pub name: String,
    /// `applied`, `pending`, `edited`, or `unknown` for one that only the warehouse has.
    pub state: &'static str,
    pub has_down_script: bool,
}

/// What taking back a connection's last script would do.
#[derive(Debug, Serialize)]
pub struct Undoing {
    pub connection: String,
    pub name: String,
    pub drops: Vec<String>,
    #[serde(skip)]
    migration: Migration,
}

struct Survey {
    project: Arc<Project>,
    migrations: BTreeMap<String, Migration>,
    found: BTreeMap<String, Inspection>,
    unknown: Vec<String>,
}

fn survey(context: &Context, project: Arc<Project>, environment: &str) -> Result<Survey> {
    context.require(Right::Run, Some(environment))?;
    let descriptions = migrations::describe(context, &project)?;
    let migrations = migrations::of(context, &project, environment, &descriptions)?;
    let unknown = descriptions
        .iter()
        .filter_map(
            |(job, found)| if let Description::Unknown(why) = found { Some(format!("{job}: {why}")) } else { None },
        )
        .collect();
    Ok(Survey {
        found: migrations::rehearse_all(context, &project, environment, &migrations),
        project,
        migrations,
        unknown,
    })
}

/// Compares the working folder with the environment's warehouses, as they would be after the pending DDL.
pub fn create(context: &Context, environment: &str, name: Option<&str>) -> Result<Written> {
    let Survey { project, found, unknown, .. } = survey(context, context.valid()?, environment)?;
    let mut written = Written { left_out: unknown, ..Written::default() };
    if let Some((connection, failure)) =
        found.iter().find_map(|(connection, found)| Some((connection, found.failure.as_ref()?)))
    {
        return Err(Error::conflict(failure).within(connection));
    }
    for (connection, found) in &found {
        let (mends, stuck): (Vec<&Mend>, Vec<&Mend>) = found.mends.iter().partition(|mend| !mend.up.is_empty());
        written
            .left_out
            .extend(stuck.iter().map(|mend| format!("{}: {}", mend.job, mend.misfit.as_deref().unwrap_or_default())));
        let Some(first) = mends.first() else { continue };
        let numbers = project
            .snapshot
            .files
            .keys()
            .filter_map(|path| parts(path))
            .filter(|(other, ..)| other == connection)
            .map(|(.., number)| number);
        let subject = if mends.len() > 1 { "tables" } else { first.table.bare() };
        let usual =
            format!("{}_{subject}", if mends.iter().all(|mend| mend.misfit.is_none()) { "create" } else { "alter" });
        let stem = format!(
            "{:04}_{:.60}",
            numbers.max().unwrap_or(0) + 1,
            name.map(column_name).filter(|name| !name.is_empty()).unwrap_or(column_name(&usual))
        );
        let (up, down): (Vec<_>, Vec<_>) = (
            mends.iter().flat_map(|mend| &mend.up).collect(),
            mends.iter().rev().flat_map(|mend| &mend.down).collect(),
        );
        for (file, statements) in [(path(connection, &stem), &up), (down_of(&path(connection, &stem)), &down)] {
            write(context, &file, statements)?;
            written.files.push(file);
        }
        written.statements.extend(up.into_iter().cloned());
    }
    if !written.files.is_empty() {
        written.failures = survey(context, context.valid()?, environment)?
            .found
            .into_values()
            .filter_map(|found| found.failure)
            .collect();
    }
    Ok(written)
}

fn write(context: &Context, file: &str, statements: &[&String]) -> Result<()> {
    let path = context.folder.join(file);
    let text = distinct(statements.iter().map(|statement| format!("{statement};\n"))).concat();
    std::fs::create_dir_all(path.parent().unwrap_or(&context.folder))
        .and_then(|()| std::fs::write(&path, text))
        .map_err(Error::file("write", &path))
}

pub fn status(context: &Context, environment: &str) -> Result<Vec<ScriptStatus>> {
    let (project, mut all) = (context.live_or_valid(environment)?, Vec::new());
    for (connection, migration) in migrations::of(context, &project, environment, &BTreeMap::new())? {
        let mut applied = Site { context, project: &project, environment, connection: &connection }
            .rehearse(Migration::default())?
            .applied;
        for script in migration.apply {
            let state = applied
                .remove(&script.name)
                .map_or("pending", |hash| if hash == script.sha256 { "applied" } else { "edited" });
            all.push(ScriptStatus {
                connection: connection.clone(),
                name: script.name,
                state,
                has_down_script: script.down.is_some(),
            });
        }
        all.extend(applied.into_keys().map(|name| ScriptStatus {
            connection: connection.clone(),
            name,
            state: "unknown",
            has_down_script: false,
        }));
    }
    Ok(all)
}

/// One run for each connection that has something pending, up to the first that fails.
pub fn apply(context: &Context, environment: &str) -> Result<Vec<Run>> {
    let (Survey { project, migrations, found, .. }, mut runs) =
        (survey(context, in_the_first(context, environment)?, environment)?, Vec::new());
    for (connection, migration) in migrations.iter().filter(|(_, migration)| !migration.apply.is_empty()) {
        match &found[connection] {
            Inspection { pending, failure: Some(failure), .. } if pending.is_empty() => {
                return Err(Error::conflict(failure).within(connection));
            }
            Inspection { pending, .. } if pending.is_empty() => {}
            found => runs.push(run(
                Site { context, project: &project, environment, connection },
                migrations::to_apply(migration, found),
            )?),
        }
        if runs.last().is_some_and(|run| !run.state.is_done()) {
            break;
        }
    }
    Ok(runs)
}

pub fn plan_undo(context: &Context, environment: &str, connection: &str) -> Result<Undoing> {
    let project = in_the_first(context, environment)?;
    context.require(Right::Run, Some(environment))?;
    project.connection(environment, connection)?;
    let (site, whole) = (
        Site { context, project: &project, environment, connection },
        migrations::of(context, &project, environment, &BTreeMap::new())?.remove(connection).unwrap_or_default(),
    );
    let applied = site.rehearse(Migration::default())?.applied;
    let last = whole.apply.iter().rfind(|script| applied.contains_key(&script.name)).cloned();
    let last = last.ok_or_else(|| Error::conflict(format!("`{connection}` has had none of the project's DDL")))?;
    let (name, migration) = (last.name.clone(), Migration { apply: Vec::new(), undo: vec![last], ..whole });
    let found = site.rehearse(migration.clone())?;
    found.failure.map_or(Ok(()), |failure| Err(Error::conflict(failure)))?;
    Ok(Undoing {
        connection: connection.to_owned(),
        name,
        drops: found.losses.iter().map(|loss| loss.in_words()).collect(),
        migration,
    })
}

pub fn undo(context: &Context, environment: &str, Undoing { connection, migration, .. }: Undoing) -> Result<Run> {
    run(
        Site { context, project: &in_the_first(context, environment)?, environment, connection: &connection },
        migration,
    )
}

fn in_the_first(context: &Context, environment: &str) -> Result<Arc<Project>> {
    match environment == context.settings.first_environment() {
        true => context.valid(),
        false => Err(Error::conflict(format!("DDL reaches `{environment}` only with a release"))),
    }
}

fn run(site: Site<'_>, migration: Migration) -> Result<Run> {
    let lease = start_proposed(site.context, &site.proposal(migration)?, Some(&dispatcher::name()))?;
    dispatcher::drive(site.context, &lease).and_then(|_| history::show(site.context, lease.run))
}

impl Tabular for ScriptStatus {
    const HEADINGS: &[&str] = &["connection", "name", "state", "down_script"];

    fn cells(&self) -> Vec<String> {
        vec![
            self.connection.clone(),
            self.name.clone(),
            self.state.to_owned(),
            if self.has_down_script { "yes" } else { "no" }.to_owned(),
        ]
    }
}
