//! What has been counted of each warehouse's use.

pub mod reading;
pub mod recording;
mod schema;
