//! Puts together what a runner needs to rehearse or apply a project's DDL, and finds the columns of its loads.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use super::parameters::any_run;
use crate::context::Context;
use crate::dispatch::ddl::Site;
use crate::files::file_path::local_files;
use crate::model::connection::is_postgres;
use crate::model::ddl::{Description, Fitting, Inspection, Migration};
use crate::model::definition::load::Load;
use crate::model::definition::target::Mode;
use crate::model::error::Result;
use crate::model::file_address::{FileAddress, Host};
use crate::model::param::{Params, Values};
use crate::model::table::TableName;
use crate::model::template::is_template;
use crate::project::contents::Project;
use crate::project::ddl;
use crate::project::placements::{Occasion, Placement};
use crate::sql::script::split;
use crate::sql::tables::touched;

/// By job.
pub type Descriptions = BTreeMap<String, Description>;

/// In the first environment, where the files are.
pub fn describe(context: &Context, project: &Arc<Project>) -> Result<Descriptions> {
    let (environment, mut seen, mut loads) = (context.settings.first_environment(), HashSet::new(), Vec::new());
    let mut descriptions = Descriptions::new();
    for placement in project.placements()? {
        if let Some(load) = project
            .job(placement.job())?
            .0
            .load
            .as_ref()
            .filter(|load| !load.tables().is_empty() && seen.insert(placement.job().to_owned()))
        {
            match as_it_last_ran(context, project, &placement, load) {
                Ok(filled) => loads.push((placement.job().to_owned(), filled)),
                Err(error) => _ = descriptions.insert(placement.job().to_owned(), Description::Unknown(error.message)),
            }
        }
    }
    let (jobs, loads): (Vec<String>, Vec<_>) = loads.into_iter().unzip();
    if let Some(connection) = jobs.first().and_then(|job| project.jobs.items[job].connection()) {
        descriptions.extend(jobs.into_iter().zip(Site { context, project, environment, connection }.describe(loads)?));
    }
    Ok(descriptions)
}

/// With today's files, or where a header is needed and there is none today, with those of its last run.
fn as_it_last_ran(context: &Context, project: &Project, placement: &Placement, load: &Load) -> Result<(Load, Params)> {
    let environment = context.settings.first_environment();
    let (stand_ins, sources) =
        context.repository.read(|db| match db.done_runs(environment, placement.job(), None, 1)?.pop() {
            Some(last) => Ok((
                db.run(last.id)?.params.0.into_iter().map(|(name, param)| (name, param.value)).collect(),
                db.lineage(last.id)?.sources,
            )),
            None => Ok((Values::new(), Vec::new())),
        })?;
    let occasion = Occasion { environment, date: context.today(), project_dir: &context.folder, stand_ins: &stand_ins };
    placement.with_scope(project, occasion, |scope| {
        let mut load = project.filled_load(load, |text| Ok(scope.render(text)?.param.value))?;
        for (name, source) in load.from.iter_mut().filter(|(_, source)| {
            source.columns.is_empty()
                && source.is_a_file()
                && FileAddress::parse(&source.file).host == Host::Local
                && local_files(&source.file, &context.folder).is_empty()
        }) {
            source.file =
                sources.iter().find(|read| read.source == *name).map_or(source.file.clone(), |read| read.name.clone());
        }
        Ok((load, placement.params(project, scope)))
    })
}

/// For each connection that has DDL, or that a job writes to.
pub fn of(
    context: &Context,
    project: &Project,
    environment: &str,
    descriptions: &Descriptions,
) -> Result<BTreeMap<String, Migration>> {
    let mut all: BTreeMap<String, Migration> = ddl::scripts(&project.snapshot)
        .into_iter()
        .map(|(name, apply)| (name, Migration { apply, ..Migration::default() }))
        .collect();
    let (occasion, mut seen) = (Occasion { date: context.today(), ..any_run(environment) }, HashSet::new());
    for placement in project.placements()? {
        let (job, facts) = project.job(placement.job())?;
        let Some(migration) = job.connection().map(|name| all.entry(name.to_owned()).or_default()) else { continue };
        migration.tables.extend(facts.tables.writes.iter().filter(|table| !is_template(table.as_str())).cloned());
        if let Some((load, Description::Columns(columns))) = job.load.as_ref().zip(descriptions.get(placement.job())) {
            let filled = placement.with_scope(project, occasion, |scope| {
                project
                    .filled_load(load, |text| Ok(scope.render(text).map_or(text.to_owned(), |resolved| resolved.shown)))
            })?;
            let is_untyped = load.from.values().any(|source| source.columns.is_empty());
            for (into, columns) in filled
                .tables()
                .iter()
                .zip(columns)
                .filter(|(into, _)| seen.insert((placement.job().to_owned(), into.table())))
            {
                migration.loads.push(Fitting {
                    job: placement.job().to_owned(),
                    into: into.clone(),
                    columns: columns.clone(),
                    is_untyped,
                });
            }
        }
    }
    for (name, migration) in &mut all {
        // Across batches too, a dimension comes before what looks it up.
        migration.loads.sort_by_key(|load| {
            (
                load.into.mode == Mode::Aggregate,
                !load.into.mode.has_surrogate(),
                load.into.mode == Mode::Bridge,
                !load.into.lookups.is_empty(),
            )
        });
        let statements: Vec<_> = migration
            .apply
            .iter()
            .flat_map(|script| [Some(&script.up), script.down.as_ref()])
            .flatten()
            .flat_map(|text| split(text).unwrap_or_default())
            .collect();
        let of_ddl = touched(statements.iter().map(|statement| statement.text.as_str())).writes;
        let ruled = project.policies.items.values().flat_map(|policy| policy.tables.clone());
        migration.tables = migration
            .tables
            .drain(..)
            .chain(of_ddl)
            .chain(ruled)
            .collect::<BTreeSet<TableName>>()
            .into_iter()
            .collect();
        migration.only_sqlite = project
            .environments
            .items
            .values()
            .filter_map(|own| own.connections.databases.get(name))
            .all(|text| !is_postgres(text) && !text.starts_with("{{"));
    }
    Ok(all)
}

/// A warehouse that cannot be reached is an inspection that has failed.
pub fn rehearse_all(
    context: &Context,
    project: &Arc<Project>,
    environment: &str,
    migrations: &BTreeMap<String, Migration>,
) -> BTreeMap<String, Inspection> {
    let rehearsed = |(connection, migration): (&String, &Migration)| {
        let found = Site { context, project, environment, connection }.rehearse(migration.clone());
        (
            connection.clone(),
            found.unwrap_or_else(|error| Inspection { failure: Some(error.message), ..Inspection::default() }),
        )
    };
    migrations.iter().map(rehearsed).collect()
}

/// What only applying needs. A run keeps it, so it should be small.
pub fn to_apply(migration: &Migration, found: &Inspection) -> Migration {
    let is_pending = |name: &String| found.pending.contains(name);
    let (apply, undo) = (
        migration.apply.iter().filter(|script| is_pending(&script.name)),
        migration.undo.iter().filter(|script| is_pending(&script.name)),
    );
    let loads = migration.loads.iter().filter(|load| {
        !found.before.contains_key(&load.into.table())
            || found.losses.iter().any(|loss| loss.table == load.into.table())
    });
    Migration {
        apply: apply.cloned().collect(),
        undo: undo.cloned().collect(),
        loads: loads.cloned().collect(),
        ..Migration::default()
    }
}
