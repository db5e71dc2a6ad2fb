//! The arguments of `backout` and `rejects`.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::assignment;
use crate::model::batch_id::BatchId;

#[derive(Args)]
pub struct Backout {
    /// The batch ID of a job's or a batch's run
    pub id: BatchId,
    /// Also back out the later loads that depend on it
    #[arg(long)]
    pub cascade: bool,
    /// Afterwards, run the stale jobs that are idempotent again
    #[arg(long)]
    pub rerun: bool,
    /// Only show the plan
    #[arg(long)]
    pub dry_run: bool,
    /// Go ahead without being asked
    #[arg(long)]
    pub yes: bool,
}

#[derive(Subcommand)]
pub enum Rejects {
    /// Each with its line, its reason and its values
    List {
        id: BatchId,
        /// As CSV, to be mended and given to `rejects correct --from`
        #[arg(long, conflicts_with = "json")]
        csv: bool,
    },
    /// Give a rejected record other values, for a resubmission and for any reload
    Correct {
        id: BatchId,
        #[arg(required_unless_present = "from")]
        line: Option<u64>,
        /// As the file should have had it; nothing after the = is NULL
        #[arg(value_name = "COLUMN=VALUE", value_parser = assignment)]
        values: Vec<(String, String)>,
        /// Where several files have a reject on that line
        #[arg(long, value_name = "NAME")]
        file: Option<String>,
        /// Take the corrections from a mended copy of `rejects list --csv`
        #[arg(long, value_name = "FILE", conflicts_with_all = ["line", "file"])]
        from: Option<PathBuf>,
    },
    /// Withdraw a record's correction
    Uncorrect {
        id: BatchId,
        line: u64,
        #[arg(long, value_name = "NAME")]
        file: Option<String>,
    },
    /// Load the rejected records, with their corrections, and wait for that
    Resubmit { id: BatchId },
    /// Who has corrected what, newest first
    Corrections {
        /// Only this job's
        job: Option<String>,
    },
}
