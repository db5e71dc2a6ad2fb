//! Each check fails for its own cause, and only for that.

use crate::support::assert_has;
use crate::support::project::{Project, each, text};
use crate::support::shop::{Shop, WORDS};

on_both_databases!(a_live_mart_is_scored_on_its_record_too, evidence_is_a_run_of_the_releases_own_version);

fn evidence_is_a_run_of_the_releases_own_version(project: &Project) {
    let shop = Shop::sound(project);
    shop.ship("1.0").edit("jobs/totals.toml", "id >", "id >=").commit("Hotfix");
    project.ok("release create 1.0.1");
    assert_has(&shop.failing("1.0.1", "test"), "totals has not succeeded in dev as this release has it\n");
    shop.promote("1.0.1", "test");
    project.ok("run nightly --env test --dry-run");
    assert_has(&shop.failing("1.0.1", "prod"), "totals has not succeeded in test as this release has it\n");
    let run = project.ok("run totals --env test --param least=1");
    assert_eq!(shop.failing("1.0.1", "prod"), "");
    assert_has(&shop.document("1.0.1", "prod").to_string(), "with least set by hand");

    // The run still counts for a later release that leaves the job alone.
    shop.edit("jobs/sales.toml", "Trading", "Finance").commit("Hand it over").project.ok("release create 1.0.2");
    assert_eq!(shop.document("1.0.2", "prod")["evidence"], serde_json::json!({ "totals": run["id"] }));
}

#[test]
fn each_fault_fails_its_check() {
    let project = Project::new();
    let shop = Shop::sound(&project);
    shop.ship("1");
    project.ok("run nightly --env prod");
    let shell = |keys: &str, command: &str| format!("{WORDS}\nshell = {{ command = '{command}'{keys} }}");
    let (unsafe_job, with_host) =
        (shell("", "true"), shell(", idempotent = true", "curl https://erp.example.com/x > /srv/x"));
    let (with_secret, long) = (
        shell(", idempotent = true, secrets = 'erp_key'", "true"),
        format!("{WORDS}\nsql.script = '''\n{}'''", "select 1;\n".repeat(301)),
    );
    let expiring = "tables = ['items', 'sales', 'totals']\nkeep = '1 year'\ndate_column = 'amount'";
    let cases = [
        ("jobs/sales.toml", "load.checks", "# load.checks", "sales has no check"),
        ("jobs/sales.toml", "amount from", "amount, till from", "sales has no column `till`"),
        ("batches/nightly.toml", "'items'", "'items', after = 'sales'", "sales reads items before items loads it"),
        ("jobs/extra.toml", "", &unsafe_job, "extra has no transaction, and is not idempotent"),
        ("marts/shop.toml", "promised_by", "# promised_by", "shop has no promise"),
        ("batches/nightly.toml", "schedule", "# schedule", "no schedule or trigger starts the load of shop"),
        ("batches/nightly.toml", "{ run = 'sales' },", "", "no schedule or trigger starts the load of sales"),
        ("environments/prod.toml", "'failed', 'late'", "'failed'", "nobody hears when shop is late"),
        ("jobs/items.toml", "recovery", "# recovery", "items has no recovery"),
        ("marts/shop.toml", "support", "# support", "the mart shop has no support"),
        ("jobs/extra.toml", "", &with_host, "extra has the host erp.example.com, the path /srv/x"),
        ("jobs/extra.toml", "", &with_secret, "the secret erp_key has no value in prod"),
        ("jobs/extra.toml", "", &long, "extra has 301 lines, and the limit is 300"),
        ("policies/kept.toml", ", 'totals'", "", "totals of shop has no policy"),
        (
            "policies/kept.toml",
            &project.read("policies/kept.toml"),
            expiring,
            "kept keeps 1 year, and no schedule purges by it",
        ),
        ("ddl/warehouse/0001_a.sql", "", "create table a (b int);", "0001_a.sql has no down script"),
    ];
    for (version, (file, old, new, cause)) in (2..).zip(cases) {
        shop.edit(file, old, new).commit(cause).project.ok(&format!("release create {version}"));
        assert_has(&shop.failing(&version.to_string(), "prod"), cause);
        shop.git(&["revert", "--no-edit", "HEAD"]);
    }
    project.ok("release create 99");
    assert_eq!(shop.failing("99", "prod"), "");
}

#[test]
fn a_critical_path_that_is_longer_than_the_window_fails() {
    let project = Project::new();
    let shop = Shop::sound(&project);
    project.job("extract", &format!("{WORDS}\nshell = {{ command = 'sleep 1.1', idempotent = true }}"));
    shop.edit("batches/nightly.toml", "'items'", "'extract' }, { run = 'items', after = 'extract'")
        .edit("marts/shop.toml", "07:00", "02:00:01")
        .stage("1");
    let failing = shop.failing("1", "prod");
    assert!(failing.starts_with("shop takes ") && failing.lines().count() == 1, "{failing}");
}

fn a_live_mart_is_scored_on_its_record_too(project: &Project) {
    let shop = Shop::sound(project);
    shop.ship("1");
    project.ok("run nightly --env prod");
    project.write("sales.csv", "id,item,amount,till\n3,pen,-1,9\n").fails("run nightly --env prod");
    let card = project.ok("scorecard --env prod --mart shop");
    let rate = &card["checks"][0];
    assert!(
        rate["passed"] == false && rate["trend"][7] == 0.5 && text(&rate["evidence"]).starts_with("1 of 2 runs"),
        "{rate}"
    );
    assert_has(&each(&card["checks"], "name"), "of its promises are kept");
}

#[test]
fn a_steps_new_parameter_is_tested_only_by_that_step() {
    let project = Project::new();
    let shop = Shop::sound(&project);
    project.batch("recount", "description = 'Again.'", &["totals, params.least = 1"]);
    shop.ship("1").edit("batches/recount.toml", "least = 1", "least = 2").stage("2");
    assert_has(&shop.failing("2", "prod"), "totals has not succeeded in test as this release has it, within recount");
    project.ok("run recount --env test");
    project.ok("run totals --env test");
    assert_eq!(shop.failing("2", "prod"), "");
}
