//! A release goes to production on another installation.

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use super::settings;
use crate::support::assert_has;
use crate::support::process::Ended;
use crate::support::project::{Project, each, text};
use crate::support::server::Server;
use crate::support::shop::Shop;

on_both_databases!(it_is_approved_and_promoted_there_on_the_evidence_that_it_brings);

/// It has only its settings and its data.
fn production(beside: &Project) -> Project {
    let (there, signer) = (Project::empty(), beside.ok("release signer"));
    let keys = format!("hosted = 'prod'\nreleases.trusted_keys = ['{} dev']\n", text(&signer["signer"]));
    there.write("backroom.toml", beside.read("backroom.toml") + &keys).write("sales.csv", beside.read("sales.csv"));
    there
}

fn carry(here: &Project, there: &Project, version: &str) -> Ended {
    let written = here.ok(&format!("release export {version} --env prod"));
    there.write("file", std::fs::read(here.path(text(&written["file"]))).unwrap()).call("release import file")
}

fn it_is_approved_and_promoted_there_on_the_evidence_that_it_brings(here: &Project) {
    let shop = Shop::sound(here);
    let there = production(here);
    settings(here, "hosted = ['dev', 'test']");
    shop.release("1.0");
    here.call("release export 1.0 --env prod").refused(1, "has not passed test");
    shop.promote("1.0", "test");
    here.call("release promote 1.0 --env prod --yes").refused(1, "on another installation");
    carry(here, &there, "1.0").exited(0);
    there.write("untested", std::fs::read(there.path("file")).unwrap());
    there.call("release promote 1.0 --env prod --yes").refused(1, "has not succeeded in test");
    here.ok("run nightly --date 2024-05-29 --env test");
    carry(here, &there, "1.0").exited(0);
    there.call("release import untested").refused(1, "a later export");
    there.call("release promote 1.0 --env prod --yes").refused(1, "no release manager has approved it");
    let token = there.token("release-manager");
    let ship = |version: &str| {
        there
            .call_with(&format!("release approve {version} --env prod"), "", |call| call.env("BACKROOM_TOKEN", &token))
            .exited(0);
        there.ok(&format!("release promote {version} --env prod --yes"));
    };
    ship("1.0");
    assert_eq!(there.ok("run nightly --date 2024-05-29")["state"], "succeeded");
    assert_has(
        &there.read("releases/1.0/prod/release.md"),
        "The batch IDs of its test evidence are those of that installation",
    );
    there.call("run nightly --env dev").refused(1, "on another installation");
    there.ok("check");

    shop.add_column().commit("CHG-7: Add the till").stage("1.1").edit("jobs/totals.toml", "id >", "id >=").stage("1.2");
    carry(here, &there, "1.2").exited(0);
    carry(here, &there, "1.1").refused(1, "does not rise");
    there.ok("user git-email release-manager developer@example.com");
    there
        .call_with("release approve 1.2 --env prod", "", |call| call.env("BACKROOM_TOKEN", &token))
        .refused(1, "wrote the commit");
    there.ok("user git-email release-manager");
    ship("1.2");
    let document = there.ok("release document 1.2 --env prod");
    assert_eq!(
        (&document["change_requests"][0], &document["ddl"]["warehouse"][0]),
        (&"CHG-7".into(), &"0001_till".into())
    );
    let server = Server::start(&there);
    let viewer = server.with_token("viewer");
    for page in
        ["/releases", "/releases/1.2?env=prod", "/arrivals", "/jobs/sales", "/parameters", "/scorecard", "/secrets"]
    {
        assert!(viewer.get(page).is(200).texts(".stale").is_empty());
    }
    there.ok("release rollback --env prod --yes");
    assert_eq!(each(&there.ok("release status"), "live"), "null null 1.0");
}

#[test]
fn a_file_that_is_altered_or_from_a_stranger_is_refused() {
    let here = Project::new();
    let shop = Shop::sound(&here);
    shop.stage("1.0");
    here.ok("release export 1.0 --env prod --output file");
    let commit = here.sh("python3 -m zipfile -e file opened; test -s opened/document/release.html; git hash-object -t commit opened/commit");
    assert_eq!(commit.trim(), shop.git(&["rev-parse", "v1.0^{commit}"]).trim());
    let (there, good, mut random) =
        (production(&here), std::fs::read(here.path("file")).unwrap(), ChaCha8Rng::seed_from_u64(12));
    let server = Server::start(&there);
    let manager = server.with_token("release-manager");
    let import = |bytes: &[u8]| manager.send_bytes("POST", "/api/v1/releases/import", bytes);
    let anywhere: Vec<usize> = (0..40).map(|_| random.random_range(0..good.len())).collect();
    for place in anywhere.into_iter().chain(good.len() - 330..good.len()) {
        let mut altered = good.clone();
        altered[place] ^= 1;
        assert!(matches!(import(&altered).status, 400 | 403), "{place} of {}", good.len());
    }
    assert_has(&import(&[&good[..], b"\n"].concat()).is(403).body, "altered");
    import(&good[..good.len() / 2]).is(400);
    let stranger = production(&here);
    stranger
        .write("backroom.toml", here.read("backroom.toml"))
        .write("file", &good)
        .call("release import file")
        .refused(1, "not among the `trusted_keys`");
    assert_eq!(each(&there.ok("release list"), "version"), "");
    assert_eq!(import(&good).is(200).json()["next"], "prod");
}
