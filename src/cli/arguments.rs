//! Every command and flag. The doc comments are the help text.

pub mod board;
pub mod keeping;
pub mod mending;
pub mod operating;
pub mod releasing;
pub mod team;
pub mod tracing;
pub mod transferring;
pub mod unattended;
pub mod usage;

use std::path::PathBuf;

use chrono::NaiveDate;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueEnum, ValueHint};
use strum::VariantArray;

use crate::model::batch_id::BatchId;
use crate::model::error::{Error, Result};
use crate::model::param::parse_date;
use crate::model::state::RunState;
use crate::model::version::Version;

/// The system of record for a data warehouse's ETL.
#[derive(Parser)]
#[command(name = "backroom", version, max_term_width = 110)]
#[command(after_help = "Exit status: 0 done, 1 failed or refused, 2 a wrong call or an invalid project.")]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
pub struct Common {
    /// The project's folder [default: here]
    #[arg(long, global = true, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub project: Option<PathBuf>,
    /// The environment [default: the first]
    #[arg(long, global = true, value_name = "NAME")]
    pub env: Option<String>,
    /// Print the result as JSON
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Write a retail project, load some past days, and serve it
    Demo {
        /// [default: backroom-demo]
        dir: Option<PathBuf>,
        /// Stop after the loads
        #[arg(long)]
        no_serve: bool,
        /// [default: 127.0.0.1:8420, or else a free port]
        #[arg(long, value_name = "ADDRESS")]
        listen: Option<String>,
    },
    /// Make a small working project under git
    Init {
        /// [default: here]
        dir: Option<PathBuf>,
    },
    /// Report every problem in the project's definitions
    Check,
    /// Serve the web app and the API, keep the schedules, run what is queued, and send notices
    Serve(team::Serve),
    /// Run a job or a batch, and wait for it
    Run(Run),
    /// Go on with a run from where it failed or was cut off
    Restart(Restart),
    /// Stop a run, or one step of it, and wait until it has stopped
    Cancel { id: BatchId },
    /// Run a range of business dates, oldest first, until one fails
    Backfill(unattended::Backfill),
    /// Take back a job's or a batch's loads, and leave their tables as before
    Backout(mending::Backout),
    /// Read, correct and resubmit the rows that a load has turned away
    #[command(subcommand)]
    Rejects(mending::Rejects),
    /// Create, document, approve, promote or roll back a release
    #[command(subcommand)]
    Release(releasing::Release),
    /// Score a release for the environment of --env, or without a version the marts that are live there
    Scorecard {
        version: Option<Version>,
        /// Only this live mart
        #[arg(long, value_name = "NAME", conflicts_with = "version")]
        mart: Option<String>,
    },
    /// Write the DDL that the loads need, and apply it in the first environment
    #[command(subcommand)]
    Ddl(releasing::Ddl),
    /// When each mart's data is promised and expected
    Arrivals {
        /// A business date [default: what is due today, and what is still missing]
        #[arg(long)]
        date: Option<String>,
        /// Only this mart, with its next promise too
        #[arg(long, value_name = "NAME")]
        mart: Option<String>,
    },
    /// Marts, their record and their subscribers
    #[command(subcommand)]
    Mart(board::Mart),
    /// Post on the arrival board
    #[command(subcommand)]
    Announcement(board::Announcement),
    /// What decides how long a batch takes, and what would shorten it
    CriticalPath(board::CriticalPath),
    /// Project how long a load will take, from a sample; nothing is written
    Estimate(board::Estimate),
    /// List, preview, pause or resume schedules and triggers
    #[command(subcommand)]
    Schedule(unattended::Schedule),
    /// Read or acknowledge notices, or try a route
    #[command(subcommand)]
    Notice(unattended::Notice),
    /// Override a parameter, a connection or a route for a while
    #[command(subcommand)]
    Override(unattended::Override),
    /// Write definitions from a crontab or a spreadsheet
    #[command(subcommand)]
    Job(unattended::Job),
    /// List runs, show one, or read its log
    #[command(subcommand)]
    History(History),
    /// Follow a batch ID or some rows back to their sources, or a batch ID or a file on to where its data is
    Trace(tracing::Trace),
    /// What feeds each table and column, for this project's jobs and other tools'
    #[command(subcommand)]
    Lineage(tracing::Lineage),
    /// What is read and what is dormant, from statistics and query logs
    #[command(subcommand)]
    Usage(usage::Usage),
    /// List transfers, or show one
    #[command(subcommand)]
    Transfer(transferring::Transfer),
    /// The folders to which source systems push, and their tokens
    #[command(subcommand)]
    Inbox(transferring::Inbox),
    /// Encrypt a file and push it to an inbox, with the token in BACKROOM_TOKEN; needs no project
    Send(transferring::Send),
    /// Archive and delete the rows that are past their policy
    Purge(keeping::Purge),
    /// How long each table's rows are kept, and which jobs touch them
    #[command(subcommand)]
    Policy(keeping::Policy),
    /// Where incremental extracts have got to
    #[command(subcommand)]
    Watermark(unattended::Watermark),
    /// Legal holds, which keep rows from being deleted or overwritten
    #[command(subcommand)]
    Hold(keeping::Hold),
    /// Make, find, verify, restore, refresh or destroy archives
    #[command(subcommand)]
    Archive(keeping::Archive),
    /// Delete the repository's old logs and detail, and expired extracts, as a server does daily
    Prune,
    /// List parameters, or override one
    #[command(subcommand)]
    Param(Param),
    /// Store secrets, encrypted for one environment
    #[command(subcommand)]
    Secret(Secret),
    /// The environment's age keys
    #[command(subcommand)]
    Key(Key),
    /// Accounts for the web app and the API
    #[command(subcommand)]
    User(team::User),
    /// API tokens
    #[command(subcommand)]
    Token(team::Token),
    /// Give users further roles, in one environment or for a time
    #[command(subcommand)]
    Grant(team::Grant),
    /// Keep the working folder in step with a git remote
    #[command(subcommand)]
    Git(team::Git),
    /// Read, verify or sign the audit log
    #[command(subcommand)]
    Audit(tracing::Audit),
    /// A warehouse's record of what was committed
    #[command(subcommand)]
    Ledger(operating::Ledger),
    /// Back up the repository and the keys, or restore them
    #[command(subcommand)]
    Backup(operating::Backup),
    /// Move the repository to another database
    #[command(subcommand)]
    Repository(operating::Repository),
    /// Check connections, ledgers, keys, executors, disk space and clocks
    Doctor,
    /// Carry out one order from standard input, and report on standard output
    Runner,
    /// Print a JSON Schema of the runner's protocol, or the API's OpenAPI document
    Schema { of: Schema },
    /// Print a script that completes commands in a shell
    Completions { shell: clap_complete::Shell },
}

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
pub struct Window {
    /// Only rows that contain this text
    #[arg(long, value_name = "TEXT")]
    pub search: Option<String>,
    /// The most rows to print [default: 50, or all with --json]
    #[arg(long, value_name = "N")]
    pub limit: Option<usize>,
}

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
        window: Window,
    },
    /// A run, with its steps and attempts
    Show { id: BatchId },
    /// The rows that a load has turned away, as JSON lines, decrypted if need be
    Rejects { id: BatchId },
    /// What a run and its steps printed
    Log {
        id: BatchId,
        /// Go on printing until the run ends
        #[arg(long, short, conflicts_with = "json")]
        follow: bool,
    },
}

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
        terms: unattended::Terms,
    },
    /// Take an override away
    Unset { name: String },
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

#[derive(Subcommand)]
pub enum Key {
    /// Print the recipient, which is the key's public half
    Show,
    /// Print the public key that signs archives and checkpoints, as a line for a file of allowed signers
    Signer,
    /// Every key that opens files, by its recipient
    List,
    /// Make a new key, and encrypt the secrets to it; the old ones still open what they did
    Rotate,
    /// Also open files with an SSH private key or an age identity, read from standard input
    Import,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Schema {
    Order,
    Report,
    Api,
    Routes,
}

pub fn assignment(text: &str) -> Result<(String, String)> {
    let (name, value) = text.split_once('=').ok_or_else(|| Error::invalid("write it as NAME=VALUE"))?;
    Ok((name.trim().to_owned(), value.to_owned()))
}

/// Lets help and completions list an enum's words, without the model knowing clap.
fn one_of<T>() -> impl TypedValueParser<Value = T>
where
    T: VariantArray + Copy + Send + Sync + Into<&'static str> + std::str::FromStr<Err = strum::ParseError>,
{
    PossibleValuesParser::new(T::VARIANTS.iter().map(|word| (*word).into())).try_map(|word| word.parse::<T>())
}
