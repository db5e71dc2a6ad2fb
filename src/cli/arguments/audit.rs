use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::ListOptions;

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
    #[arg(long, value_name = "TIME")]
    pub from: Option<String>,
    /// Up to this time, or to the end of this date
    #[arg(long, value_name = "TIME")]
    pub to: Option<String>,
    /// Print all of them as CSV
    #[arg(long, value_parser = ["csv"], conflicts_with = "json")]
    pub format: Option<String>,
    #[command(flatten)]
    pub options: ListOptions,
}
