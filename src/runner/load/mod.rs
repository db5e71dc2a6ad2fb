//! Runs a `load` job as one stream: parse, query, check, write in bulk, apply, commit.

mod admission;
mod arithmetic;
mod checks;
mod conform;
pub mod describe;
mod exact;
pub mod execute;
mod extract;
mod feed;
mod file_target;
mod flow;
mod input;
mod lineage;
mod lines;
mod mending;
mod microseconds;
mod query;
mod reading;
mod rejects;
mod remarks;
mod resubmitted;
mod rewriting;
mod sample;
mod source;
mod spill;
mod tables;
