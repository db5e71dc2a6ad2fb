//! Puts a load's rows into its table, inside the transaction that the ledger has opened.
//!
//! Rows that can only be added go straight to the table. All others go to a temporary stage first, and are then
//! applied with a few statements over the whole set.

pub mod apply;
mod dimension;
mod fact;
mod lookups;
pub mod shape;
mod stage;
mod undo;
