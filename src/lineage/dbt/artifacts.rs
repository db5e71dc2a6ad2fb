//! The parts of dbt's manifest.json, run_results.json and catalog.json that lineage needs.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::model::moment::Moment;

#[derive(Deserialize)]
pub struct Heading {
    pub metadata: Metadata,
}

#[derive(Deserialize)]
pub struct Metadata {
    pub dbt_schema_version: String,
    #[serde(deserialize_with = "time")]
    pub generated_at: Moment,
    pub invocation_id: Option<String>,
    pub adapter_type: Option<String>,
}

#[derive(Deserialize)]
pub struct Manifest {
    pub metadata: Metadata,
    pub nodes: BTreeMap<String, Node>,
    #[serde(default)]
    pub sources: BTreeMap<String, Node>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Node {
    pub name: String,
    pub database: Option<String>,
    schema: Option<String>,
    alias: Option<String>,
    identifier: Option<String>,
    pub description: Option<String>,
    pub columns: BTreeMap<String, Column>,
    pub depends_on: Dependencies,
    pub checksum: Option<Checksum>,
    pub config: Config,
    #[serde(alias = "compiled_sql")]
    pub compiled_code: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Dependencies {
    pub nodes: Vec<String>,
}

#[derive(Deserialize)]
pub struct Checksum {
    pub checksum: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Config {
    pub materialized: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Column {
    pub name: String,
    pub description: Option<String>,
    #[serde(alias = "type")]
    pub data_type: Option<String>,
    pub index: Option<i64>,
}

#[derive(Deserialize)]
pub struct Catalog {
    pub nodes: BTreeMap<String, Listed>,
    #[serde(default)]
    pub sources: BTreeMap<String, Listed>,
}

#[derive(Deserialize)]
pub struct Listed {
    pub columns: BTreeMap<String, Column>,
}

#[derive(Deserialize)]
pub struct Results {
    pub metadata: Metadata,
    pub results: Vec<Outcome>,
    #[serde(default)]
    pub args: Arguments,
}

#[derive(Default, Deserialize)]
pub struct Arguments {
    /// The command.
    pub which: Option<String>,
}

#[derive(Deserialize)]
pub struct Outcome {
    pub unique_id: String,
    pub status: String,
    pub message: Option<String>,
    #[serde(default)]
    pub timing: Vec<Timing>,
    #[serde(default)]
    pub adapter_response: serde_json::Value,
}

#[derive(Deserialize)]
pub struct Timing {
    pub started_at: Option<String>,
    pub completed_at: Option<String>,
}

impl Node {
    /// With its database and schema, as OpenLineage names it.
    pub fn relation(&self) -> String {
        let own = self.identifier.as_ref().or(self.alias.as_ref()).unwrap_or(&self.name);
        self.database.iter().chain(&self.schema).chain([own]).map(String::as_str).collect::<Vec<_>>().join(".")
    }

    /// Such a model is only pasted into others.
    pub fn is_ephemeral(&self) -> bool {
        self.config.materialized.as_deref() == Some("ephemeral")
    }
}

/// dbt's clock is UTC.
pub fn moment(text: &str) -> crate::model::error::Result<Moment> {
    Moment::parse(text, chrono_tz::UTC)
}

fn time<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Moment, D::Error> {
    moment(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}
