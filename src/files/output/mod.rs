//! Writes a load's rows in a file target's format.

mod delimited;
mod fixed;
pub mod writer;
