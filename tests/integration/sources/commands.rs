//! A command's output as a source.

use super::{fails_with, replacing};
use crate::support::project::Project;

on_both_databases!(its_output_is_loaded_and_its_failure_fails_the_load);

fn its_output_is_loaded_and_its_failure_fails_the_load(project: &Project) {
    let unload = |command: &str| replacing(project, &format!("columns = ['n int']\ncommand = '''{command}'''"));
    let total = || project.warehouse().value("select count(*), sum(n) from t");
    unload("echo n; seq 100000; echo done >&2").ok("run j");
    assert_eq!(total(), "100000|5000050000");

    fails_with(unload("echo n; seq 50000; echo 'ORA-01555: snapshot too old' >&2; exit 3"), "ORA-01555");
    fails_with(unload("{ echo n; seq 5; false; } | cat"), "status 1");
    fails_with(unload("echo n; echo x; seq 9"), "`x` is not a valid int");
    assert_eq!(total(), "100000|5000050000");
}

#[test]
fn it_gets_parameters_and_secrets_as_variables_and_the_secret_stays_out_of_the_record() {
    let project = Project::new();
    project.secret("password", "open sesame");
    let command = r#"test "$password" = "open sesame"; echo "as $password" >&2; echo day; echo "$business_date""#;
    let run =
        replacing(&project, &format!("secrets = 'password'\ncommand = '{command}'")).ok("run j --date 2024-05-29");
    assert_eq!(project.warehouse().value("select day from t"), "2024-05-29");
    let log = project.call(&format!("history log {}", run["id"])).exited(0).stdout;
    assert!(log.contains("as ") && !log.contains("sesame"), "{log}");
}

#[test]
fn what_a_confidential_one_gives_is_in_no_message_and_no_file() {
    let project = Project::new();
    let run = replacing(&project, "confidential = true\ncolumns = ['n int']\ncommand = 'echo n; echo ynnep | rev'")
        .fails("run j");
    assert!(!run.to_string().contains("penny"));
    project.sh("! grep -r penny .");
    assert!(project.call(&format!("rejects list {} --format jsonl", run["id"])).exited(0).stdout.contains("penny"));
}
