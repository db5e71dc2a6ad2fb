//! The tutorial, as it is written.

use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::manual::{blocks, page};
use crate::support::assert_has;
use crate::support::browser::Browser;
use crate::support::database::{Database, Scratch};
use crate::support::process::Running;
use crate::support::project::{BINARY, Project};
use crate::support::server::Server;

const ADDRESS: &str = "postgres://etl:{{ secret.warehouse_password }}@localhost/dw";

/// A block of TOML is a file that its first line names.
fn as_a_script(tutorial: &str) -> String {
    let command = |line: &str| match line.split_once("# fails") {
        Some((command, _)) => format!("if {command}; then exit 9; fi\n"),
        None if line.starts_with("backroom serve") => String::new(),
        None => format!("{line}\n"),
    };
    let step = |(language, text): (&str, &str)| match (language, text.split_once('\n')) {
        ("toml", Some((heading, _))) => format!("cat > {} <<'END'\n{text}END\n", heading.trim_start_matches("# ")),
        ("sh", _) => text.lines().map(command).collect(),
        _ => String::new(),
    };
    blocks(tutorial).map(step).collect()
}

#[test]
#[cfg_attr(not(all(has_browser, has_postgres)), ignore = "needs BACKROOM_TEST_WEBDRIVER and BACKROOM_TEST_POSTGRES")]
fn a_csv_file_becomes_a_scheduled_dimension_that_says_why_it_has_failed() {
    let (place, database, tutorial) = (Project::empty(), Scratch::create(), page("tutorial.md"));
    let password = url::Url::parse(&database.url).unwrap().password().unwrap().to_owned();
    let script =
        as_a_script(&tutorial).replace(ADDRESS, &database.url.replace(&password, "{{ secret.warehouse_password }}"));
    let path = format!("{}:{}", Path::new(BINARY).parent().unwrap().display(), std::env::var("PATH").unwrap());
    let mut shell = Command::new("sh");
    shell.args(["-ec", &script]).current_dir(place.path("")).env("PATH", path).env_remove("BACKROOM_REPOSITORY");
    let ended = Running::start(&mut shell, &password).wait().exited(0);
    for (_, quoted) in blocks(&tutorial).filter(|(language, _)| *language == "text") {
        assert_has(&format!("{}{}", ended.stdout, ended.stderr), quoted.trim());
    }
    let warehouse = Database::Postgres { url: database.url.clone(), schema: "public" };
    assert_eq!(
        warehouse.rows("select city, valid_from, valid_to from dim_customer where customer_id = 2 order by 2"),
        ["Leeds|2024-05-29|2024-05-30", "York|2024-05-30|NULL"]
    );

    let server = Server::of(&place, "serve --project crm");
    place.sh("cp -r crm/backroom.toml crm/environments . && ln -s crm/.backroom . && sed -i 1s/City/Town/ crm/data/customers.csv");
    let browser = Browser::signed_in(&server, "developer", &server.url);
    browser.wait_for("#coming", "nightly");
    browser.click("a.primary");
    browser.type_into("select", "nightly");
    browser.click("button.primary");
    browser.wait_for("h1", "Start nightly");
    browser.click("button.primary");
    browser.wait_for("h1", "failed");
    browser.click(".brand");
    for cause in ["customers.csv", "`city`", "Town"] {
        browser.wait_for("#troubles", cause);
    }
    assert_eq!(browser.complaints(), json!([]));
}
