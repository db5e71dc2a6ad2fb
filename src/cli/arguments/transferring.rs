//! The commands for transfers and inboxes.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use crate::model::batch_id::BatchId;

#[derive(Subcommand)]
pub enum Transfer {
    /// Transfers, newest first
    List {
        /// Only those of this job run
        #[arg(long, value_name = "BATCH_ID")]
        run: Option<BatchId>,
        /// Only those whose names, hashes or state contain this text
        #[arg(long, value_name = "TEXT")]
        search: Option<String>,
        /// The most rows to print [default: 50, or all with --json]
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
    },
    /// A transfer's ends, sizes, hashes and recipients
    Show { id: i64 },
}

#[derive(Subcommand)]
pub enum Inbox {
    /// Every inbox, with its URL and limits
    List,
    /// Print a new token that may only write to this inbox; `token revoke` ends it
    Token { name: String },
}

#[derive(Args)]
pub struct Send {
    /// Or - for standard input, with the file's name at the end of the URL
    pub file: PathBuf,
    /// The inbox's, as `backroom inbox list` prints it, and perhaps another name for the file
    pub url: String,
    /// The key to encrypt to, as `backroom key show` prints it [default: the one that the inbox gives]
    #[arg(long, short, value_name = "KEY")]
    pub recipient: Option<String>,
    /// The authorities to trust in place of the system's
    #[arg(long, value_name = "FILE")]
    pub ca_file: Option<PathBuf>,
}
