//! What each released version has stored, in `tests/stored/`, still opens whole.

use std::path::PathBuf;

use crate::support::database::Database;
use crate::support::project::{Project, each, states};

on_both_databases!(every_stored_backup_is_restored);

fn stored() -> Vec<PathBuf> {
    let all: Vec<_> = glob::glob(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stored/*.tar.gz"))
        .unwrap()
        .map(Result::unwrap)
        .collect();
    assert!(!all.is_empty());
    all
}

fn assert_whole(project: &Project) {
    project.ok("check");
    assert_eq!(
        states(&project.ok("history show 1")),
        "nightly:succeeded(items:succeeded sales:succeeded tell:succeeded)"
    );
    assert_eq!(each(&project.ok("trace 3")["sources"], "rows_read"), "3");
    assert_eq!(project.ok("audit verify --checkpoint checkpoint.json")["intact"], true);
    assert_eq!(project.ok("release document 1.0.0 --env test")["version"], "1.0.0");
    assert_eq!(
        (each(&project.ok("hold list"), "name"), each(&project.ok("archive list"), "rows")),
        ("lawsuit".into(), "1".into())
    );

    // The secret opens, the ledger is taken for this repository's, and the hold binds.
    project.ok("run nightly --date 2024-05-30");
    assert_eq!(project.ok("purge old --yes")["held"], 1);
    let archive = project.sh("echo vault/*");
    project.ok(&format!("archive verify {archive}"));
    project.ok(&format!("archive restore {archive} --table back --yes"));
    assert_eq!(Database::Sqlite(project.path("warehouse.db")).value("select id, amount from back"), "2|2.25");
}

#[test]
fn every_stored_installation_opens_and_goes_on() {
    for installation in stored() {
        let project = Project::empty();
        project.sh(&format!("tar -xzf '{}' --no-same-owner", installation.display()));
        assert_whole(&project);
    }
}

fn every_stored_backup_is_restored(first: &Project) {
    for installation in stored() {
        let project = Project::on(first.backend());
        project
            .sh(&format!("rm -r environments; tar -xzf '{}' --no-same-owner; rm -r .backroom", installation.display()));
        project.backup("restore backup.zip").exited(0);
        project.ok("backup reconcile --yes");
        assert_whole(&project);
    }
}
