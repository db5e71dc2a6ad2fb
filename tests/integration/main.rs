//! The product as its users meet it: the real binary, real databases, a real server and a real browser.

#![allow(clippy::unwrap_used, reason = "a failed step of a test should stop it")]

#[macro_use]
mod support;

mod arrivals;
mod audit;
mod backfills;
mod batches;
mod check;
mod commands;
mod crashes;
mod dimensional;
mod forecasts;
mod imports;
mod journeys;
mod layering;
mod lineage;
mod load_cases;
mod loads;
mod mail;
mod manual;
mod monitoring;
mod notices;
mod operations;
mod overrides;
mod parameters;
mod postgres;
mod purchasing;
mod releases;
mod restarts;
mod retention;
mod runner;
mod schedules;
mod secrets;
mod signals;
mod sources;
mod stopping;
mod team;
mod transfers;
mod usage;
mod web;
