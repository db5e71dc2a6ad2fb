use chrono::NaiveDate;
use clap::Subcommand;

use super::{ListOptions, one_of};
use crate::model::batch_id::BatchId;
use crate::model::param::parse_date;
use crate::model::state::RunState;

#[derive(Subcommand)]
pub enum History {
    /// Outermost runs, newest first
    List {
        /// The runs of this job or batch, also those inside other runs
        #[arg(long)]
        name: Option<String>,
        #[arg(long, value_parser = one_of::<RunState>())]
        state: Option<RunState>,
        /// The business date
        #[arg(long, value_parser = parse_date)]
        date: Option<NaiveDate>,
        #[command(flatten)]
        options: ListOptions,
    },
    /// A run, with its steps and attempts
    Show { id: BatchId },
    /// What a run and its steps printed
    Log {
        id: BatchId,
        /// Go on printing until the run ends
        #[arg(long, short, conflicts_with = "json")]
        follow: bool,
    },
}
