//! Backroom is the system of record for a data warehouse's ETL.
//!
//! Programs use it through its commands, its JSON API and the runner's protocol. The modules are private, and each
//! imports only from the layers below its own: see `docs/architecture.md`.

mod access;
mod archive;
mod arrivals;
mod audit;
mod backout;
mod backup;
mod cli;
mod context;
mod crypto;
mod demo;
mod dispatch;
mod editing;
mod files;
mod import;
mod lineage;
mod model;
mod monitor;
mod notify;
mod project;
mod releases;
mod repository;
mod retention;
mod runner;
mod runs;
mod schedule;
mod secrets;
mod service;
mod signals;
mod sql;
mod trace;
mod transfers;
mod usage;
mod warehouse;
mod web;

pub use cli::entry::main;
