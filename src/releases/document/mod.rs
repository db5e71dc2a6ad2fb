//! The data mart release document: one structure, put together from a candidate, and four ways to write it.

pub(super) mod compose;
pub mod formats;
mod markdown;
mod procedure;
pub mod structure;
mod word;
