//! Follows values through SQL, from the columns that it reads to those that it writes.
//!
//! A column's origins are the columns in the expression that gives it. Those that only filter, join, group or sort are
//! not among them, though their tables are inputs.

mod expressions;
mod queries;
pub mod reads;
pub mod relation;
pub mod statements;
pub mod tracer;
