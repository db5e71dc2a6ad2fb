use clap::Args;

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
    /// Do not ask
    #[arg(long, short)]
    pub yes: bool,
}
