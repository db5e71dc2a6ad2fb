//! The demo: a retail project, generated extracts, and a history of runs that really happen.

mod extracts;
pub mod setup;
