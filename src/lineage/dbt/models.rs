//! What each of a manifest's models, seeds and snapshots reads and writes.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::artifacts::{Listed, Manifest, Node};
use crate::model::lineage::name::Name;
use crate::model::lineage::observation::{Details, Field, Observation};
use crate::model::lineage::wiring::{Wiring, is_same_column};
use crate::model::table::TableName;
use crate::sql::lineage::statements::of_query;
use crate::sql::lineage::tracer::Described;

struct Models<'a> {
    /// By dbt's IDs, as are the others.
    nodes: HashMap<&'a str, &'a Node>,
    names: HashMap<&'a str, Name>,
    /// In their order, where they are all known.
    columns: HashMap<&'a str, Vec<Field>>,
    /// By each way in which SQL can name a table.
    spellings: HashMap<TableName, &'a str>,
}

pub fn job_name(id: &str) -> Option<Name> {
    ["model.", "seed.", "snapshot."].iter().any(|kind| id.starts_with(kind)).then(|| Name::new("dbt", id))
}

/// By dbt's IDs. `namespace_of` is given a database.
pub fn declarations<'a>(
    manifest: &'a Manifest,
    catalog: &BTreeMap<String, Listed>,
    namespace_of: impl Fn(Option<&str>) -> String,
) -> BTreeMap<&'a str, Observation> {
    let of_jobs = manifest.nodes.iter().filter(|(id, _)| job_name(id).is_some());
    let nodes: HashMap<&str, &Node> = of_jobs.chain(&manifest.sources).map(|(id, node)| (id.as_str(), node)).collect();
    let mut models = Models { nodes, names: HashMap::new(), columns: HashMap::new(), spellings: HashMap::new() };
    for (id, node) in manifest
        .sources
        .iter()
        .chain(&manifest.nodes)
        .filter(|(id, node)| models.nodes.contains_key(id.as_str()) && !node.is_ephemeral())
    {
        let relation = node.relation();
        let without_database =
            node.database.as_ref().and_then(|database| relation.strip_prefix(database)?.strip_prefix('.'));
        models.spellings.extend(
            [relation.as_str()].into_iter().chain(without_database).map(|spelling| (spelling.into(), id.as_str())),
        );
        models.names.insert(id, Name::new(namespace_of(node.database.as_deref()), relation));
    }
    for (id, listed) in catalog {
        let mut columns: Vec<_> = listed.columns.values().collect();
        columns.sort_by_key(|column| column.index);
        let fields = columns.into_iter().map(|column| Field {
            name: column.name.clone(),
            kind: column.data_type.clone(),
            description: None,
        });
        // A source may be a seed's table too.
        let own = models.nodes.get(id.as_str()).and_then(|node| models.spellings.get(&node.relation().into()));
        models.columns.extend(own.map(|id| (*id, fields.collect())));
    }
    let declare = |id: &'a str| {
        let (job, node) = (job_name(id)?, models.nodes[id]);
        let wiring = models.wiring(id)?;
        let ends = models.parents(id).into_iter().filter(|parent| job_name(parent).is_none()).chain([id]);
        let datasets = ends.map(|end| (models.names[end].clone(), models.details(end))).collect();
        let job = Some((job, Details { description: node.description.clone(), ..Details::default() }));
        Some((id, Observation { at: manifest.metadata.generated_at, job, run: None, wiring, datasets }))
    };
    parents_first(manifest).into_iter().filter_map(declare).collect()
}

/// So that a model's columns are known before those of the models that select from it.
fn parents_first(manifest: &Manifest) -> Vec<&str> {
    let (mut order, mut seen) = (Vec::new(), BTreeSet::new());
    let mut open: Vec<(&str, bool)> = manifest.nodes.keys().map(|id| (id.as_str(), false)).collect();
    while let Some((id, is_ready)) = open.pop() {
        match manifest.nodes.get(id) {
            Some(_) if is_ready => order.push(id),
            Some(node) if seen.insert(id) => open.extend(
                [(id, true)].into_iter().chain(node.depends_on.nodes.iter().map(|parent| (parent.as_str(), false))),
            ),
            _ => {}
        }
    }
    order
}

impl<'a> Models<'a> {
    /// Through the ephemeral ones.
    fn parents(&self, id: &'a str) -> BTreeSet<&'a str> {
        let (mut found, mut open) = (BTreeSet::new(), vec![id]);
        while let Some(node) = open.pop().map(|id| self.nodes[id]) {
            let known =
                node.depends_on.nodes.iter().map(String::as_str).filter(|parent| self.nodes.contains_key(parent));
            open.extend(known.filter(|parent| found.insert(*parent) && !self.names.contains_key(parent)));
        }
        found.into_iter().filter(|parent| self.names.contains_key(parent)).collect()
    }

    fn wiring(&mut self, id: &'a str) -> Option<Wiring> {
        let (node, output, own) = (self.nodes[id], self.names.get(id)?.clone(), TableName::from(""));
        let (derived, columns) = node
            .compiled_code
            .as_ref()
            .map(|sql| of_query(sql, &own, &mut |table| self.describe(table)))
            .unwrap_or_default();
        // A table that is named without `ref` or `source` is read all the same.
        let mut wiring = derived.map(|table| match self.spellings.get(table) {
            _ if *table == own => Some(output.clone()),
            Some(id) => Some(self.names[id].clone()),
            None => Some(Name::new(&output.namespace, table)),
        });
        wiring.inputs.extend(self.parents(id).into_iter().map(|parent| self.names[parent].clone()));
        wiring.inputs.remove(&output);
        let is_rebuilt =
            matches!(node.config.materialized.as_deref(), Some("table" | "view" | "seed" | "materialized_view"));
        wiring.replaced.extend(is_rebuilt.then(|| output.clone()));
        wiring.outputs.insert(output);
        if id.starts_with("model.") && !columns.is_empty() {
            self.columns
                .entry(id)
                .or_insert(columns.into_iter().map(|name| Field { name, kind: None, description: None }).collect());
        }
        Some(wiring)
    }

    fn describe(&self, table: &TableName) -> Described {
        let columns = self.spellings.get(table).and_then(|id| self.columns.get(id)).into_iter().flatten();
        Described { name: table.clone(), columns: columns.map(|field| field.name.clone()).collect(), view: None }
    }

    fn details(&self, id: &str) -> Details {
        let node = self.nodes[id];
        let documented = node.columns.values().map(|column| Field {
            name: column.name.clone(),
            kind: column.data_type.clone(),
            description: None,
        });
        let mut fields = self.columns.get(id).cloned().unwrap_or_else(|| documented.collect());
        for field in &mut fields {
            field.description = node
                .columns
                .values()
                .find(|column| is_same_column(&column.name, &field.name))
                .and_then(|column| column.description.clone());
        }
        Details { description: node.description.clone(), fields, ..Details::default() }
    }
}
