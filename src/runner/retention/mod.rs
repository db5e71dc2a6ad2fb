//! Purges, archives and restores.

pub mod archiving;
mod packer;
mod provenance;
pub mod purge;
pub mod restore;
mod selection;
