//! `doctor`.

use crate::support::assert_has;
use crate::support::file_servers::{FileServer, Kind};
use crate::support::process::free_port;
use crate::support::project::{Project, SETTINGS, each, items, text};

on_both_databases!(a_sound_installation_passes_and_each_fault_is_named);

fn a_sound_installation_passes_and_each_fault_is_named(project: &Project) {
    project.secret("word", "sesame").sql("make", "create table t (n int)").ok("run make");
    let checks = each(&project.ok("doctor"), "check");
    ["repository", "clock", "keys", "connection", "executor", "disk"]
        .iter()
        .for_each(|check| assert_has(&checks, check));

    project.remove(".backroom/keys/dev.key");
    project.write("backroom.toml", format!("{SETTINGS}executors.far = {{ command = 'exit 3', environments = 'dev' }}"));
    let closed = format!("127.0.0.1:{}", free_port());
    let more = format!("erp = 'postgres://etl:hunter2hunter2@{closed}/erp'\ndrop = {{ url = 'http://{closed}' }}");
    project.write(
        "environments/dev.toml",
        format!(
            "disks = {{ min_free_percent = 100, paths = ['not/there'] }}\n{}{more}",
            project.read("environments/dev.toml")
        ),
    );
    project.repository().rows("update audit set at = '2999-01-01 00:00:00'");
    let found = project.fails("doctor");
    let failed = items(&found).iter().filter(|one| one["state"] == "failed");
    let failed: String = failed
        .map(|one| format!("{} {}: {}\n", text(&one["check"]), text(&one["subject"]), text(&one["detail"])))
        .collect();
    for part in [
        "keys dev: cannot decrypt",
        "connection dev/erp",
        "connection dev/drop",
        "executor dev/far",
        "disk ",
        "set back",
    ] {
        assert_has(&failed, part);
    }
    let missing = items(&found).iter().find(|one| one["subject"] == "not/there" && one["state"] == "warning");
    assert_has(text(&missing.unwrap()["detail"]), "it is not there");
    assert!(!found.to_string().contains("hunter2") && !failed.contains("dev/warehouse"));
}

#[test]
#[cfg_attr(not(has_s3_server), ignore = "needs BACKROOM_TEST_SEAWEEDFS")]
fn a_bucket_that_is_not_there_is_named() {
    let project = Project::new();
    let _server = FileServer::start(&project, Kind::S3);
    project.ok("doctor");
    project.write("environments/dev.toml", project.read("environments/dev.toml").replace("s3://", "s3://no-"));
    assert_has(&project.fails("doctor").to_string(), "NoSuchBucket");
}
