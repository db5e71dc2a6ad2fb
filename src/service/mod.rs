//! What a server does besides answering requests.

pub mod duties;
mod folder;
pub mod status;
