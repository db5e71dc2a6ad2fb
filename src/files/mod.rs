//! Users' data files, here or on a server: finding them, reading and writing them as streams, and parsing delimited
//! text into typed columns.

pub mod cells;
pub mod delimited;
pub mod delimited_output;
pub mod extracts;
pub mod file_path;
pub mod given;
mod heading;
pub mod meter;
mod numbers;
pub mod paths;
pub mod pending;
pub mod query_log;
mod records;
pub mod store;
pub mod text;
mod times;
pub mod wrapping;
