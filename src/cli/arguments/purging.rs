use chrono::NaiveDate;
use clap::{Args, Subcommand};

use crate::model::batch_id::BatchId;
use crate::model::param::parse_date;

#[derive(Args)]
pub struct Purge {
    pub policy: String,
    /// Take what was due on that day. A day to come is only previewed [default: today]
    #[arg(long, value_parser = parse_date)]
    pub date: Option<NaiveDate>,
    /// Count what is due, and delete nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Do not ask
    #[arg(long, short)]
    pub yes: bool,
}

#[derive(Subcommand)]
pub enum Policy {
    /// Each mart table's policy, and what is due next
    List,
    /// The jobs that create, read, update and delete each table's rows
    Matrix,
    /// What a purge or an archiving has done
    Receipt { id: BatchId },
}

#[derive(Subcommand)]
pub enum Hold {
    /// Those in force, and those that were lifted
    List,
    /// Hold a table, or some of its rows
    Create {
        name: String,
        #[command(flatten)]
        rows: Rows,
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
    /// End a hold
    Lift {
        name: String,
        /// Why, for the audit log
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
}

#[derive(Args)]
pub struct Rows {
    #[arg(long, value_name = "TABLE")]
    pub table: String,
    /// Only the rows that meet this condition
    #[arg(long = "where", value_name = "SQL", allow_hyphen_values = true)]
    pub condition: Option<String>,
    /// [default: that of the table's policy or load]
    #[arg(long, value_name = "NAME")]
    pub connection: Option<String>,
}
