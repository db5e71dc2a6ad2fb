//! The shared runner: reads one order, does it, and writes numbered reports.
//!
//! It knows neither the repository nor the project. It stops, with everything that it started, when it gets
//! SIGTERM or when nobody reads its reports any more.

mod attempt;
mod backout;
mod ddl;
mod group;
mod lineage;
mod load;
mod mark;
pub mod obey;
mod reporter;
mod resources;
mod retention;
mod script;
mod shell;
mod transaction;
mod transfer;
mod transfer_record;
mod workspace;
