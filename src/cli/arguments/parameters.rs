use clap::{Args, Subcommand};

use super::one_of;
use crate::model::overrides::OverrideKind;

#[derive(Subcommand)]
pub enum Param {
    /// Every parameter, with where it is declared
    List,
    /// Override a parameter for the runs that start from now on
    Set {
        /// The name, or NAME=VALUE
        name: String,
        #[arg(allow_negative_numbers = true)]
        value: Option<String>,
        #[command(flatten)]
        terms: Terms,
    },
    /// Take an override away
    Unset { name: String },
}

#[derive(Subcommand)]
pub enum Override {
    /// The overrides that are in force
    List,
    /// Runs that start from now on get the value
    Set {
        #[arg(value_parser = one_of::<OverrideKind>())]
        kind: OverrideKind,
        name: String,
        /// For a route: e-mail addresses, another route, or `nobody`
        #[arg(allow_negative_numbers = true)]
        value: String,
        #[command(flatten)]
        terms: Terms,
    },
    /// Take an override away before it expires
    Unset {
        #[arg(value_parser = one_of::<OverrideKind>())]
        kind: OverrideKind,
        name: String,
    },
}

/// A protected environment needs both.
#[derive(Args)]
pub struct Terms {
    /// Why, for the audit log
    #[arg(long, value_name = "TEXT")]
    pub reason: Option<String>,
    /// When it ends: 4h, "2 days", or "2024-05-29 14:30"
    #[arg(long, value_name = "WHEN")]
    pub expires: Option<String>,
}

#[derive(Subcommand)]
pub enum Watermark {
    /// How far each query source has been loaded
    Show { job: Option<String> },
    /// Have the next load take the rows above this value
    Set {
        job: String,
        #[arg(required_unless_present = "start", allow_negative_numbers = true)]
        value: Option<String>,
        /// Go back to the `start` that the job has
        #[arg(long, conflicts_with = "value")]
        start: bool,
        /// Where the job has several with a watermark
        #[arg(long, value_name = "NAME")]
        source: Option<String>,
    },
}

#[derive(Subcommand)]
pub enum Secret {
    /// The names of the secrets that are stored or needed
    List,
    /// Store a secret, read from standard input
    Set { name: String },
    /// Delete a stored secret
    Unset { name: String },
}
