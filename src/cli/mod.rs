//! The command line. A command parses its arguments, calls one operation and prints what comes back.
//!
//! Results go to standard output, and everything else to standard error.

mod accounts;
mod archives;
mod arguments;
mod arrivals;
mod audit;
mod backout;
mod ddl;
pub mod entry;
mod history;
mod import;
mod invocation;
mod lineage;
mod monitor;
mod notices;
mod operations;
mod parameters;
mod progress;
mod project;
mod purging;
mod rejects;
mod release_text;
mod releases;
mod run_text;
mod runs;
mod schedules;
mod schema;
mod serve;
mod terminal;
mod trace;
mod transfers;
mod usage;
