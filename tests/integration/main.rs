//! The product as its users meet it: the real binary, real databases, a real server and a real browser.

#![allow(clippy::unwrap_used, reason = "a failed step of a test should stop it")]

#[macro_use]
mod support;

mod audit;
mod batches;
mod check;
mod commands;
mod crashes;
mod layering;
mod load_cases;
mod loads;
mod parameters;
mod postgres;
mod purchasing;
mod restarts;
mod runner;
mod secrets;
mod stopping;
mod web;
