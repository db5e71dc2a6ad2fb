//! The graph of jobs and datasets, and the events that it is made from.

pub mod events;
pub mod graph;
mod observing;
pub mod runs;
mod schema;
