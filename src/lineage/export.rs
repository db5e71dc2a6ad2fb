//! The whole graph of an environment, with every edge that it has ever had.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

use super::catalog::{Entry, ReportedRun};
use crate::context::Context;
use crate::model::error::Result;
use crate::model::lineage::name::{Name, NodeKind};
use crate::model::lineage::wiring::Origin;
use crate::model::moment::Moment;
use crate::repository::lineage::graph::Wired;

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "LineageExport")]
pub struct Export {
    pub jobs: Vec<Entry>,
    /// Oldest first.
    pub runs: Vec<ReportedRun>,
    pub datasets: Vec<Entry>,
    /// From a dataset to a job that reads it, and from a job to a dataset that it writes.
    pub edges: Vec<Link<End>>,
    pub column_edges: Vec<Link<ColumnEnd>>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "LinkOf{T}")]
pub struct Link<T> {
    pub from: T,
    pub to: T,
    #[serde(flatten)]
    pub history: History,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[schemars(rename = "LineageEnd")]
pub struct End {
    pub kind: NodeKind,
    #[serde(flatten)]
    pub name: Name,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
pub struct ColumnEnd {
    #[serde(flatten)]
    pub dataset: Name,
    pub column: String,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "LinkHistory")]
pub struct History {
    pub first_at: Moment,
    pub last_at: Moment,
    /// The jobs that have had it, and those of their versions.
    pub jobs: BTreeSet<String>,
    pub versions: BTreeSet<String>,
}

pub fn export(context: &Context, environment: &str) -> Result<Export> {
    let (runs, wirings, nodes) = context.repository.read(|db| {
        Ok((db.all_observed_runs(environment)?, db.all_wirings(environment)?, db.all_nodes(environment)?))
    })?;
    let mut used = BTreeMap::new();
    for (id, run) in runs.iter().filter_map(|run| Some((run.wiring_id?, &run.content.0))) {
        let (jobs, versions) = ([run.job.name.clone()].into(), run.version.iter().cloned().collect());
        add(&mut used, id, &History { first_at: run.started_at, last_at: run.heard_at, jobs, versions });
    }
    let (mut edges, mut column_edges) = (BTreeMap::new(), BTreeMap::new());
    for (Wired { job, wiring, .. }, history) in
        used.iter().filter_map(|(id, history)| Some((wirings.get(id)?, history)))
    {
        for (dataset, is_output) in wiring.ends() {
            let (job, dataset) = (
                End { kind: NodeKind::Job, name: job.clone() },
                End { kind: NodeKind::Dataset, name: dataset.clone() },
            );
            add(&mut edges, if is_output { (job, dataset) } else { (dataset, job) }, history);
        }
        let end = |dataset: &Name, column: &String| ColumnEnd { dataset: dataset.clone(), column: column.clone() };
        for (output, column, origin) in &wiring.links {
            if let Origin::Column(input, source) = origin {
                add(&mut column_edges, (end(input, source), end(output, column)), history);
            }
        }
    }
    let mut entries: Vec<Entry> = nodes.iter().map(Entry::from).collect();
    entries.sort_by(|a, b| a.name.cmp(&b.name));
    let (jobs, datasets) = entries.into_iter().partition(|entry| entry.kind == NodeKind::Job);
    let runs = runs.into_iter().filter_map(|run| ReportedRun::shown_to(context, environment, run)).collect();
    Ok(Export { jobs, runs, datasets, edges: links(edges), column_edges: links(column_edges) })
}

fn add<K: Ord>(all: &mut BTreeMap<K, History>, key: K, more: &History) {
    let known = all.entry(key).or_insert_with(|| more.clone());
    (known.first_at, known.last_at) = (known.first_at.min(more.first_at), known.last_at.max(more.last_at));
    known.jobs.extend(more.jobs.iter().cloned());
    known.versions.extend(more.versions.iter().cloned());
}

fn links<T>(all: BTreeMap<(T, T), History>) -> Vec<Link<T>> {
    all.into_iter().map(|((from, to), history)| Link { from, to, history }).collect()
}
