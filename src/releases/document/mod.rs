//! The data mart release document: one structure, put together from a candidate, and four ways to write it.

pub(super) mod compose;
pub mod formats;
pub(super) mod freezing;
pub mod markdown;
mod procedure;
mod readers;
mod safeguards;
mod sign_offs;
pub mod structure;
mod word;
