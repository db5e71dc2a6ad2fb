//! What a server does besides answering requests.

pub mod boundaries;
pub mod briefing;
pub mod doctor;
pub mod duties;
mod folder;
pub mod metrics;
mod presence;
pub mod status;
pub mod watch;
