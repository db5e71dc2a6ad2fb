//! Puts a load's rows into its table, inside the transaction that the ledger has opened.
//!
//! Rows that can only be added go straight to the table. All others go to a temporary stage first, and are then
//! applied with a few statements over the whole set. In the SQL, `s` is the source's row and `t` the table's.

pub mod aggregate;
pub mod apply;
mod aside;
pub mod blueprint;
mod bridge;
pub mod checks;
mod dimension;
mod directory;
mod fixtures;
mod hierarchy;
mod history;
mod join;
mod keyed;
pub mod loader;
mod lookups;
pub mod own;
mod partitions;
mod receiving;
pub mod residue;
mod rollup;
mod rounds;
mod seen;
pub mod shape;
pub mod stage;
mod swapping;
pub mod undo;
