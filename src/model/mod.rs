//! Plain types, rights and pure rules. Nothing here does I/O or reads a clock.

pub mod batch_id;
pub mod column;
pub mod connection;
pub mod decimal;
pub mod definition;
pub mod error;
pub mod event;
pub mod flow;
pub mod layout;
pub mod listing;
pub mod moment;
pub mod name;
pub mod order;
pub mod param;
pub mod plan;
pub mod report;
pub mod role;
pub mod scope;
pub mod secret;
pub mod snapshot;
pub mod state;
pub mod table;
pub mod template;
pub mod wording;
