//! The definitions of a project, as its TOML files give them.
//!
//! Every table denies unknown keys, and none is flattened or untagged: either would lose the line of a mistake.

pub mod batch;
pub mod calendar;
pub mod environment;
pub mod file_server;
pub mod inbox;
pub mod job;
pub mod kubernetes;
pub mod load;
pub mod mart;
pub mod notify;
pub mod policy;
pub mod schedule;
pub mod settings;
mod sieve;
pub mod sign_on;
pub mod signal;
pub mod source;
pub mod spellings;
pub mod target;
pub mod transfer;
pub mod values;
