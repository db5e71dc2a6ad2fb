//! Reads users' SQL: its statements, its `:name` parameters and the tables that it touches.

pub mod alter;
pub mod lineage;
pub mod query;
pub mod rollup;
pub mod row_filter;
pub mod script;
pub mod shape;
pub mod tables;
pub mod topic;
