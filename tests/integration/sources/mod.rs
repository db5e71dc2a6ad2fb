//! What loads read besides delimited text, and the files and large tables that they write.

mod commands;
mod containers;
mod file_targets;
mod large_tables;
mod mainframe;
mod parquet_files;
mod queries;
mod samples;

use crate::support::assert_has;
use crate::support::project::{Project, text};

/// The job `j`, which replaces the table `t` with its source `s`.
fn replacing<'a>(project: &'a Project, source: &str) -> &'a Project {
    project.job("j", &format!("[load.from.s]\n{source}\n[load.into]\ntable = 't'\nmode = 'replace'"))
}

#[track_caller]
fn fails_with(project: &Project, part: &str) {
    assert_has(text(&project.fails("run j")["error"]), part);
}
