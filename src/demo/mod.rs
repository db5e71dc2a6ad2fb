//! The demo: a retail project, generated extracts, and a history of runs that really happen.

mod delays;
mod extracts;
mod readers;
mod releasing;
mod running;
pub mod setup;
