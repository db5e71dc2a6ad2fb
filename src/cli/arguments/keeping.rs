//! The commands for purges, holds and archives.

use std::path::PathBuf;

use chrono::NaiveDate;
use clap::{ArgGroup, Args, Subcommand};

use crate::model::batch_id::BatchId;
use crate::model::param::parse_date;
use crate::model::period::Period;

#[derive(Args)]
pub struct Purge {
    pub policy: String,
    /// Take what was due on that day. A day to come is only previewed [default: today]
    #[arg(long, value_parser = parse_date)]
    pub date: Option<NaiveDate>,
    /// Count what is due, and delete nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Go ahead without being asked
    #[arg(long)]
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

#[derive(Subcommand)]
pub enum Archive {
    /// Say whether a folder is a valid BagIt bag, and if not why; needs no project and no key
    Verify {
        path: String,
        /// Also require a signature by a key in this file, such as `backroom key signer` prints
        #[arg(long, value_name = "FILE")]
        signers: Option<PathBuf>,
    },
    #[command(flatten)]
    InAProject(InAProject),
}

#[derive(Subcommand)]
pub enum InAProject {
    /// Archive a table's rows, and leave them there
    Create {
        #[command(flatten)]
        rows: Rows,
        /// The folder for a copy; may be repeated [default: the policy's]
        #[arg(long, value_name = "FOLDER")]
        to: Vec<String>,
        /// Such as "10 years" [default: the policy's, or forever]
        #[arg(long, value_name = "PERIOD")]
        keep: Option<Period>,
        /// Encrypt to this recovery key and to the environment's; may be repeated [default: the policy's]
        #[arg(long = "recipient", value_name = "KEY")]
        recipients: Vec<String>,
        /// Also write the rows as Parquet [default: as the policy says]
        #[arg(long)]
        parquet: bool,
    },
    /// Archives, newest first
    List {
        #[arg(long, value_name = "TABLE")]
        table: Option<String>,
        /// Only those with rows from this date on
        #[arg(long, value_name = "DATE", value_parser = parse_date)]
        from: Option<NaiveDate>,
        /// Only those with rows up to this date
        #[arg(long, value_name = "DATE", value_parser = parse_date)]
        to: Option<NaiveDate>,
        /// Only those with rows of this batch ID
        #[arg(long, value_name = "BATCH_ID")]
        batch: Option<BatchId>,
        /// The most rows to print [default: 50, or all with --json]
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
    },
    /// An archive's copies and its chain of custody
    Show(Which),
    /// Check every copy against the record, as a server does by itself
    Check {
        /// Its ID, name or path [default: all]
        archive: Option<String>,
    },
    /// Rebuild a table from an archive
    Restore(Restore),
    /// Mend damaged copies, copy to new media, or migrate to new recipients or to Parquet
    #[command(group = ArgGroup::new("migration").multiple(true))]
    Refresh {
        #[command(flatten)]
        which: Which,
        /// Put a copy in this folder; may be repeated
        #[arg(long, value_name = "FOLDER")]
        to: Vec<String>,
        /// Then delete the copies that are elsewhere
        #[arg(long, requires = "to", conflicts_with = "migration")]
        retire: bool,
        /// Write a new archive for this recovery key and the environment's current key; may be repeated
        #[arg(long = "recipient", value_name = "KEY", group = "migration")]
        recipients: Vec<String>,
        /// Write a new archive that also has the rows as Parquet
        #[arg(long, group = "migration")]
        parquet: bool,
        /// Also open it with the private key in this file
        #[arg(long = "identity", value_name = "FILE", requires = "migration")]
        identities: Vec<PathBuf>,
    },
    /// As an auditor, approve the destruction of an archive that has expired
    Approve(Which),
    /// Delete every copy of an archive whose destruction is approved
    Destroy {
        #[command(flatten)]
        which: Which,
        /// Go ahead without being asked
        #[arg(long)]
        yes: bool,
    },
}

#[derive(Args)]
pub struct Which {
    /// Its ID, name or path
    pub archive: String,
}

#[derive(Args)]
pub struct Restore {
    pub path: String,
    /// The table to make, or an empty one to fill
    #[arg(long, value_name = "TABLE")]
    pub table: String,
    /// Restore the archive's rows of this dimension, and not its own table
    #[arg(long, value_name = "TABLE")]
    pub dimension: Option<String>,
    /// Add to the rows that the table has
    #[arg(long)]
    pub append: bool,
    /// Go ahead without being asked
    #[arg(long)]
    pub yes: bool,
    /// Also open it with the private key in this file, such as the recovery key
    #[arg(long = "identity", value_name = "FILE")]
    pub identities: Vec<PathBuf>,
    /// Require a signature by a key in this file
    #[arg(long, value_name = "FILE")]
    pub signers: Option<PathBuf>,
    /// [default: warehouse]
    #[arg(long, value_name = "NAME")]
    pub connection: Option<String>,
}
