//! What a server does besides answering requests.

pub mod boundaries;
pub mod duties;
mod folder;
pub mod metrics;
pub mod status;
pub mod watch;
