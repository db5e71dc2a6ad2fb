//! The web app and the API, on a real server.

mod access;
mod api;
mod board;
pub mod in_a_browser;
mod lists;
mod pages;
mod releases;
mod schedules;
