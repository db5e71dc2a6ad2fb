use std::path::PathBuf;

use clap::Subcommand;

use super::one_of;
use crate::model::definition::target::Mode;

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
    /// What its rows do to the table; `dimension` keeps their history
    #[arg(long, default_value = "append", value_parser = one_of::<Mode>())]
    pub mode: Mode,
    /// The column that tells rows apart, for a merge, a dimension or a fact; may be repeated
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    pub key: Vec<String>,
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
