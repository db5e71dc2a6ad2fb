use std::path::PathBuf;

use chrono::NaiveDate;
use clap::{Args, Subcommand, ValueEnum};

use super::ListOptions;

#[derive(Subcommand)]
pub enum Usage {
    /// Read the warehouses' tables, their sizes and PostgreSQL's counts of scans
    Collect {
        /// [default: each that a job writes to]
        #[arg(long, value_name = "NAME")]
        connection: Option<String>,
    },
    /// Count the statements in PostgreSQL's csvlog or jsonlog, or in a CSV of time, user and SQL
    Import(Import),
    /// What has been counted, with its source and its period
    Report(Report),
}

#[derive(Args)]
pub struct Import {
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// The warehouse that the statements ran in [default: warehouse]
    #[arg(long, value_name = "NAME")]
    pub connection: Option<String>,
    /// What the log calls that database [default: the connection's own]
    #[arg(long, value_name = "NAME")]
    pub database: Option<String>,
    /// Of times that have no offset [default: the project's]
    #[arg(long = "timezone", value_name = "ZONE")]
    pub zone: Option<String>,
    /// For times that do not start with the year, such as "%d/%m/%Y %H:%M"
    #[arg(long, value_name = "FORMAT")]
    pub time_format: Option<String>,
}

#[derive(Args)]
pub struct Report {
    pub kind: Kind,
    /// Only this table
    #[arg(long)]
    pub table: Option<String>,
    /// Count from this date; what has not been read since is dormant
    #[arg(long, value_name = "DATE")]
    pub since: Option<NaiveDate>,
    /// Print all of it as CSV
    #[arg(long, value_parser = ["csv"], conflicts_with = "json")]
    pub format: Option<String>,
    #[command(flatten)]
    pub options: ListOptions,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Kind {
    /// Queries, users, and the first and last access
    Tables,
    /// Queries on each day
    Days,
    /// Queries by the hour of the day
    Hours,
    /// The users who have run queries
    Readers,
    /// Scans of each index
    Indexes,
    /// Aggregates, beside the tables that they sum up
    Aggregates,
    /// Tables that nobody and nothing needs
    Dormant,
    /// Dormant columns of the tables that are read
    Columns,
    /// Sizes, growth and projections
    Volumes,
    /// What to change, and what that would save
    Advice,
    /// Statements that could not be followed
    Unparsed,
}
