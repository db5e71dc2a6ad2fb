//! Runs what has been queued: hands each attempt to an executor as an order, and records what comes back.
//!
//! One driver works on one outermost run, under its lease. Each attempt has a thread that attends to it.

mod attendant;
mod child;
mod crowd;
pub mod ddl;
pub mod dispatcher;
mod driver;
pub mod dry_run;
pub mod estimate;
mod executor;
mod gates;
mod hearing;
mod journal;
mod kubernetes;
pub mod preview;
pub mod probe;
mod tree;
mod waiter;
