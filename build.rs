//! Tells the tests which outside parts are there, so that those which lack one are reported as ignored.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

const PUBLIC_DATA: &str = "../shared/data/adventureworks/oltp/Vendor.csv";

fn main() {
    let parts = [
        ("has_postgres", "BACKROOM_TEST_POSTGRES"),
        ("has_postgres_tls", "BACKROOM_TEST_POSTGRES_CA"),
        ("has_postgres_logs", "BACKROOM_TEST_POSTGRES_LOGS"),
        ("has_browser", "BACKROOM_TEST_WEBDRIVER"),
        ("has_mail_server", "BACKROOM_TEST_MAILPIT"),
        ("has_age", "BACKROOM_TEST_AGE"),
        ("has_bagit", "BACKROOM_TEST_BAGIT"),
        ("has_python_peers", "BACKROOM_TEST_PYTHON_PACKAGES"),
        ("has_node_peers", "BACKROOM_TEST_NODE_PACKAGES"),
        ("has_file_servers", "BACKROOM_TEST_FILE_SERVERS"),
        ("has_s3_server", "BACKROOM_TEST_SEAWEEDFS"),
        ("has_kubernetes", "BACKROOM_TEST_KUBERNETES"),
        ("has_postgres_programs", "BACKROOM_TEST_POSTGRES_PROGRAMS"),
    ];
    for (flag, variable) in parts {
        println!("cargo::rerun-if-env-changed={variable}");
        declare(flag, std::env::var_os(variable).is_some_and(|value| !value.is_empty()));
    }
    declare("is_root", Path::new("/proc/self").metadata().is_ok_and(|own| own.uid() == 0));
    let has_data = Path::new(PUBLIC_DATA).exists();
    declare("has_public_data", has_data);
    // Cargo would take a path that is missing for one that has changed, at every build.
    for path in ["migrations", "static", "demo"].into_iter().chain(has_data.then_some(PUBLIC_DATA)) {
        println!("cargo::rerun-if-changed={path}");
    }
}

fn declare(flag: &str, is_set: bool) {
    println!("cargo::rustc-check-cfg=cfg({flag})");
    if is_set {
        println!("cargo::rustc-cfg={flag}");
    }
}
