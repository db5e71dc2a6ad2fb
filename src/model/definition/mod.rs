//! The definitions of a project, as its TOML files give them.
//!
//! Every table denies unknown keys, and none is flattened or untagged: either would lose the line of a mistake.

pub mod batch;
pub mod environment;
pub mod job;
pub mod load;
pub mod mart;
pub mod policy;
pub mod settings;
pub mod values;
