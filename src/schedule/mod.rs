//! Starts batches by the clock and by signals, and tells people what is coming.
//!
//! Nothing here is true only in memory: a start commits together with the slot or the signal that it uses up. So any
//! number of servers can do this at once, and any of them can die.

pub mod calendar;
pub mod keeper;
pub mod overview;
pub mod pausing;
mod slots;
pub mod trigger;
