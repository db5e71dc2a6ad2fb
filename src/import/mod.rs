//! Writes definitions from what a team has today, and lists what it could not carry over.

pub mod crontab;
pub mod draft;
mod grouping;
mod guessing;
mod headings;
mod passwords;
pub mod sample;
pub mod sheet;
mod times;
