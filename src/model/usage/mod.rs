//! What a warehouse holds, and what has been seen of its use.

pub mod counters;
pub mod inventory;
pub mod record;
pub mod tally;
