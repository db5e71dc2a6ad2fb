//! Runs a `transfer` job: every file, then the sentinel, and only then the originals.

mod copy;
pub mod execute;
mod plan;
