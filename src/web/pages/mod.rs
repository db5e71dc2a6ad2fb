//! One file for each page: its struct, which a template of the same name renders, and its handlers.

pub mod audit_list;
pub mod backfill;
pub mod calendar;
pub mod definition_list;
pub mod definition_show;
pub mod failure;
mod frame;
pub mod notice_list;
pub mod notice_show;
pub mod override_list;
mod pager;
pub mod parameter_list;
pub mod run_list;
pub mod run_log;
pub mod run_restart;
pub mod run_show;
pub mod run_start;
pub mod schedule_list;
pub mod schedule_show;
pub mod sign_in;
pub mod trace_show;
pub mod welcome;
