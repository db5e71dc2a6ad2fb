//! Where data has come from and where it has gone, run by run.

pub mod batch;
pub mod dataset;
pub mod evidence;
mod forward;
mod records;
pub mod report;
mod rows;
pub mod step;
mod upstream;
