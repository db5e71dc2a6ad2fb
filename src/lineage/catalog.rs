//! Finds jobs and datasets by their names, and tells of their runs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::model::batch_id::BatchId;
use crate::model::error::{Error, Result};
use crate::model::lineage::name::{Name, NodeId, NodeKind, short_table_name};
use crate::model::lineage::observation::Field;
use crate::model::listing::{MAX_PAGE_SIZE, Page, Paging, Tabular, cell};
use crate::model::moment::Moment;
use crate::model::state::RunState;
use crate::model::table::TableName;
use crate::model::wording::excerpt;
use crate::repository::db::Db;
use crate::repository::lineage::graph::NodeRow;
use crate::repository::lineage::runs::{ObservedRun, batch_id_of};
use crate::runs::history::withhold;

const NAMED_IN_AN_ERROR: usize = 10;

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "LineageEntry")]
pub struct Entry {
    pub id: NodeId,
    pub kind: NodeKind,
    #[serde(flatten)]
    pub name: Name,
    /// As a mart would name it. Null for a job, a file or a topic.
    pub table: Option<TableName>,
    pub description: Option<String>,
    pub columns: Vec<Field>,
    /// For a table that this project's jobs use, their connection. For one of those jobs, its name in the project.
    pub own: Option<String>,
}

/// A run of any tool's job.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ReportedRun {
    /// OpenLineage's.
    pub id: String,
    /// Null for another tool's.
    pub batch_id: Option<BatchId>,
    pub job: Name,
    /// Of the job.
    pub version: Option<String>,
    pub state: RunState,
    pub started_at: Moment,
    pub finished_at: Option<Moment>,
    pub error: Option<String>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct KindFilter {
    pub kind: Option<NodeKind>,
}

/// By their names and their columns'. Each word must be there.
pub fn search(context: &Context, environment: &str, filter: &KindFilter, paging: &Paging) -> Result<Page<Entry>> {
    Ok(context.repository.read(|db| db.search_nodes(environment, filter.kind, paging))?.map(|node| Entry::from(&node)))
}

/// By its ID, its name, or the end of its name. A dataset comes before a job.
pub fn find(db: &mut Db<'_>, environment: &str, text: &str, namespace: Option<&str>) -> Result<Entry> {
    let by_id = db.nodes(NodeId::parse(text).map(|id| id.0))?.pop();
    if let Some(node) = by_id.filter(|node| node.id == node.name().key(environment, node.kind)) {
        return Ok(Entry::from(&node));
    }
    let wanted = text.trim().to_lowercase();
    let fits = |node: &NodeRow| namespace.is_none_or(|namespace| node.namespace == namespace);
    let mut found = db.datasets_called(environment, short_table_name(&wanted).as_str())?;
    if !found.iter().any(fits) {
        found = db
            .search_nodes(environment, None, &Paging { q: Some(wanted.clone()), ..Paging::first(MAX_PAGE_SIZE) })?
            .items;
        found.retain(|node| ends_with(node, &wanted));
    }
    found.retain(fits);
    let preferences: [&dyn Fn(&NodeRow) -> bool; 4] = [
        &|node| node.kind == NodeKind::Dataset,
        &|node| node.name == text && text.contains(['.', '/']),
        &|node| ends_with(node, &wanted),
        &|node| node.details().own.is_some(),
    ];
    for is_preferred in preferences {
        if found.iter().any(is_preferred) {
            found.retain(is_preferred);
        }
    }
    match &found[..] {
        [only] => Ok(only.into()),
        [] => Err(Error::not_found(format!(
            "no dataset or job in `{environment}` is called `{}`; one is known once a job has run with it, and `backroom lineage list` shows those that are",
            excerpt(text)
        ))),
        several => {
            let lines =
                several.iter().take(NAMED_IN_AN_ERROR).map(|node| format!("\n  {}  {}", NodeId(node.id), node.name()));
            Err(Error::invalid(format!(
                "`{}` fits {} names; give the whole name, its namespace or its key:{}",
                excerpt(text),
                several.len(),
                lines.collect::<String>()
            )))
        }
    }
}

fn ends_with(node: &NodeRow, wanted: &str) -> bool {
    let whole = format!("{}/{}", node.namespace, node.name.trim_start_matches('/')).to_lowercase();
    node.name.to_lowercase() == wanted
        || whole.strip_suffix(wanted).is_some_and(|start| start.is_empty() || start.ends_with(['.', '/']))
}

impl Entry {
    pub fn label(&self) -> String {
        match (&self.table, self.kind) {
            (Some(table), _) => table.to_string(),
            (None, NodeKind::Dataset) => self.name.short(),
            (None, NodeKind::Job) => self.name.name.clone(),
        }
    }

    /// With whatever its label leaves out.
    pub fn place(&self) -> String {
        if self.label() == self.name.name { self.name.namespace.clone() } else { self.name.to_string() }
    }

    pub fn noun(&self) -> &'static str {
        if self.table.is_some() { "table" } else { self.kind.into() }
    }

    /// The columns that a search has found.
    pub fn columns_with(&self, text: &str) -> Vec<&str> {
        let words: Vec<String> = text.split_whitespace().map(str::to_lowercase).collect();
        self.columns
            .iter()
            .map(|field| field.name.as_str())
            .filter(|name| words.iter().any(|word| name.to_lowercase().contains(word)))
            .collect()
    }
}

impl From<&NodeRow> for Entry {
    fn from(node: &NodeRow) -> Self {
        let (name, details) = (node.name(), node.details());
        let table = details.table.or(name.table()).filter(|_| node.kind == NodeKind::Dataset);
        Self {
            id: NodeId(node.id),
            kind: node.kind,
            name,
            table,
            description: details.description,
            columns: details.fields,
            own: details.own,
        }
    }
}

impl ReportedRun {
    /// None for what only declares a job.
    pub fn shown_to(
        context: &Context,
        environment: &str,
        ObservedRun { id, content, .. }: ObservedRun,
    ) -> Option<Self> {
        let (state, finished_at, mut run) = (content.0.state(), content.0.ended_at(), content.0);
        withhold(context, environment, &mut run.error);
        Some(Self {
            id: run.id?,
            batch_id: batch_id_of(id),
            job: run.job,
            version: run.version,
            state,
            started_at: run.started_at,
            finished_at,
            error: run.error,
        })
    }
}

impl Tabular for Entry {
    const HEADINGS: &[&str] = &["kind", "name", "namespace", "key", "description"];

    fn cells(&self) -> Vec<String> {
        let first_line = self.description.as_ref().and_then(|text| text.lines().next());
        vec![
            self.noun().to_owned(),
            self.name.name.clone(),
            self.name.namespace.clone(),
            self.id.to_string(),
            cell(first_line),
        ]
    }
}
