//! A PostgreSQL warehouse.

mod copy;
mod limits;
pub mod session;
mod tls;
