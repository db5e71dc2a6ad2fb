//! The JSON API: one file for each noun, with its routes and their handlers. Lists are in `lists`, since pages share them.

mod accounts;
mod arrivals;
mod audit;
mod editing;
mod jobs;
pub mod lineage;
mod mending;
mod notices;
mod parameters;
pub mod releases;
mod retention;
mod runs;
mod schedules;
pub mod service;
mod transfers;
mod usage;

use super::route::Route;

pub fn routes() -> Vec<Route> {
    let parts = [
        accounts::routes(),
        arrivals::routes(),
        audit::routes(),
        editing::routes(),
        jobs::routes(),
        lineage::routes(),
        mending::routes(),
        notices::routes(),
        parameters::routes(),
        releases::routes(),
        retention::routes(),
        runs::routes(),
        schedules::routes(),
        service::routes(),
        transfers::routes(),
        usage::routes(),
    ];
    parts.into_iter().flatten().collect()
}
