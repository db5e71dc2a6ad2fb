//! Users' data files: finding them, hashing them as they are read, and parsing delimited text into typed columns.

pub mod cells;
pub mod delimited;
mod heading;
mod numbers;
pub mod paths;
mod records;
mod times;
