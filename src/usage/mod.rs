//! What is read, what is dormant, and what to change because of it.

pub mod collect;
mod feeding;
pub mod import;
mod interpreter;
pub mod picture;
pub mod reports;
mod workload;
