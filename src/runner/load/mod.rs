//! Runs a `load` job as one stream: parse, query, check, write in bulk, apply, commit.

mod arithmetic;
mod checks;
mod exact;
pub mod execute;
mod query;
mod rejects;
mod source;
