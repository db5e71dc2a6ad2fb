//! Runs a `load` job as one stream: parse, query, check, write in bulk, apply, commit.

mod arithmetic;
mod checks;
pub mod describe;
mod exact;
pub mod execute;
mod extract;
mod file_target;
mod input;
mod lineage;
mod microseconds;
mod query;
mod rejects;
mod rewriting;
mod sample;
mod source;
mod spill;
