use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Subcommand};

use super::one_of;
use crate::model::version::Version;
use crate::releases::document::formats::Format;

#[derive(Subcommand)]
pub enum Release {
    /// What a release of the last commit would hold, and the version that it calls for
    Propose,
    /// Tag the last commit, and store its snapshot
    Create {
        version: String,
        /// A change request's number; may be repeated
        #[arg(long = "change", value_name = "REQUEST")]
        changes: Vec<String>,
        #[command(flatten)]
        notes: Notes,
    },
    /// Add to a release's comments and one-time steps; this voids its approvals
    Note {
        version: Version,
        #[command(flatten)]
        notes: Notes,
        /// Take away those that it has first
        #[arg(long)]
        clear: bool,
    },
    /// Every release, newest first
    List,
    /// What is live in each environment
    Status,
    /// Promotions and rollbacks, newest first
    History,
    /// Print a release's document for the environment of --env
    Document {
        version: Version,
        /// [default: md, or by the name of --output]
        #[arg(long, value_parser = one_of::<Format>())]
        format: Option<Format>,
        /// Write it to this file
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
        /// For a release that was rolled back: a new draft, not the frozen one
        #[arg(long)]
        draft: bool,
    },
    /// As a release manager, approve a release for the environment of --env
    Approve {
        version: Version,
        /// Changes nothing: an approval asks no question
        #[arg(long, hide = true)]
        yes: bool,
    },
    /// Show the plan, and then make a release live in the environment of --env
    Promote {
        version: Version,
        /// As an admin, pass over the scorecard and the approval; the reason stays on the document
        #[arg(long, alias = "override", value_name = "REASON")]
        emergency: Option<String>,
        #[command(flatten)]
        consent: Consent,
    },
    /// Show what would be dropped, and then return the environment of --env to the release before
    Rollback {
        /// Run no down script
        #[arg(long)]
        keep_ddl: bool,
        /// Why, for the audit log
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
        #[command(flatten)]
        consent: Consent,
    },
    /// Write a release as one signed file, for an installation that has the environment of --env
    Export {
        version: Version,
        /// [default: PROJECT-VERSION-ENVIRONMENT.release]
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Check such a file against the trusted keys, and store its release
    Import { file: PathBuf },
    /// Print the public key that signs exports
    Signer,
    /// Tick off a one-time step in the environment of --env
    Tick {
        version: Version,
        /// Its number in the document
        step: usize,
    },
}

#[derive(Args)]
pub struct Notes {
    /// For the document; may be repeated
    #[arg(long = "comment", value_name = "TEXT")]
    pub comments: Vec<String>,
    /// What must be done once in each target before new schedules start; may be repeated
    #[arg(long = "step", value_name = "TEXT")]
    pub steps: Vec<String>,
}

#[derive(Args)]
pub struct Consent {
    /// Do not ask
    #[arg(long, short)]
    pub yes: bool,
    /// How long to wait for the runs that are running [default: 30m]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    pub wait: Option<Duration>,
}
