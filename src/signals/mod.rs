//! Looks for signals: files and rows whose appearance means that data is ready.
//!
//! Waits and triggers share this. It only looks: they consume what it finds, in their own transactions.

pub mod dates;
pub mod files;
pub mod lookout;
mod rows;
pub mod source;
