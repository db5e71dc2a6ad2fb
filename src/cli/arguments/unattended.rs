//! The commands for what runs with nobody at the keyboard.

use std::path::PathBuf;

use chrono::NaiveDate;
use clap::{Args, Subcommand};

use super::{Window, assignment, one_of};
use crate::model::overrides::OverrideKind;
use crate::model::param::parse_date;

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

#[derive(Subcommand)]
pub enum Schedule {
    /// Every batch that starts by itself, with its next start
    List(Window),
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
        window: Window,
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

#[derive(Subcommand)]
pub enum Notice {
    /// Notices, newest first
    List(Window),
    /// A notice, and how far each of its deliveries has got
    Show { id: i64 },
    /// Take a notice in hand, so that it goes to no further support level
    #[command(visible_alias = "ack")]
    Acknowledge { id: i64 },
    /// Send a notice along a route, and say whether that worked
    Test { route: String },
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
    #[arg(long, value_name = "WHEN", alias = "until")]
    pub expires: Option<String>,
}

#[derive(Subcommand)]
pub enum Job {
    /// Write a load job for files like this one, with the columns, types and formats that it seems to have
    Create(Sample),
    /// Write jobs and scheduled batches, and list what could not be carried over
    #[command(subcommand)]
    Import(Import),
}

#[derive(clap::Args)]
pub struct Sample {
    pub name: String,
    #[arg(long, value_name = "FILE")]
    pub sample: PathBuf,
    /// The COBOL copybook that describes its records
    #[arg(long, value_name = "FILE")]
    pub copybook: Option<PathBuf>,
    /// Such as windows-1252 or cp037
    #[arg(long, value_name = "NAME")]
    pub encoding: Option<String>,
    /// Of a workbook [default: the first]
    #[arg(long, value_name = "NAME")]
    pub sheet: Option<String>,
    /// The XML element that is one row
    #[arg(long, value_name = "NAME")]
    pub record: Option<String>,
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
pub enum Import {
    /// From a crontab
    Crontab {
        file: PathBuf,
        /// Its lines name a user before the command, as in /etc/crontab
        #[arg(long)]
        system: bool,
    },
    /// From a spreadsheet of jobs, times and dependencies, saved as CSV or .xlsx
    Csv {
        file: PathBuf,
        /// Such as windows-1252 [default: UTF-8]
        #[arg(long, value_name = "NAME")]
        encoding: Option<String>,
    },
}
