//! Checks `backroom.toml` and the environments' files.

use std::path::Path;

use super::findings::{Findings, at};
use crate::model::connection::{Address, redacted};
use crate::model::definition::environment::{Environment, NOTICE_KINDS};
use crate::model::definition::settings::LOCAL_EXECUTOR;
use crate::model::name::{check_name, hint};
use crate::model::template;
use crate::project::snapshot::SETTINGS_FILE;

pub fn check(findings: &mut Findings<'_>) {
    let project = findings.project;
    if !project.problems.iter().any(|problem| problem.file == SETTINGS_FILE)
        || !project.settings.environments.is_empty()
    {
        check_settings(findings);
    }
    for (_, file, environment) in project.environments.iter() {
        for (name, text) in &environment.connections {
            let place = at(file, format!("connections.{name}"));
            findings.expect(place.clone(), template::references(text));
            check_address(findings, file, &format!("connections.{name}"), text);
        }
        check_notices(findings, file, environment);
    }
}

fn check_settings(findings: &mut Findings<'_>) {
    let project = findings.project;
    let settings = &project.settings;
    let place = |key: &str, name: &str| at(SETTINGS_FILE, key).mentioning(format!("\"{name}\""));
    if settings.environments.is_empty() {
        findings.error(at(SETTINGS_FILE, "environments"), "list at least one environment");
    }
    for (index, name) in settings.environments.iter().enumerate() {
        findings.expect(place("environments", name), check_name("an environment", name));
        if settings.environments[..index].contains(name) {
            findings.error(place("environments", name), format!("the environment `{name}` is listed twice"));
        } else if !project.environments.files.contains_key(name) {
            findings.error(
                place("environments", name),
                format!("the environment `{name}` has no file environments/{name}.toml"),
            );
        }
    }
    for (name, file) in project.environments.files.iter().filter(|(name, _)| !settings.environments.contains(name)) {
        findings.warn(
            at(file, ""),
            format!("`{name}` is not among the `environments` of {SETTINGS_FILE}, so it is not used"),
        );
    }
    for name in &settings.protected {
        findings.expect(place("protected", name), settings.environment(Some(name)));
    }
    if let Some(repository) = &settings.repository {
        check_address(findings, SETTINGS_FILE, "repository", repository);
        if template::is_template(repository) {
            findings.error(
                at(SETTINGS_FILE, "repository"),
                "secrets are kept in the repository, so its address cannot use them; set BACKROOM_REPOSITORY",
            );
        }
    }
    for (name, executor) in &settings.executors {
        let key = format!("executors.{name}");
        if name == LOCAL_EXECUTOR || executor.command.trim().is_empty() {
            findings.error(
                at(SETTINGS_FILE, &key),
                format!("an executor needs a `command`, and a name other than `{LOCAL_EXECUTOR}`"),
            );
        }
        for environment in &executor.environments {
            findings
                .expect(place(&format!("{key}.environments"), environment), settings.environment(Some(environment)));
        }
        for pool in executor
            .pools
            .iter()
            .filter(|pool| project.environments.items.values().all(|own| own.slots(pool).is_none()))
        {
            findings.error(place(&format!("{key}.pools"), pool), format!("no environment has the pool `{pool}`"));
        }
        if let Some((rival, _)) =
            settings.executors.iter().find(|(other, rival)| *other < name && rival.competes_with(executor))
        {
            findings.error(
                at(SETTINGS_FILE, &key),
                format!("`{name}` and `{rival}` would take the same jobs; narrow them with `environments` or `pools`"),
            );
        }
    }
}

fn check_address(findings: &mut Findings<'_>, file: &str, key: &str, text: &str) {
    if !text.trim_start().starts_with("{{") {
        findings.expect(at(file, key), Address::parse(text, Path::new("")));
    }
    if redacted(text) != text {
        let way_out = if file == SETTINGS_FILE { "set BACKROOM_REPOSITORY" } else { "write `{{ secret.name }}`" };
        findings.warn(at(file, key), format!("this password goes into git and into every snapshot; {way_out} instead"));
    }
}

fn check_notices(findings: &mut Findings<'_>, file: &str, environment: &Environment) {
    let project = findings.project;
    for (index, notify) in environment.notify.iter().enumerate() {
        let place = |key: &str| at(file, format!("notify.{index}.{key}"));
        let channels = [!notify.email.is_empty(), notify.webhook.is_some(), notify.command.is_some()];
        if channels.into_iter().filter(|set| *set).count() != 1 {
            findings.error(place(""), "a notice goes to exactly one of `email`, `webhook` and `command`");
        }
        for kind in notify.on.iter().filter(|kind| !NOTICE_KINDS.contains(&kind.as_str())) {
            findings.error(place("on"), format!("unknown kind of event `{kind}`{}", hint(kind, NOTICE_KINDS)));
        }
        for job in notify.jobs.iter().filter(|job| !project.is_runnable(job)) {
            findings.error(place("jobs"), project.unknown(job));
        }
        for mart in notify.marts.iter().filter(|mart| !project.marts.files.contains_key(*mart)) {
            findings.error(place("marts"), format!("unknown mart `{mart}`{}", hint(mart, project.marts.files.keys())));
        }
    }
}
