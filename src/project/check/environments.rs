//! Checks `backroom.toml` and the environments' files.

use std::path::Path;

use strum::VariantArray;

use super::findings::{Findings, at};
use crate::model::connection::{Address, redacted};
use crate::model::definition::environment::Environment;
use crate::model::definition::kubernetes::Kubernetes;
use crate::model::definition::notify::is_web_address;
use crate::model::definition::settings::LOCAL_EXECUTOR;
use crate::model::name::{check_name, hint};
use crate::model::overrides::OverrideKind;
use crate::model::template;
use crate::project::snapshot::SETTINGS_FILE;

pub fn check(findings: &mut Findings<'_>) {
    let project = findings.project;
    if !project.problems.iter().any(|problem| problem.file == SETTINGS_FILE)
        || !project.settings.environments.is_empty()
    {
        check_settings(findings);
    }
    for (name, file, environment) in project.environments.iter() {
        for (name, text) in &environment.connections.databases {
            let place = at(file, format!("connections.{name}"));
            findings.expect(place.clone(), template::references(text));
            check_address(findings, file, &format!("connections.{name}"), text);
        }
        check_overridable(findings, name, file, environment);
        if !(0.0..=100.0).contains(&environment.disks.min_free_percent) {
            findings.error(at(file, "disks.min_free_percent"), "`min_free_percent` is from 0 to 100");
        }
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
        } else if !project.environments.files.contains_key(name) && settings.has_a_working_folder() {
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
    super::installation::check(findings);
    if let Some(repository) = &settings.repository {
        check_address(findings, SETTINGS_FILE, "repository", repository);
        if template::is_template(repository) {
            findings.error(
                at(SETTINGS_FILE, "repository"),
                "secrets are kept in the repository, so its address cannot use them; set BACKROOM_REPOSITORY",
            );
        }
    }
    if settings.url.as_deref().is_some_and(|url| !is_web_address(url)) {
        findings.error(
            at(SETTINGS_FILE, "url"),
            "`url` is where people reach the web app, such as \"https://etl.example.com\"",
        );
    }
    for (name, executor) in &settings.executors {
        let key = format!("executors.{name}");
        let has_a_command = executor.command.as_ref().is_some_and(|command| !command.trim().is_empty());
        if name == LOCAL_EXECUTOR || has_a_command == executor.kubernetes.is_some() {
            findings.error(
                at(SETTINGS_FILE, &key),
                format!("an executor needs a `command` or else a table `kubernetes`, and a name other than `{LOCAL_EXECUTOR}`"),
            );
        }
        executor.kubernetes.iter().for_each(|cluster| check_cluster(findings, &format!("{key}.kubernetes"), cluster));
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

fn check_cluster(findings: &mut Findings<'_>, key: &str, cluster: &Kubernetes) {
    if cluster.image.is_empty() || cluster.image.contains(char::is_whitespace) {
        findings
            .error(at(SETTINGS_FILE, format!("{key}.image")), "`image` names an image that has `backroom` on its path");
    }
    let keys = cluster.unknown_keys();
    for unknown in keys.iter().flatten() {
        findings
            .warn(at(SETTINGS_FILE, key), format!("`{unknown}` is no known key of a pod template; is it misspelt?"));
    }
    findings.expect(at(SETTINGS_FILE, key), keys);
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

fn check_overridable(findings: &mut Findings<'_>, name: &str, file: &str, environment: &Environment) {
    for &kind in OverrideKind::VARIANTS {
        let known = findings.project.names_to_override(name, kind);
        for unknown in environment.overridable.of(kind).iter().filter(|name| !known.contains(*name)) {
            let place = at(file, format!("overridable.{kind}s")).mentioning(unknown);
            findings.error(place, format!("unknown {kind} `{unknown}`{}", hint(unknown, &known)));
        }
    }
}
