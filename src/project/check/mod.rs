//! The checks that go beyond one file's shape. They never stop at the first problem.

mod batches;
mod connections;
mod ddl;
mod environments;
mod files;
mod findings;
mod installation;
mod jobs;
mod loads;
mod marts;
mod notices;
pub mod params;
mod schedules;
mod signals;
mod sources;
mod targets;

use findings::Findings;

use super::contents::Project;
use crate::model::snapshot::Snapshot;

pub fn checked(snapshot: Snapshot) -> Project {
    let mut project = Project::parse(snapshot);
    let mut findings = Findings::new(&project);
    environments::check(&mut findings);
    jobs::check(&mut findings);
    files::check(&mut findings);
    let plans = batches::check(&mut findings);
    schedules::check(&mut findings);
    signals::check(&mut findings);
    notices::check(&mut findings);
    marts::check(&mut findings);
    ddl::check(&mut findings);
    params::check(&mut findings, plans);
    let found = findings.problems;
    project.problems.extend(found);
    project.problems.sort();
    project.problems.dedup();
    project
}
