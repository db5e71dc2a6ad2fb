//! What an archive holds, as other programs see it.

use serde_json::{Value, json};

use super::ARCHIVED;
use crate::support::assert_has;
use crate::support::project::{Project, each, text};
use crate::support::shop::Shop;

on_both_databases!(
    an_archive_explains_itself,
    #[cfg_attr(not(has_bagit), ignore = "needs BACKROOM_TEST_BAGIT")]
    the_library_of_congress_accepts_it,
);

fn an_archive_explains_itself(project: &Project) {
    let bag = project.with_sales(ARCHIVED).archived_by("purge sales --yes");
    let read = |path: &str| project.read(&format!("{bag}/{path}")).replace('"', "");
    let json = |path: &str| serde_json::from_str::<Value>(&project.read(&format!("{bag}/{path}"))).unwrap();
    assert!(read("data/rows/sales.csv").starts_with("id,sku,sold_on,amount,item_key,batch_id\n"));
    assert!(
        read("data/dimensions/items.csv").contains("screw,black")
            && !read("data/dimensions/items.csv").contains("bolt")
    );
    assert_eq!(json("data/totals.json")["sales"]["sums"]["amount"], "13.75");
    let package = json("data/datapackage.json");
    assert_eq!(
        each(&package["resources"][0]["schema"]["fields"], "type"),
        "integer string date number integer integer"
    );
    assert_eq!(
        (&package["backroom"]["batch_ids"], text(&package["backroom"]["last_date"])),
        (&json!([2]), "2002-12-31")
    );
    assert_has(&read("data/schema.sql").to_lowercase(), "create table sales");
    assert_has(&read("data/provenance/sources.csv"), text(&project.ok("trace 2")["sources"][0]["sha256"]));
    assert_eq!(read("data/provenance/ledger.csv").lines().count(), 3);
    let snapshot = &text(&project.ok("history show 2")["snapshot"]).to_owned()[..12];
    for file in ["jobs/sales.toml", "jobs/items.toml", "policies/sales.toml"] {
        assert_eq!(read(&format!("data/provenance/{snapshot}/{file}")), project.read(file));
    }

    project
        .write("signers", project.call("key signer").exited(0).stdout)
        .write("others", project.call("key signer --env prod").stdout);
    let guide = read("README.txt");
    let commands: Vec<&str> = guide
        .lines()
        .map(str::trim)
        .filter(|line| line.starts_with("sha256sum") || line.starts_with("ssh-keygen"))
        .collect();
    assert_has(
        &project.sh(&format!("cd {bag}\n{}", commands.join("\n").replace("THAT_FILE", "../../../signers"))),
        "Good \"backroom-archive\" signature",
    );
    project.ok(&format!("archive verify {bag} --signers signers"));
    project.call(&format!("archive verify {bag} --signers others")).refused(1, "not trusted");
    project.sh(&format!(
        "cd {bag}; echo >> README.txt; sha256sum bag*.txt manifest-sha256.txt README.txt > tagmanifest-sha256.txt"
    ));
    project.call(&format!("archive verify {bag}")).refused(1, "the signature does not match");
}

fn the_library_of_congress_accepts_it(project: &Project) {
    let key = project.recovery_key("recovery");
    let clear = project.with_sales(ARCHIVED).archived_by("archive create --table sales");
    for bag in [clear, project.policy(&format!("{ARCHIVED}\nrecipients = '{key}'")).archived_by("purge sales --yes")] {
        assert_has(&project.sh(&format!("python3 \"$BACKROOM_TEST_BAGIT\" --validate {bag} 2>&1")), "is valid");
    }
}

#[test]
#[cfg_attr(not(has_age), ignore = "needs BACKROOM_TEST_AGE")]
fn encrypted_data_opens_with_either_key_and_is_checked_with_none() {
    let (project, elsewhere) = (Project::new(), Project::new());
    let key = elsewhere.recovery_key("recovery");
    let bag = project.with_sales(&format!("{ARCHIVED}\nrecipients = '{key}'")).archived_by("purge sales --yes");
    assert_eq!(project.sh(&format!("grep -rlE 'screw|13.75' {bag} || true")), "");
    assert_has(&project.sh(&format!("age -d -i .backroom/keys/dev.key {bag}/data/rows/sales.csv.age")), "screw");
    elsewhere.copy_in(&project.path(&bag), "bag");
    assert_has(&elsewhere.sh("age -d -i recovery bag/data/dimensions/items.csv.age"), "screw");
    elsewhere.ok("archive verify bag");
    elsewhere.call("archive restore --yes bag --table back").refused(1, "give the recovery key with --identity");
    elsewhere.ok("archive restore --yes bag --table back --identity recovery");
    assert_eq!(elsewhere.ids("back"), "1 2 3");
    let own = project.call("key show").stdout;
    project.call(&format!("archive create --table sales --recipient {own}")).refused(1, "needs a recovery key");
}

#[test]
fn it_has_the_document_of_the_release_that_loaded_its_rows() {
    let project = Project::new();
    let shop = Shop::sound(&project);
    shop.ship("1.0.0");
    project.ok("run nightly --date 2024-05-29 --env prod");
    let bag = project.archived_by("archive create --table sales --to vault --env prod");
    assert_has(&project.sh(&format!("cat {bag}/data/provenance/*/release-1.0.0.md")), "Promoted to prod");
}
