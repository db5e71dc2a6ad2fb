//! One graph of jobs and datasets, from our own runs and from what other tools report.

pub mod backlog;
pub mod catalog;
mod composing;
mod dbt;
pub mod emitting;
pub mod export;
pub mod graph;
pub mod import;
pub mod intake;
mod parsing;
pub mod walk;
