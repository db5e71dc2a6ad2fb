//! Turns dbt's artifacts into OpenLineage events: a manifest declares jobs, and results are their runs.

mod artifacts;
mod models;

use std::collections::BTreeMap;

use artifacts::{Catalog, Heading, Listed, Manifest, Outcome, Results, moment};
use models::{declarations, job_name};

use super::composing;
use super::parsing::Received;
use crate::context::Context;
use crate::model::connection::Address;
use crate::model::error::{Error, Result};
use crate::model::lineage::name::{Name, NodeKind, uuid_of};
use crate::model::lineage::observation::{Details, Observation, RunNews};
use crate::model::lineage::wiring::Wiring;
use crate::model::state::RunState;
use crate::model::wording::{count, excerpt};
use crate::runs::surroundings::Surroundings;

/// The other commands call a model a success when they have only compiled it.
const BUILDING: [&str; 6] = ["run", "build", "seed", "snapshot", "retry", "clone"];

#[derive(Default)]
pub struct Artifacts {
    manifests: Vec<Manifest>,
    results: Vec<Results>,
    catalog: BTreeMap<String, Listed>,
}

impl Artifacts {
    /// False for a text that is not dbt's.
    pub fn take(&mut self, text: &str) -> Result<bool> {
        let Ok(Heading { metadata }) = serde_json::from_str(text) else { return Ok(false) };
        let kind = metadata.dbt_schema_version.rsplit('/').nth(1).unwrap_or_default();
        let unreadable = |error| Error::invalid(format!("it is not the {kind} that dbt writes: {error}"));
        match kind {
            "manifest" => self.manifests.push(serde_json::from_str(text).map_err(unreadable)?),
            "run-results" => self.results.push(serde_json::from_str(text).map_err(unreadable)?),
            "catalog" => {
                let Catalog { nodes, sources } = serde_json::from_str(text).map_err(unreadable)?;
                self.catalog.extend(nodes.into_iter().chain(sources));
            }
            _ => {
                return Err(Error::invalid(format!(
                    "dbt's `{}` holds no lineage; give manifest.json, run_results.json and catalog.json",
                    excerpt(kind)
                )));
            }
        }
        Ok(true)
    }

    pub fn events(
        &self,
        context: &Context,
        environment: &str,
        namespace: Option<&str>,
        notes: &mut Vec<String>,
    ) -> Result<Vec<Received>> {
        if self.manifests.is_empty() && !self.catalog.is_empty() {
            return Err(Error::invalid("dbt's catalog.json is read together with its manifest.json; give both"));
        }
        let servers =
            if self.manifests.is_empty() { BTreeMap::new() } else { postgres_namespaces(context, environment)? };
        let declared = self.manifests.iter().map(|manifest| {
            let Manifest { metadata, .. } = manifest;
            let adapter = metadata.adapter_type.as_deref().unwrap_or("dbt");
            let own =
                |database: Option<&str>| servers.get(database?).filter(|_| adapter == "postgres").map(String::as_str);
            (
                &metadata.invocation_id,
                declarations(manifest, &self.catalog, |database| {
                    namespace.or(own(database)).unwrap_or(adapter).to_owned()
                }),
            )
        });
        let declared: Vec<_> = declared.collect();
        let mut runs = Vec::new();
        for results in &self.results {
            if let Some(command) = results.args.which.as_deref().filter(|command| !BUILDING.contains(command)) {
                notes.push(format!(
                    "The results of dbt's `{}` make no runs, since it builds no table.",
                    excerpt(command)
                ));
                continue;
            }
            let mut strangers = Vec::new();
            for (outcome, job) in
                results.results.iter().filter_map(|outcome| Some((outcome, job_name(&outcome.unique_id)?)))
            {
                let id = outcome.unique_id.as_str();
                let manifest = declared
                    .iter()
                    .filter(|(_, jobs)| jobs.contains_key(id))
                    .max_by_key(|(invocation, _)| **invocation == results.metadata.invocation_id);
                let wiring = match manifest {
                    Some((_, jobs)) => Some(jobs[id].wiring.clone()),
                    None if self.node(id).is_some() => continue,
                    None => stored_wiring(context, environment, &job)?,
                };
                match wiring {
                    Some(wiring) => runs.push(self.run(results, outcome, job, wiring)?),
                    None => strangers.push(id),
                }
            }
            if let Some(first) = strangers.first() {
                let what = format!("{} in dbt's results, such as {first}", count(strangers.len() as i64, "model"));
                if runs.is_empty() {
                    return Err(Error::invalid(format!("no manifest has the {what}; give manifest.json too")));
                }
                notes.push(format!("Left out, because no manifest has them: {what}."));
            }
        }
        let all = declared.iter().flat_map(|(_, jobs)| jobs.values()).chain(&runs);
        all.flat_map(|seen| composing::events(seen, None)).map(|event| Received::of(&event.to_string())).collect()
    }

    fn node(&self, id: &str) -> Option<&artifacts::Node> {
        self.manifests.iter().find_map(|manifest| manifest.nodes.get(id))
    }

    fn run(
        &self,
        Results { metadata, .. }: &Results,
        outcome: &Outcome,
        job: Name,
        wiring: Wiring,
    ) -> Result<Observation> {
        let state = match outcome.status.as_str() {
            "success" => RunState::Succeeded,
            "error" | "fail" | "runtime error" | "partial success" => RunState::Failed,
            "skipped" | "no-op" | "reused" => RunState::Skipped,
            other => {
                return Err(Error::invalid(format!(
                    "{} has the status `{}`, which is not known",
                    outcome.unique_id,
                    excerpt(other)
                )));
            }
        };
        let times = outcome.timing.iter().flat_map(|step| [&step.started_at, &step.completed_at]).flatten();
        let times = times
            .map(|time| moment(time))
            .collect::<Result<Vec<_>>>()
            .map_err(|error| error.within(&outcome.unique_id))?;
        let invocation = metadata.invocation_id.clone().unwrap_or(metadata.generated_at.to_string());
        let news = RunNews {
            started_at: times.iter().copied().min(),
            version: self
                .node(&outcome.unique_id)
                .and_then(|node| node.checksum.as_ref())
                .map(|own| format!("{:.12}", own.checksum)),
            error: outcome.message.clone().filter(|_| state == RunState::Failed),
            rows_written: Vec::from_iter(
                wiring.outputs.first().cloned().zip(outcome.adapter_response["rows_affected"].as_i64()),
            ),
            ..RunNews::new(uuid_of(&format!("{invocation} {}", outcome.unique_id)), state)
        };
        let at = times.into_iter().max().unwrap_or(metadata.generated_at);
        Ok(Observation { at, job: Some((job, Details::default())), run: Some(news), wiring, datasets: Vec::new() })
    }
}

/// From the last manifest that was imported.
fn stored_wiring(context: &Context, environment: &str, job: &Name) -> Result<Option<Wiring>> {
    let found = context.repository.read(|db| db.wirings_in_force([job.key(environment, NodeKind::Job)], None))?;
    Ok(found.into_values().next().map(|wired| wired.wiring))
}

/// By database. dbt's artifacts name no server, so a database that we load too is taken for ours.
fn postgres_namespaces(context: &Context, environment: &str) -> Result<BTreeMap<String, String>> {
    let project = context.shown(environment)?;
    let (mut surroundings, mut found) = (Surroundings::new(context, &project, environment)?, BTreeMap::new());
    for name in project.environments.items.get(environment).into_iter().flat_map(|own| own.connections.databases.keys())
    {
        if let Ok(address @ Address::Postgres(_)) =
            surroundings.connection(name).and_then(|url| Address::parse(&url, &context.folder))
        {
            let Name { namespace, name } = Name::of_table(&address, &"s.t".into(), &context.folder);
            found.insert(name.trim_end_matches(".s.t").to_owned(), namespace);
        }
    }
    Ok(found)
}
