//! A PostgreSQL warehouse.

mod copy;
pub mod session;
mod tls;
