//! What becomes a release, and what counts as a change.

use serde_json::{Value, json};

use crate::support::project::{Project, each, text};
use crate::support::shop::{Shop, WORDS};

#[test]
fn only_a_valid_commit_with_a_rising_version_is_released() {
    let project = Project::new();
    project.call("release create 1.0.0").refused(1, "git");
    let shop = Shop::sound(&project);
    shop.commit("ETL-12: Read UTF-8 files\n\nChange: 2024/17");
    project.write("scripts/new.sh", "true").call("release create 1.0.0").refused(1, "uncommitted: scripts/new.sh");
    project.job("broken", "oops");
    shop.commit("Break it").project.call("release create 1.0.0").refused(2, "jobs/broken.toml:1");
    project.remove("jobs/broken.toml");
    shop.commit("Mend it, for #7").project.write("notes.txt", "no definition");
    project.call("release create one").refused(2, "not a version");

    let created = project.ok("release create v1.9 --change CHG1");
    assert_eq!(created["change_requests"], json!(["CHG1", "ETL-12", "2024/17", "#7"]));
    assert_eq!(shop.git(&["rev-parse", "v1.9^{commit}"]).trim(), text(&created["commit"]));
    for version in ["1.9.0", "1.8.9"] {
        project.call(&format!("release create {version}")).refused(1, "does not rise above the last release, 1.9");
    }
    assert_eq!(project.ok("release create 1.10")["change_requests"], json!([]));
    assert_eq!(shop.git(&["tag"]), "v1.10\nv1.9\n");
}

#[test]
fn the_proposed_version_follows_the_change() {
    let project = Project::new();
    let shop = Shop::sound(&project);
    let proposed = || shop.commit("Next").project.ok("release propose")["proposed_version"].take();
    shop.release("1.2.3");
    shop.edit("jobs/totals.toml", "id >", "id >=");
    assert_eq!(proposed(), "1.2.4");
    project.shell("extra", "", "true");
    assert_eq!(proposed(), "1.3.0");
    project.write("ddl/warehouse/0001_less.sql", "alter table sales drop column amount;");
    assert_eq!(proposed(), "2.0.0");
}

#[test]
fn the_diff_goes_by_meaning_and_follows_what_is_downstream() {
    let project = Project::new();
    let shop = Shop::sound(&project);
    project.write("scripts/tell.sh", "echo one\n").write("mappings/codes.csv", "from,to\na,b\n");
    project.job(
        "tell",
        &format!("{WORDS}\nshell = {{ command = 'sh scripts/tell.sh mappings/codes.csv', idempotent = true }}"),
    );
    shop.release("1");
    shop.promote("1", "test");
    let mut version = 1;
    let mut next = || {
        version += 1;
        shop.commit("Next").project.ok(&format!("release create {version}"));
        shop.document(&version.to_string(), "test")
    };
    let summary = |document: &Value| {
        let affected: Vec<&str> = document["affected"].as_object().unwrap().keys().map(String::as_str).collect();
        format!("{} | {}", each(&document["changes"], "name"), affected.join(" "))
    };

    shop.edit("jobs/totals.toml", "delete from totals;", "-- Start afresh.\nDELETE\n  FROM totals; /* all */");
    project
        .write("scripts/tell.sh", "# Tells.\necho one # of it\n\n")
        .write("mappings/codes.csv", "from,to\r\na,b\r\n");
    project
        .write(
            "jobs/facts/sales.toml",
            format!("\u{feff}# Moved.\r\n{}", project.read("jobs/sales.toml").replace('\n', "\r\n")),
        )
        .remove("jobs/sales.toml");
    shop.edit("environments/prod.toml", "least = 0", "least = 5");
    assert_eq!(summary(&next()), " | ");

    shop.edit("jobs/items.toml", "Trading", "Buying");
    assert_eq!(summary(&next()), "items | ");

    shop.edit("environments/test.toml", "least = 0", "least = 1");
    let document = next();
    assert_eq!(summary(&document), "test items | totals");
    assert_eq!(
        document["parameters"],
        json!([{ "name": "least", "origin": "environment test", "old": "0", "new": "1" }])
    );

    shop.edit("jobs/items.toml", "distinct item", "distinct lower(item) as item").edit(
        "mappings/codes.csv",
        "a,b",
        "a,c",
    );
    let document = next();
    assert_eq!(summary(&document), "test items mappings/codes.csv | items sales tell totals");
    assert_eq!(
        (text(&document["affected"]["sales"]), &document["marts"]),
        ("it reads items, which items writes", &json!(["shop"]))
    );
}

#[test]
fn a_hotfix_has_only_what_is_in_its_own_git_history() {
    let project = Project::new();
    let shop = Shop::sound(&project);
    shop.ship("1.0").git(&["checkout", "-b", "feature"]);
    shop.edit("jobs/items.toml", "Trading", "Buying").commit("CHG-2").project.ok("release create 2.0 --step reload");
    shop.git(&["checkout", "-b", "hotfix", "v1.0"]);
    shop.edit("jobs/totals.toml", "id >", "id >=").commit("INC0003").ship("2.0.1");
    let document = shop.document("2.0.1", "prod");
    assert_eq!(
        (&document["change_requests"], each(&document["changes"], "name").as_str()),
        (&json!(["INC0003"]), "totals")
    );
    assert!(
        !document.to_string().contains("reload")
            && document.to_string().contains("its one-time steps are not carried over")
    );

    let warning = "Release 2.0.1, which is live, is not in this release's git history";
    shop.git(&["checkout", "feature"]);
    shop.release("2.1");
    assert!(shop.document("2.1", "prod").to_string().contains(warning));
    shop.git(&["merge", "--no-edit", "hotfix"]);
    shop.release("2.2");
    let document = shop.document("2.2", "prod");
    assert!(!document.to_string().contains(warning) && document["change_requests"] == json!(["CHG-2"]));
}

#[test]
fn a_change_that_names_no_job_still_reaches_its_jobs_and_marts() {
    let project = Project::new();
    let shop = Shop::sound(&project);
    project.write("scripts/steps/a.sh", "true").shell("steps", "", "for step in scripts/steps/*.sh; do sh $step; done");
    shop.stage("1");
    let cases = [
        ("scripts/steps/a.sh", "true", "false", json!({ "steps": "it uses scripts/steps/a.sh" }), json!([])),
        (
            "batches/nightly.toml",
            "{ run = 'sales' },",
            "",
            json!({ "totals": "it reads sales, and sales has left nightly" }),
            json!(["shop"]),
        ),
        ("backroom.toml", "name", "timezone = 'Asia/Tokyo'\nname", json!({}), json!(["shop"])),
    ];
    for (version, (file, old, new, jobs, marts)) in (2..).zip(cases) {
        shop.edit(file, old, new).commit(file).project.ok(&format!("release create {version}"));
        let document = shop.document(&version.to_string(), "test");
        assert_eq!((&document["affected"], &document["marts"]), (&jobs, &marts));
        shop.git(&["revert", "--no-edit", "HEAD"]);
    }
}
