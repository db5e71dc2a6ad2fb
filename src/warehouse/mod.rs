//! The user's database: its drivers and dialects, the ledger, and the set-based SQL of each mode of loading.

pub mod backout;
pub mod catalog;
pub mod commits;
pub mod connection;
pub mod ddl;
pub mod dialect;
pub mod expiry;
pub mod extraction;
pub mod holds;
pub mod inputs;
pub mod inquiry;
pub mod inventory;
pub mod ledger;
pub mod load;
pub mod open;
mod postgres;
pub mod references;
mod sqlite;
mod sqlite_bulk;
mod sqlite_csv;
mod sqlite_functions;
mod sqlite_insertion;
pub mod statistics;
pub mod structure;
pub mod watermarks;
pub mod writes;
