//! When unfinished work will end: what is left of it is played many times, with durations drawn from history.
//!
//! Times are seconds. It uses nothing else of this crate, so that the backtest can compile it by itself.

pub mod durations;
pub mod network;
mod regression;
pub mod signals;
pub mod statistics;
pub mod trials;
