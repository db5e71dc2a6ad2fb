//! One file for each page: its struct, which a template of the same name renders, and its handlers.

pub mod audit_list;
pub mod definition_list;
pub mod definition_show;
pub mod failure;
mod frame;
mod pager;
pub mod parameter_list;
pub mod run_list;
pub mod run_log;
pub mod run_restart;
pub mod run_show;
pub mod run_start;
pub mod sign_in;
pub mod trace_show;
pub mod welcome;
