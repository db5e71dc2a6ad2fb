//! A project: its files as a snapshot, the definitions in them, and the checks that they must pass.

pub mod check;
pub mod contents;
pub mod ddl;
pub mod document;
pub mod facts;
mod filling;
pub mod git;
pub mod mappings;
pub mod placements;
pub mod problem;
pub mod scaffold;
pub mod shell_text;
pub mod snapshot;
pub mod supply;
