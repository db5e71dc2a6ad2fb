//! Copies of the repository: backups, their restoration, and the move to another database.

pub mod create;
mod file;
mod keys;
pub mod moving;
pub mod reconcile;
pub mod restore;
pub mod survey;

pub use file::Manifest;
