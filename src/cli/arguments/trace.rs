use clap::{ArgGroup, Args};

use super::one_of;
use crate::model::batch_id::BatchId;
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
