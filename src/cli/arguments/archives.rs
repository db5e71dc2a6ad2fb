use std::path::PathBuf;

use chrono::NaiveDate;
use clap::{ArgGroup, Args, Subcommand};

use super::ListOptions;
use super::purging::Rows;
use crate::model::batch_id::BatchId;
use crate::model::param::parse_date;
use crate::model::period::Period;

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
        batch_id: Option<BatchId>,
        #[command(flatten)]
        options: ListOptions,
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
        /// Do not ask
        #[arg(long, short, requires = "retire")]
        yes: bool,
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
    /// As an auditor, approve the destruction of an archive that has expired or been superseded
    Approve(Which),
    /// Delete every copy of an archive whose destruction is approved
    Destroy {
        #[command(flatten)]
        which: Which,
        /// Do not ask
        #[arg(long, short)]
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
    /// Do not ask
    #[arg(long, short)]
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
