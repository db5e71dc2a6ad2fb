//! Users' data files, here or on a server: finding them, reading and writing them as streams, and parsing them into
//! typed columns.

pub mod builder;
pub mod cells;
pub mod expansion;
pub mod extracts;
pub mod file_path;
pub mod formats;
pub mod given;
pub mod impersonation;
pub mod local;
pub mod meter;
pub mod numbers;
pub mod output;
pub mod paths;
pub mod pending;
mod plain;
pub mod query_log;
mod record;
mod relay;
pub mod spool;
pub mod store;
pub mod table_file;
pub mod text;
mod times;
mod trailer;
mod typing;
pub mod wrapping;
pub mod zip_file;
