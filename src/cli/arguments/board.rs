//! The commands for arrivals and for monitoring.

use chrono::NaiveDate;
use clap::{Args, Subcommand};

use super::assignment;
use crate::dispatch::estimate::MOST_SAMPLE_ROWS;
use crate::model::param::parse_date;

#[derive(Subcommand)]
pub enum Mart {
    /// Every mart, with its record and the accuracy of its forecasts
    List,
    /// A mart's tables and past arrivals
    Show { name: String },
    /// Have a user get mail about a mart
    Subscribe {
        name: String,
        /// [default: the owner of BACKROOM_TOKEN]
        #[arg(long)]
        user: Option<String>,
        /// Becomes the account's address
        #[arg(long)]
        email: Option<String>,
        /// Leave out the arrivals that were never in doubt
        #[arg(long)]
        only_delays: bool,
    },
    /// End a user's mail about a mart
    Unsubscribe {
        name: String,
        /// [default: the owner of BACKROOM_TOKEN]
        #[arg(long)]
        user: Option<String>,
    },
    /// Who gets mail about which mart
    Subscribers,
}

#[derive(Subcommand)]
pub enum Announcement {
    /// Those on the board
    List,
    /// Show a text on the board, and mail it to subscribers
    Post {
        text: String,
        /// [default: all]
        #[arg(long, value_name = "NAME")]
        mart: Option<String>,
        /// When it ends: 4h, "2 days", or "2024-05-29 14:30" [default: 24h]
        #[arg(long, value_name = "WHEN", alias = "until")]
        expires: Option<String>,
    },
    /// Take one off the board
    End { id: i64 },
}

#[derive(Args)]
pub struct CriticalPath {
    /// A batch
    pub name: String,
    /// What if this job were faster
    #[arg(long, value_name = "NAME")]
    pub job: Option<String>,
    /// How much of its time is saved [default: 50]
    #[arg(long, requires = "job")]
    pub percent: Option<f64>,
    /// What if this pool had another size
    #[arg(long, value_name = "NAME")]
    pub pool: Option<String>,
    /// [default: one more than it has]
    #[arg(long, requires = "pool")]
    pub slots: Option<u32>,
}

#[derive(Args)]
pub struct Estimate {
    /// A load, or a batch of them
    pub name: String,
    /// The business date [default: today]
    #[arg(long, value_parser = parse_date)]
    pub date: Option<NaiveDate>,
    /// Set a parameter; may be repeated
    #[arg(long = "param", value_name = "NAME=VALUE", value_parser = assignment)]
    pub params: Vec<(String, String)>,
    /// How many rows of each source to try
    #[arg(long, value_name = "ROWS", default_value_t = 200_000, value_parser = clap::value_parser!(i64).range(1..=MOST_SAMPLE_ROWS))]
    pub sample: i64,
}
