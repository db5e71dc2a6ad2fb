//! What people do with runs: start, restart, cancel and read them, and set what they run with.
//! Running them is the dispatcher's work.

pub mod aftermath;
pub mod again;
pub mod backfill;
pub mod cancel;
pub mod catalog;
pub mod corrections;
pub mod executor;
pub mod file_access;
pub mod history;
pub mod ledgers;
pub mod log;
pub mod observation;
pub mod orders;
pub mod outcome;
pub mod overrides;
pub mod parameters;
pub mod recovery;
pub mod reject_files;
pub mod rejects;
pub mod restart;
pub mod retention;
pub mod start;
pub mod surroundings;
pub mod watermarks;
