//! Backroom's own database, on SQLite or PostgreSQL.
//!
//! Writers take turns on both, so what a write transaction reads stays true until it commits, and the numbers of
//! events, audit entries and log lines rise in the order of their commits.

pub mod attempts;
pub mod audit;
mod backend;
pub mod columns;
pub mod db;
pub mod events;
pub mod leases;
pub mod ledger_marks;
pub mod lineage;
pub mod logs;
mod migrate;
pub mod overrides;
pub mod pool;
pub mod runs;
mod schema;
pub mod secrets;
mod snapshots;
pub mod users;
