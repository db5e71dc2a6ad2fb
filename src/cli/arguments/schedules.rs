use clap::Subcommand;

use super::ListOptions;

#[derive(Subcommand)]
pub enum Schedule {
    /// Every batch that starts by itself, with its next start
    List(ListOptions),
    /// The coming starts, each with its business date and window
    Preview {
        name: String,
        /// As 2024-05-29T00:00:00Z, or by the schedule's clock without the Z [default: now]
        #[arg(long, value_name = "INSTANT")]
        after: Option<String>,
        /// [default: 10]
        #[arg(long, value_name = "N")]
        count: Option<usize>,
    },
    /// What became of the past slots, newest first
    History {
        name: String,
        #[command(flatten)]
        options: ListOptions,
    },
    /// Start nothing until it is resumed
    Pause {
        name: String,
        /// Why, for the audit log
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// Go on from now; the slots of the pause stay skipped
    Resume { name: String },
}
