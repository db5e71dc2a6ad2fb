use chrono::NaiveDate;
use clap::Args;

use super::assignment;
use crate::dispatch::estimate::MOST_SAMPLE_ROWS;
use crate::model::param::parse_date;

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
    #[arg(long = "sample-rows", value_name = "ROWS", default_value_t = 200_000, value_parser = clap::value_parser!(i64).range(1..=MOST_SAMPLE_ROWS))]
    pub sample: i64,
}
