//! Releases: what changes, whether it is fit to go, who approves it, and the moves that make it live or take it back.
//!
//! A `Candidate` is a release facing one target. Its scorecard, its document and its promotion all come from that,
//! so what the document says is what promotion does.

pub mod approval;
pub mod candidate;
pub mod create;
pub mod ddl;
mod diff;
pub mod document;
mod drift;
mod evidence;
pub mod export;
pub mod files;
pub mod hard_coded;
mod impact;
pub mod import;
mod meaning;
mod migrations;
pub mod notes;
pub mod overview;
mod parameters;
mod parcel;
pub mod promotion;
mod record;
pub mod rollback;
pub mod scorecard;
pub mod switch;
