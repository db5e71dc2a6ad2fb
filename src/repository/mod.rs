//! Backroom's own database, on SQLite or PostgreSQL.
//!
//! Writers take turns on both, so what a write transaction reads stays true until it commits, and the numbers of
//! events, audit entries and log lines rise in the order of their commits.

pub mod adoptions;
mod alarms;
pub mod announcements;
pub mod archives;
pub mod assays;
pub mod attempts;
pub mod audit;
mod backend;
pub mod columns;
pub mod corrections;
pub mod db;
pub mod deliveries;
pub mod dump;
pub mod events;
mod fates;
pub mod grants;
pub mod holds;
mod id_lists;
pub mod job_lineage;
pub mod leases;
pub mod ledger_marks;
pub mod lineage;
pub mod loads;
pub mod logs;
pub mod migrate;
pub mod moves;
pub mod notices;
mod overrides;
pub mod pool;
pub mod promises;
pub mod pruning;
pub mod receipts;
pub mod releases;
pub mod runs;
pub mod schedules;
mod schema;
pub mod secrets;
pub mod servers;
pub mod sign_in_tries;
mod signals;
pub mod slots;
mod snapshots;
pub mod standstill;
pub mod subscriptions;
pub mod transfers;
pub mod usage;
pub mod users;
