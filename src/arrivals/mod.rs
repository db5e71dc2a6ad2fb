//! When each mart's data will come: its promises, how they stand, and what is forecast.
//!
//! The board is worked out from the recorded loads and runs whenever it is asked for. Only the watcher writes: what
//! has been told and forecast, and which promises were kept.

pub mod agenda;
pub mod announcements;
pub mod board;
mod evidence;
mod forecasts;
pub mod marts;
mod outside;
mod reasons;
mod simulation;
pub mod subscriptions;
mod supply;
pub mod timetable;
mod underway;
pub mod watcher;
