//! The project in git.

pub mod local;
pub mod merging;
mod remote;
pub mod revisions;
