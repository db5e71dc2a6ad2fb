use std::path::PathBuf;

use clap::{Subcommand, ValueEnum};

use super::assignment;
use crate::model::batch_id::BatchId;

#[derive(Subcommand)]
pub enum Rejects {
    /// Each with its line, its reason and its values
    List {
        id: BatchId,
        #[arg(long, conflicts_with = "json")]
        format: Option<RejectsFormat>,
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
        /// Take the corrections from a mended copy of `rejects list  --format csv`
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

#[derive(Clone, Copy, ValueEnum)]
pub enum RejectsFormat {
    /// To be mended, and given to `rejects correct --from`
    Csv,
    /// All of them as they are stored, decrypted if need be
    Jsonl,
}
