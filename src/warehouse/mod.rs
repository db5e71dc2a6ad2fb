//! The user's database: its drivers and dialects, the ledger, and the set-based SQL of each mode of loading.

pub mod connection;
pub mod ddl;
pub mod dialect;
pub mod inquiry;
pub mod ledger;
pub mod load;
pub mod open;
mod postgres;
mod sqlite;
