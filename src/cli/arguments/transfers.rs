use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::ListOptions;
use crate::model::batch_id::BatchId;

#[derive(Subcommand)]
pub enum Transfer {
    /// Transfers, newest first
    List {
        /// Only those of this job run
        #[arg(long, value_name = "BATCH_ID")]
        batch_id: Option<BatchId>,
        #[command(flatten)]
        options: ListOptions,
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

#[derive(Subcommand)]
pub enum Key {
    /// Print the recipient, which is the key's public half
    Show,
    /// Print the public key that signs archives and checkpoints, as a line for a file of allowed signers
    Signer,
    /// Every key that opens files, by its recipient
    List,
    /// Make a new key, and encrypt the secrets to it; the old ones still open what they did
    Rotate,
    /// Also open files with an SSH private key or an age identity, read from standard input
    Import,
}
