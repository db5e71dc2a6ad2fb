//! Checks routes, mail servers, and the support levels that routes serve.

use std::collections::BTreeSet;

use strum::VariantNames;

use super::findings::{Findings, at};
use super::jobs::check_no_template;
use crate::model::definition::environment::Environment;
use crate::model::definition::notify::{Notify, Smtp, SmtpTls, is_web_address, mailboxes};
use crate::model::name::{check_name, check_variable, hint};
use crate::model::notice::NoticeKind;
use crate::model::overrides::NOBODY;
use crate::model::param::BUILT_IN;
use crate::model::template;

pub fn check(findings: &mut Findings<'_>) {
    let project = findings.project;
    for (_, file, environment) in project.environments.iter() {
        let mut names = BTreeSet::from([NOBODY.to_owned()]);
        for (index, (name, route)) in environment.routes().enumerate() {
            let key = format!("notify.{index}");
            findings.expect(at(file, format!("{key}.name")), check_name("a route", &name));
            if !names.insert(name.clone()) {
                findings.error(at(file, format!("{key}.name")), format!("the name `{name}` is taken"));
            }
            check_filters(findings, file, &key, route);
            check_channel(findings, file, &key, route, environment);
            check_templates(findings, file, &key, route.templates(), environment);
        }
        if let Some(smtp) = &environment.smtp {
            check_smtp(findings, file, smtp);
            check_templates(findings, file, "smtp", smtp.templates(), environment);
        }
        if let Some(server) = &environment.openlineage {
            check_templates(findings, file, "openlineage", server.templates(), environment);
            if !template::is_template(&server.url) && !is_web_address(&server.url) {
                findings.error(at(file, "openlineage.url"), "`url` is an https:// or http:// URL");
            }
        }
    }
}

fn check_filters(findings: &mut Findings<'_>, file: &str, key: &str, route: &Notify) {
    let project = findings.project;
    let place = |setting: &str| at(file, format!("{key}.{setting}"));
    for kind in route.on.iter().filter(|kind| kind.parse::<NoticeKind>().is_err()) {
        findings.error(place("on"), format!("unknown kind of event `{kind}`{}", hint(kind, NoticeKind::VARIANTS)));
    }
    for job in route.jobs.iter().filter(|job| !project.is_runnable(job)) {
        findings.error(place("jobs"), project.unknown(job));
    }
    for mart in route.marts.iter().filter(|mart| !project.marts.files.contains_key(*mart)) {
        findings.error(place("marts"), format!("unknown mart `{mart}`{}", hint(mart, project.marts.files.keys())));
    }
    let levels: BTreeSet<&String> = project.marts.items.values().flat_map(|mart| &mart.support).collect();
    if let Some(level) = route
        .level
        .as_ref()
        .filter(|level| !levels.contains(level) && project.marts.items.len() == project.marts.files.len())
    {
        findings.error(place("level"), format!("no mart has `{level}` in its `support`{}", hint(level, levels)));
    }
}

fn check_channel(findings: &mut Findings<'_>, file: &str, key: &str, route: &Notify, environment: &Environment) {
    let place = |setting: &str| at(file, format!("{key}.{setting}"));
    let channels = [!route.email.is_empty(), route.webhook.is_some(), route.command.is_some()];
    if channels.into_iter().filter(|set| *set).count() != 1 {
        return findings.error(place(""), "a notice goes to exactly one of `email`, `webhook` and `command`");
    }
    for addresses in route.email.iter().filter(|text| !template::is_template(text)) {
        findings.expect(place("email").mentioning(addresses), mailboxes(addresses));
    }
    if !route.email.is_empty() && environment.smtp.is_none() {
        findings.warn(place("email"), "this environment has no [smtp], so its mail waits until it has");
    }
    if route.webhook.as_ref().is_some_and(|url| !template::is_template(url) && !is_web_address(url)) {
        findings.error(place("webhook"), "a webhook is an https:// or http:// URL");
    }
    if route.signing_key.is_some() && route.webhook.is_none() {
        findings.error(place("signing_key"), "`signing_key` is only for a `webhook`");
    }
    if !route.secrets.is_empty() && route.command.is_none() {
        findings.error(place("secrets"), "`secrets` is only for a `command`; elsewhere write `{{ secret.name }}`");
    }
    for name in &route.secrets {
        findings.expect(place("secrets"), check_variable("a secret", name));
    }
    check_no_template(findings, file, &format!("{key}.command"), route.command.as_deref().unwrap_or_default(), '$');
}

fn check_smtp(findings: &mut Findings<'_>, file: &str, smtp: &Smtp) {
    if !template::is_template(&smtp.from) {
        findings.expect(at(file, "smtp.from"), mailboxes(&smtp.from));
    }
    if !template::is_template(&smtp.host)
        && url::Host::parse(&smtp.host).is_err()
        && smtp.host.parse::<std::net::IpAddr>().is_err()
    {
        findings.error(at(file, "smtp.host"), "`host` is a name or an address alone; the port goes in `port`");
    }
    if smtp.user.is_some() != smtp.password.is_some() {
        findings.error(at(file, "smtp"), "signing in takes both `user` and `password`");
    } else if smtp.password.is_some() && smtp.tls == SmtpTls::None {
        findings.warn(at(file, "smtp.tls"), "without TLS, the password crosses the network in the clear");
    }
}

/// A notice belongs to no job, so it has only the environment's parameters.
fn check_templates(
    findings: &mut Findings<'_>,
    file: &str,
    key: &str,
    templates: Vec<(&str, &String)>,
    environment: &Environment,
) {
    for (setting, text) in templates {
        let place = || at(file, format!("{key}.{setting}"));
        let Some(references) = findings.expect(place(), template::references(text)) else { continue };
        for name in references
            .params
            .iter()
            .filter(|name| !environment.params.contains_key(*name) && !BUILT_IN.contains(&name.as_str()))
        {
            findings.error(
                place(),
                format!(
                    "the parameter `{name}` has no value in this environment{}",
                    hint(name, environment.params.keys())
                ),
            );
        }
        if ["password", "signing_key"].contains(&setting) && !template::is_template(text) {
            findings.warn(
                place(),
                format!(
                    "this `{setting}` goes into git and into every snapshot; write `{{{{ secret.name }}}}` instead"
                ),
            );
        }
    }
}
