//! The audit log: its entries, the check of its chain, and checkpoints to keep elsewhere.

pub mod checkpoint;
pub mod entries;
pub mod verification;
