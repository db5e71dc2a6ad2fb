use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};

use super::{ListOptions, one_of};
use crate::model::batch_id::BatchId;
use crate::model::lineage::name::NodeKind;

#[derive(Subcommand)]
pub enum Lineage {
    /// Jobs and datasets; --search also finds columns
    List {
        #[arg(long, value_parser = one_of::<NodeKind>())]
        kind: Option<NodeKind>,
        #[command(flatten)]
        options: ListOptions,
    },
    /// What feeds a dataset, and what it feeds
    Show(Show),
    /// Read OpenLineage events, or dbt's manifest.json, run_results.json and catalog.json
    Import {
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        /// Of dbt's tables, such as postgres://db:5432 [default: that of a connection to their database, or dbt's adapter]
        #[arg(long)]
        namespace: Option<String>,
    },
    /// Print the whole graph as JSON, or events as JSON lines
    Export {
        #[arg(long, default_value = "graph")]
        format: Export,
    },
}

#[derive(Args)]
pub struct Show {
    /// A table, a file or a job: its name, the end of that, or its key
    pub dataset: String,
    /// Follow this column
    #[arg(long)]
    pub column: Option<String>,
    /// Tells apart datasets of one name
    #[arg(long)]
    pub namespace: Option<String>,
    /// As it was at this time, or at the end of this date
    #[arg(long, value_name = "TIME")]
    pub as_of: Option<String>,
    /// As it was when this run ended
    #[arg(long, value_name = "BATCH_ID", conflicts_with = "as_of")]
    pub batch_id: Option<BatchId>,
    /// How many jobs to go upstream [default: 20]
    #[arg(long, value_name = "N")]
    pub up: Option<u32>,
    /// How many jobs to go downstream [default: 20]
    #[arg(long, value_name = "N")]
    pub down: Option<u32>,
    /// The most jobs and datasets to show [default: 5000]
    #[arg(long, value_name = "N")]
    pub limit: Option<usize>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Export {
    /// Jobs, runs, datasets and edges
    Graph,
    /// This project's runs, as OpenLineage events
    Openlineage,
    /// Other tools' events, as they came
    Received,
}
