//! Applies a project's DDL, takes it back, rehearses it, and finds what the loads still need.

mod alter;
mod mends;
pub mod rehearsal;
pub mod scripts;
