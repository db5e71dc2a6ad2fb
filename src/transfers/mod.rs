//! The record of transfers, the inboxes to which source systems push, and the client that does so.

pub mod history;
pub mod inbox;
pub mod origins;
pub mod send;
pub mod upload;
