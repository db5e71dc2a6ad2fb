//! The document in each of its formats.

use std::path::Path;

use regex::Regex;

use crate::support::assert_has;
use crate::support::project::{Project, each};
use crate::support::shop::{Shop, WORDS};

#[test]
fn it_is_frozen_and_committed_at_promotion_and_nothing_else_is() {
    let project = Project::new();
    let shop = Shop::sound(&project);
    shop.release("1.0");
    project.write("staged.txt", "");
    shop.git(&["add", "staged.txt"]);
    shop.promote("1.0", "test");
    let files = ["docx", "html", "json", "md"].map(|format| format!("releases/1.0/test/release.{format}\n"));
    assert_eq!(shop.git(&["show", "--name-only", "--format="]), files.concat());
    assert_eq!(shop.git(&["status", "--short"]), "A  staged.txt\n");

    project.ok("release note 1.0 --comment afterwards");
    for format in ["html", "json", "md"] {
        let printed = project.call(&format!("release document 1.0 --env test --format {format}")).exited(0).stdout;
        assert_eq!(printed, project.read(&format!("releases/1.0/test/release.{format}")));
    }
    assert_has(&project.read("releases/1.0/test/release.md"), "### Step 11: Additional comments\n\nNone.");
    assert_has(&shop.document("1.0", "prod").to_string(), "afterwards");
}

#[test]
#[cfg_attr(not(has_postgres), ignore = "needs BACKROOM_TEST_POSTGRES")]
fn ddl_is_sorted_into_its_steps() {
    let project = Project::on(crate::support::database::Backend::Postgres);
    let shop = Shop::sound(&project);
    let statements = [
        "create view big as select * from sales;",
        "grant select on big to public;",
        "create function one() returns int as $$ select 1; $$ language sql;",
    ];
    project.write("ddl/warehouse/0001_all.sql", statements.join("\n"));
    shop.release("1.0");
    let document = project.call("release document 1.0 --env test").exited(0).stdout;
    let steps: Vec<&str> = document.split("### Step").skip(2).take(3).collect();
    assert_eq!(
        steps.iter().map(|step| statements.iter().position(|statement| step.contains(statement))).collect::<Vec<_>>(),
        [Some(0), Some(1), Some(2)]
    );
    assert_has(steps[0], "The DDL needs sales, which no load has created yet");
    assert!(!document.contains("backroom-test-password"));
}

#[test]
fn users_text_stays_text_and_no_password_is_shown() {
    let project = Project::new();
    let shop = Shop::sound(&project);
    project.job("fetch", &format!("{WORDS}\nshell.command = 'PGPASSWORD=hunter2 psql'\nshell.secrets = 'erp_key'\nparams.api_token = 'hunter2'"));
    project.call_with("secret set erp_key --env test", "hunter2", |call| call).exited(0);
    project.call_with("secret set erp_key", "hunter2", |call| call).exited(0);
    shop.release("1.0");
    project
        .call_with("release note 1.0 --comment", "", |call| call.arg("<script>x</script> | [a](b)\n# \u{1}Überschrift"))
        .exited(0);
    let [html, md, docx, json] = ["html", "md", "docx", "json"].map(|format| {
        project.ok(&format!("release document 1.0 --env test --output out.{format}"));
        // A Word file's parts are not compressed.
        String::from_utf8_lossy(&std::fs::read(project.path(&format!("out.{format}"))).unwrap()).into_owned()
    });
    assert!(
        [&html, &md, &docx, &json]
            .iter()
            .all(|text| !text.contains("hunter2") && text.contains("erp_key") && text.contains("Überschrift"))
    );
    assert!([&html, &md, &docx].iter().all(|text| !text.contains("<script>")));
    assert_has(&md, "&lt;script>x&lt;/script> \\| \\[a\\](b)<br>#");
}

#[test]
fn the_demo_has_a_release_live_and_one_blocked_and_its_document_is_current() {
    let project = Project::empty();
    // Without the git settings of whoever runs this.
    project
        .call_with("demo . --no-serve", "", |call| call.env("HOME", project.path("")).env_remove("XDG_CONFIG_HOME"))
        .exited(0);
    assert_eq!(each(&project.ok("release status"), "live"), "null 1.1.0 1.0.0");
    project.call("release promote 1.1.0 --env prod --yes").refused(1, "stock_levels has not succeeded in test");
    assert_has(&project.call("scorecard 1.1.0 --env prod").stdout, "`backroom run nightly --env test`");
    project.ok("run nightly --env test");
    assert_eq!(project.ok("scorecard 1.1.0 --env prod")["perfect"], true);

    let varying =
        Regex::new(r"\d{4}-\d\d-\d\d [\d:]{8} [A-Z]+|[0-9a-f]{12,}|os:[\w.-]+|takes .*? of|(runs/|ID |\[)\d+|\d+</a|[\w.-]+( \| |</td><td>)Start the")
            .unwrap();
    for file in ["releases/1.0.0/prod/release.md", "releases/1.0.0/prod/release.html"] {
        let (kept, fresh) = (Path::new(env!("CARGO_MANIFEST_DIR")).join(file), project.read(file));
        if std::env::var_os("BACKROOM_TEST_REWRITE").is_some() {
            std::fs::write(&kept, &fresh).unwrap();
        }
        let kept = std::fs::read_to_string(kept).unwrap();
        assert!(
            varying.replace_all(&kept, "") == varying.replace_all(&fresh, ""),
            "{file} is out of date; run this with BACKROOM_TEST_REWRITE=1"
        );
    }
}
