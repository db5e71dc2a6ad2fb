//! Checks what `backroom.toml` says of this installation: its environments, its sign-in and its git remote.

use std::path::Path;

use super::findings::{Findings, at};
use crate::crypto::signing::public_keys;
use crate::model::connection::{Address, redacted};
use crate::model::definition::notify::is_web_address;
use crate::model::definition::settings::STATE_FOLDER;
use crate::project::snapshot::SETTINGS_FILE;

pub fn check(findings: &mut Findings<'_>) {
    let settings = &findings.project.settings;
    let place = |key: &str| at(SETTINGS_FILE, key);
    let roles = settings.oidc.iter().flat_map(|oidc| oidc.groups.values()).flat_map(|roles| &roles.0);
    let of_roles = roles.filter_map(|role| Some(("oidc.groups".to_owned(), role.environment.as_ref()?)));
    let of_users = settings.run_as.keys().map(|name| (format!("run_as.{name}"), name));
    for (key, name) in settings.hosted.iter().map(|name| ("hosted".to_owned(), name)).chain(of_users).chain(of_roles) {
        findings.expect(place(&key).mentioning(name), settings.environment(Some(name)));
    }
    check_job_users(findings);
    for key in &settings.releases.trusted_keys {
        if public_keys(key).is_err() {
            findings.error(
                place("releases.trusted_keys"),
                "a trusted key is the line that `backroom release signer` prints",
            );
        }
    }
    if !settings.base_path().chars().all(|c| c.is_ascii_alphanumeric() || "/-_.~".contains(c)) {
        findings.error(place("url"), "the path in `url` has only letters, digits and `/-_.~`");
    }
    if settings.oidc.as_ref().is_some_and(|oidc| !is_web_address(&oidc.issuer)) {
        findings.error(place("oidc.issuer"), "the `issuer` is a URL, such as \"https://login.example.com\"");
    }
    if settings.git.as_ref().is_some_and(|git| redacted(&git.remote) != git.remote) {
        findings.warn(
            place("git.remote"),
            "this password goes into git and into every snapshot; set BACKROOM_GIT_TOKEN instead",
        );
    }
}

fn check_job_users(findings: &mut Findings<'_>) {
    let project = findings.project;
    let run_as = &project.settings.run_as;
    for name in project.settings.hosted_environments().filter(|name| !run_as.is_empty() && !run_as.contains_key(*name))
    {
        findings.warn(at(SETTINGS_FILE, "run_as"), format!("`{name}` has no user here, so its jobs run as root"));
    }
    for (name, file, environment) in project.environments.iter() {
        let Some(user) = run_as.get(name) else { continue };
        for (connection, text) in &environment.connections.databases {
            if matches!(Address::parse(text, Path::new("")), Ok(Address::Sqlite(path)) if path.starts_with(STATE_FOLDER))
            {
                findings.warn(
                    at(file, format!("connections.{connection}")),
                    format!("`run_as` closes {STATE_FOLDER}/ to the user `{user}`; move this database to a folder that is theirs"),
                );
            }
        }
    }
}
