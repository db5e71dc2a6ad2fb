//! Every command and flag, in a file named like the one that carries the command out. The doc comments are the help text.

pub mod accounts;
pub mod archives;
pub mod arrivals;
pub mod audit;
pub mod backout;
pub mod ddl;
pub mod history;
pub mod import;
pub mod lineage;
pub mod monitor;
pub mod notices;
pub mod operations;
pub mod parameters;
pub mod project;
pub mod purging;
pub mod rejects;
pub mod releases;
pub mod runs;
pub mod schedules;
pub mod schema;
pub mod serve;
pub mod trace;
pub mod transfers;
pub mod usage;

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueHint};
use strum::VariantArray;

use crate::model::batch_id::BatchId;
use crate::model::error::{Error, Result};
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
    Serve(serve::Serve),
    /// Run a job or a batch, and wait for it
    Run(runs::Run),
    /// Go on with a run from where it failed or was cut off
    Restart(runs::Restart),
    /// Stop a run, or one step of it, and wait until it has stopped
    Cancel { id: BatchId },
    /// Run a range of business dates, oldest first, until one fails
    Backfill(runs::Backfill),
    /// Take back a job's or a batch's loads, and leave their tables as before
    Backout(backout::Backout),
    /// Read, correct and resubmit the rows that a load has turned away
    #[command(subcommand)]
    Rejects(rejects::Rejects),
    /// Create, document, approve, promote or roll back a release
    #[command(subcommand)]
    Release(releases::Release),
    /// Score a release for the environment of --env, or without a version the marts that are live there
    Scorecard {
        version: Option<Version>,
        /// Only this live mart
        #[arg(long, value_name = "NAME", conflicts_with = "version")]
        mart: Option<String>,
    },
    /// Write the DDL that the loads need, and apply it in the first environment
    #[command(subcommand)]
    Ddl(ddl::Ddl),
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
    Mart(arrivals::Mart),
    /// Post on the arrival board
    #[command(subcommand)]
    Announcement(arrivals::Announcement),
    /// What decides how long a batch takes, and what would shorten it
    CriticalPath(monitor::CriticalPath),
    /// Project how long a load will take, from a sample; nothing is written
    Estimate(monitor::Estimate),
    /// List, preview, pause or resume schedules and triggers
    #[command(subcommand)]
    Schedule(schedules::Schedule),
    /// Read or acknowledge notices, or try a route
    #[command(subcommand)]
    Notice(notices::Notice),
    /// Override a parameter, a connection or a route for a while
    #[command(subcommand)]
    Override(parameters::Override),
    /// Write definitions from a crontab or a spreadsheet
    #[command(subcommand)]
    Job(import::Job),
    /// List runs, show one, or read its log
    #[command(subcommand)]
    History(history::History),
    /// Follow a batch ID or some rows back to their sources, or a batch ID or a file on to where its data is
    Trace(trace::Trace),
    /// What feeds each table and column, for this project's jobs and other tools'
    #[command(subcommand)]
    Lineage(lineage::Lineage),
    /// What is read and what is dormant, from statistics and query logs
    #[command(subcommand)]
    Usage(usage::Usage),
    /// List transfers, or show one
    #[command(subcommand)]
    Transfer(transfers::Transfer),
    /// The folders to which source systems push, and their tokens
    #[command(subcommand)]
    Inbox(transfers::Inbox),
    /// Encrypt a file and push it to an inbox, with the token in BACKROOM_TOKEN; needs no project
    Send(transfers::Send),
    /// Archive and delete the rows that are past their policy
    Purge(purging::Purge),
    /// How long each table's rows are kept, and which jobs touch them
    #[command(subcommand)]
    Policy(purging::Policy),
    /// Where incremental extracts have got to
    #[command(subcommand)]
    Watermark(parameters::Watermark),
    /// Legal holds, which keep rows from being deleted or overwritten
    #[command(subcommand)]
    Hold(purging::Hold),
    /// Make, find, verify, restore, refresh or destroy archives
    #[command(subcommand)]
    Archive(archives::Archive),
    /// Delete the repository's old logs and detail, and expired extracts, as a server does daily
    Prune {
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
    /// List parameters, or override one
    #[command(subcommand)]
    Param(parameters::Param),
    /// Store secrets, encrypted for one environment
    #[command(subcommand)]
    Secret(parameters::Secret),
    /// The environment's age keys
    #[command(subcommand)]
    Key(transfers::Key),
    /// Accounts for the web app and the API
    #[command(subcommand)]
    User(accounts::User),
    /// API tokens
    #[command(subcommand)]
    Token(accounts::Token),
    /// Give users further roles, in one environment or for a time
    #[command(subcommand)]
    Grant(accounts::Grant),
    /// Keep the working folder in step with a git remote
    #[command(subcommand)]
    Git(project::Git),
    /// Read, verify or sign the audit log
    #[command(subcommand)]
    Audit(audit::Audit),
    /// A warehouse's record of what was committed
    #[command(subcommand)]
    Ledger(operations::Ledger),
    /// Back up the repository and the keys, or restore them
    #[command(subcommand)]
    Backup(operations::Backup),
    /// Move the repository to another database
    #[command(subcommand)]
    Repository(operations::Repository),
    /// Check connections, ledgers, keys, executors, disk space and clocks
    Doctor,
    /// Carry out one order from standard input, and report on standard output
    Runner,
    /// Print the JSON Schema of a project's file or of the runner's protocol, or the API's OpenAPI document
    Schema { of: schema::Schema },
    /// Print a script that completes commands in a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct ListOptions {
    /// Only rows that contain this text
    #[arg(long, value_name = "TEXT")]
    pub search: Option<String>,
    /// The most rows to print [default: 50, or all with --json]
    #[arg(long, value_name = "N")]
    pub limit: Option<usize>,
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
