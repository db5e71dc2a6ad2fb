//! Tells people what has happened.
//!
//! Events become notices and deliveries in one transaction with the outbox's cursor, so each does so once. A delivery
//! is tried until it works, so a crash in the middle of one can repeat it, but nothing is lost and no run waits.

mod command;
pub mod courier;
mod mail;
pub mod notices;
mod occasions;
mod routing;
mod sending;
mod subscribers;
mod webhook;
