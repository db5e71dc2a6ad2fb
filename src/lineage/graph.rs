//! A part of the graph, around one dataset, column or job.

use std::collections::{BTreeSet, HashSet};

use schemars::JsonSchema;
use serde::Serialize;

use crate::model::lineage::name::{Name, NodeId, NodeKind, key_of};
use crate::model::moment::Moment;
use crate::model::words::words;
use crate::repository::lineage::graph::Wired;

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "LineageGraph")]
pub struct Graph {
    /// Null for the graph as it is now.
    pub as_of: Option<Moment>,
    /// What was asked about comes first.
    pub nodes: Vec<Node>,
    /// In the direction in which data flows.
    pub edges: BTreeSet<Edge>,
    /// Whether there is more, beyond the levels or the number of nodes that were asked for.
    pub is_cut_short: bool,
    #[serde(skip)]
    pub(super) known: HashSet<NodeId>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "LineageNode")]
pub struct Node {
    pub id: NodeId,
    pub kind: Kind,
    #[serde(flatten)]
    pub name: Name,
    pub column: Option<String>,
    /// How many jobs away it is. Upstream is below zero.
    pub level: i32,
    /// Whether it has neighbours that are not shown.
    pub has_more: bool,
    /// Of a job.
    pub version: Option<String>,
    /// What could not be derived of a job.
    pub gaps: BTreeSet<String>,
}

words! {
    #[schemars(rename = "LineageNodeKind")]
    pub enum Kind {
        Dataset,
        Job,
        Column,
        /// In place of the columns that a job does not say it reads or writes. It has that job's name.
        Unknown,
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[schemars(rename = "LineageEdge")]
pub struct Edge {
    pub from: NodeId,
    pub to: NodeId,
    pub job: String,
    /// Whether the job no longer has it. Such an edge is shown where no other leads on.
    pub is_past: bool,
}

impl Graph {
    pub(super) fn new(root: Node, as_of: Option<Moment>) -> Self {
        Self { as_of, known: [root.id].into(), nodes: vec![root], edges: BTreeSet::new(), is_cut_short: false }
    }
}

impl Node {
    pub(super) fn dataset(environment: &str, name: &Name) -> Self {
        let id = NodeId(name.key(environment, NodeKind::Dataset));
        Self {
            id,
            kind: Kind::Dataset,
            name: name.clone(),
            column: None,
            level: 0,
            has_more: false,
            version: None,
            gaps: BTreeSet::new(),
        }
    }

    pub(super) fn column(environment: &str, dataset: &Name, column: &str) -> Self {
        let id = NodeId(key_of(&[&dataset.namespace, &dataset.name, &column.to_ascii_lowercase()]));
        Self { id, kind: Kind::Column, column: Some(column.to_owned()), ..Self::dataset(environment, dataset) }
    }

    pub(super) fn job(environment: &str, Wired { job, version, wiring }: &Wired) -> Self {
        let id = NodeId(job.key(environment, NodeKind::Job));
        Self {
            id,
            kind: Kind::Job,
            name: job.clone(),
            column: None,
            level: 0,
            has_more: false,
            version: version.clone(),
            gaps: wiring.gaps.clone(),
        }
    }

    pub(super) fn unknown(environment: &str, wired: &Wired, is_upstream: bool) -> Self {
        let id = NodeId(key_of(&[&wired.job.namespace, &wired.job.name, "unknown", &is_upstream.to_string()]));
        Self { id, kind: Kind::Unknown, ..Self::job(environment, wired) }
    }

    /// The job or the dataset that it is, or is of.
    pub fn owner(&self, environment: &str) -> NodeId {
        match self.kind {
            Kind::Dataset | Kind::Job => self.id,
            Kind::Column => NodeId(self.name.key(environment, NodeKind::Dataset)),
            Kind::Unknown => NodeId(self.name.key(environment, NodeKind::Job)),
        }
    }

    pub fn label(&self) -> String {
        match self.kind {
            Kind::Dataset => self.name.short(),
            Kind::Job => self.name.name.clone(),
            Kind::Column => self.column.clone().unwrap_or_default(),
            Kind::Unknown => "unknown".to_owned(),
        }
    }

    /// What tells it from others of its label.
    pub fn caption(&self) -> String {
        let Name { namespace, name } = &self.name;
        match self.kind {
            Kind::Dataset if let Some((folder, _)) = name.trim_end_matches('/').rsplit_once('/') => {
                if namespace == "file" {
                    folder.to_owned()
                } else {
                    format!("{namespace}/{}", folder.trim_start_matches('/'))
                }
            }
            Kind::Dataset => namespace.clone(),
            Kind::Job => {
                let tool =
                    if namespace.starts_with("backroom://") { String::new() } else { format!(" in {namespace}") };
                format!("job{tool}{}", if self.gaps.is_empty() { "" } else { ", partly unknown" })
            }
            Kind::Column => self.name.short(),
            Kind::Unknown => format!("columns of {name}"),
        }
    }
}
