use chrono::NaiveDate;
use clap::Args;

use super::assignment;
use crate::model::batch_id::BatchId;
use crate::model::param::parse_date;

#[derive(Args)]
pub struct Run {
    /// A job or a batch
    pub name: String,
    /// The business date, as 2024-05-29 [default: today, in the project's time zone]
    #[arg(long, value_parser = parse_date)]
    pub date: Option<NaiveDate>,
    /// Set a parameter for this run; may be repeated
    #[arg(long = "param", value_name = "NAME=VALUE", value_parser = assignment)]
    pub params: Vec<(String, String)>,
    /// Load the extract that an earlier run of this job has kept, and not the source
    #[arg(long, value_name = "BATCH_ID")]
    pub from_extract: Option<BatchId>,
    /// Replace what `append` and `fact` loads have loaded for this date, in one transaction
    #[arg(long)]
    pub reload: bool,
    /// Show each load's first rows and counts, and write nothing
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(Args)]
pub struct Restart {
    /// The batch ID of the run, or of any part of it
    pub id: BatchId,
    /// Use the definitions and overrides as they are now, not those that the run began with
    #[arg(long)]
    pub mended: bool,
    /// Do not run this step; may be repeated
    #[arg(long, value_name = "STEP", requires = "reason")]
    pub skip: Vec<String>,
    /// Why, for the audit log
    #[arg(long, value_name = "TEXT")]
    pub reason: Option<String>,
}

#[derive(Args)]
pub struct Backfill {
    /// A job or a batch
    pub name: String,
    #[arg(value_parser = parse_date)]
    pub first: NaiveDate,
    /// It is included
    #[arg(value_parser = parse_date)]
    pub last: NaiveDate,
    /// Set a parameter for every run; may be repeated
    #[arg(long = "param", value_name = "NAME=VALUE", value_parser = assignment)]
    pub params: Vec<(String, String)>,
    /// Also run the dates that are done
    #[arg(long)]
    pub again: bool,
    /// Leave the runs to a server
    #[arg(long)]
    pub no_wait: bool,
}
