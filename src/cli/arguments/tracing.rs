//! The commands for traces, lineage and the audit log.

use std::path::PathBuf;

use clap::{ArgGroup, Args, Subcommand, ValueEnum};

use super::{Window, one_of};
use crate::model::batch_id::BatchId;
use crate::model::lineage::name::NodeKind;
use crate::trace::report::Format;

#[derive(Args)]
#[command(group(ArgGroup::new("subject").required(true).args(["id", "table", "sha256"])))]
pub struct Trace {
    /// A batch ID
    pub id: Option<BatchId>,
    /// Where the batch's data has gone, and not where it came from
    #[arg(long, conflicts_with = "table")]
    pub forward: bool,
    /// Find rows in this table
    #[arg(long, requires = "condition")]
    pub table: Option<String>,
    /// A SQL condition on that table's columns
    #[arg(long = "where", value_name = "SQL", conflicts_with_all = ["id", "sha256"], allow_hyphen_values = true)]
    pub condition: Option<String>,
    /// [default: that of the job that writes the table]
    #[arg(long, value_name = "NAME", conflicts_with_all = ["id", "sha256"])]
    pub connection: Option<String>,
    /// Where the data of the file with this hash has gone
    #[arg(long, value_name = "HASH")]
    pub sha256: Option<String>,
    /// Print an evidence report
    #[arg(long, value_parser = one_of::<Format>(), conflicts_with = "json")]
    pub format: Option<Format>,
}

#[derive(Subcommand)]
pub enum Lineage {
    /// Jobs and datasets; --search also finds columns
    List {
        #[arg(long, value_parser = one_of::<NodeKind>())]
        kind: Option<NodeKind>,
        #[command(flatten)]
        window: Window,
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
    /// A table, a file or a job: its name, the end of that, or its ID
    pub dataset: String,
    /// Follow this column
    #[arg(long)]
    pub column: Option<String>,
    /// Tells apart datasets of one name
    #[arg(long)]
    pub namespace: Option<String>,
    /// As it was at this time, or at the end of this date
    #[arg(long, value_name = "TIME", visible_alias = "date")]
    pub as_of: Option<String>,
    /// As it was when this run ended
    #[arg(long, value_name = "BATCH_ID", conflicts_with = "as_of")]
    pub batch: Option<BatchId>,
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

#[derive(Subcommand)]
pub enum Audit {
    /// Who did what, newest first
    List(AuditList),
    /// Check that no entry has been changed, removed or inserted
    Verify {
        /// Also check it against what `audit checkpoint` has printed; may be repeated
        #[arg(long = "checkpoint", value_name = "FILE")]
        checkpoints: Vec<PathBuf>,
        /// The public keys that may have signed those [default: this project's]
        #[arg(long, value_name = "FILE", requires = "checkpoints")]
        signers: Option<PathBuf>,
    },
    /// Print the log's head, signed, to keep elsewhere
    Checkpoint,
}

#[derive(Args)]
pub struct AuditList {
    #[arg(long, value_name = "NAME")]
    pub actor: Option<String>,
    /// Such as run.start, or run for all of its kind
    #[arg(long)]
    pub action: Option<String>,
    /// The whole of it, or some of its words
    #[arg(long)]
    pub object: Option<String>,
    /// From this date or time
    #[arg(long, value_name = "TIME", visible_alias = "since")]
    pub from: Option<String>,
    /// Up to this time, or to the end of this date
    #[arg(long, value_name = "TIME", visible_alias = "until")]
    pub to: Option<String>,
    /// Print all of them as CSV
    #[arg(long, value_parser = ["csv"], conflicts_with = "json")]
    pub format: Option<String>,
    #[command(flatten)]
    pub window: Window,
}
