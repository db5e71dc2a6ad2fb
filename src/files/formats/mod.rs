//! A reader for each format. All of them give records of text.

mod arrays;
mod cobol_fields;
mod columnar;
mod decoding;
mod delimited;
mod fixed;
#[cfg(test)]
mod fuzzing;
mod headed;
pub mod heading;
mod jsonl;
mod keyed;
mod lines;
mod mainframe;
mod opening;
pub mod splitting;
mod xlsx;
mod xml;

pub use opening::{Body, open};
