//! Checks file servers, inboxes, transfers, and the addresses and recipients in jobs, as far as no parameter is in them.

use super::connections::environments;
use super::findings::{Findings, Place, at};
use crate::crypto::recipients::Recipients;
use crate::model::connection::redacted;
use crate::model::conversion::Conversion;
use crate::model::definition::file_server::{CREDENTIALS, FileServer};
use crate::model::definition::transfer::{AfterFetch, OWN_KEY, Transfer};
use crate::model::file_address::{FileAddress, Host, Scheme, has_wildcard, unknown_server};
use crate::model::name::{check_name, quoted_list};
use crate::model::template::{self, is_template};

const WRITTEN_OUT: &str = "this goes into git and into every snapshot; write `{{ secret.name }}` in its place";

pub fn check(findings: &mut Findings<'_>) {
    let project = findings.project;
    for (_, file, environment) in project.environments.iter() {
        for (name, server) in &environment.connections.file_servers {
            check_server(findings, file, name, server);
        }
        for (name, inbox) in &environment.inboxes {
            let place = |key: &str| at(file, format!("inboxes.{name}.{key}"));
            findings.expect(place(""), check_name("an inbox", name));
            inbox.templates().for_each(|(key, text)| drop(findings.expect(place(key), template::references(text))));
            inbox.recipients.iter().for_each(|text| check_recipient(findings, place("recipients"), text));
            let servers = &environment.connections.file_servers;
            match FileAddress::parse(&inbox.to).connection() {
                Some(server) if !servers.contains_key(server) => {
                    findings.error(place("to"), unknown_server(server, servers.keys()))
                }
                _ if inbox.to.trim().is_empty() || has_wildcard(&inbox.to) => {
                    findings.error(place("to"), "`to` is a folder")
                }
                _ => {}
            }
        }
    }
    for (_, file, job) in project.jobs.iter() {
        for (key, text) in job.file_addresses() {
            check_address(findings, at(file, &key), &text);
            let is_written = ["transfer.to", "transfer.sentinel", "load.into.file"].contains(&key.as_str());
            if is_written && FileAddress::parse(&text).name().contains('*') && !is_template(&text) {
                findings.error(at(file, &key), "what is written has a name or a folder, and no pattern");
            }
        }
        for (key, text) in job.templates().into_iter().filter(|(key, _)| key.ends_with(".recipients")) {
            check_recipient(findings, at(file, key), &text);
        }
        job.transfer.iter().for_each(|transfer| check_transfer(findings, file, transfer));
    }
}

pub fn check_address(findings: &mut Findings<'_>, place: Place<'_>, text: &str) {
    match FileAddress::parse(text).host {
        Host::Local if text.trim().is_empty() => findings.error(place, "the path is empty"),
        Host::Local => {}
        Host::Url(origin) => {
            findings.expect(place.clone(), Scheme::of(&origin));
            if redacted(text) != text {
                findings.warn(place, format!("a password: {WRITTEN_OUT}"));
            }
        }
        Host::Connection(name) => {
            let lacking: Vec<_> = environments(findings.project)
                .filter(|(_, own)| !own.connections.file_servers.contains_key(&name))
                .collect();
            if let Some((_, first)) = lacking.first() {
                let unknown = unknown_server(&name, first.connections.file_servers.keys());
                findings
                    .error(place, unknown.within(format!("in {}", quoted_list(lacking.iter().map(|(name, _)| name)))));
            }
        }
    }
}

fn check_recipient(findings: &mut Findings<'_>, place: Place<'_>, text: &str) {
    if !is_template(text) && !text.lines().any(|line| line.trim() == OWN_KEY) {
        findings.expect(place, Recipients::parse(&[text], None));
    }
}

fn check_transfer(findings: &mut Findings<'_>, file: &str, transfer: &Transfer) {
    let place = |key: &str| at(file, format!("transfer.{key}"));
    if transfer.decrypt.is_some() && !transfer.recipients.is_empty() {
        findings.error(place("decrypt"), "with `recipients` the copy is always encrypted; take out one of the two");
    }
    if matches!(&transfer.after_fetch, AfterFetch::Move(folder) if matches!(folder.trim().trim_end_matches('/'), "" | ".") || FileAddress::parse(folder).host != Host::Local)
    {
        findings.error(place("after_fetch"), "`move` is a folder on the original's own server, such as \"done\"");
    }
    let [from, to] = [&transfer.from, &transfer.to].map(|text| FileAddress::parse(text).name().to_owned());
    if [&from, &to].iter().all(|name| name.contains('.') && !is_template(name) && !has_wildcard(name)) {
        findings.expect(place("to"), Conversion::plan(transfer, &from, Some(&to)));
    }
}

fn check_server(findings: &mut Findings<'_>, file: &str, name: &str, server: &FileServer) {
    let place = |key: &str| at(file, format!("connections.{name}.{key}"));
    findings.expect(place(""), check_name("a connection", name));
    let scheme = if server.url.trim_start().starts_with("{{") {
        None
    } else {
        findings.expect(place("url"), Scheme::of(&server.url))
    };
    let flag = server.implicit_tls.then(|| ("implicit_tls".to_owned(), String::new()));
    for (key, text) in server.texts().into_iter().chain(flag) {
        findings.expect(place(&key), template::references(&text));
        if let Some(scheme) = scheme
            .filter(|scheme| !["url", "timeout"].iter().chain(FileServer::keys_for(*scheme)).any(|own| *own == key))
        {
            findings.error(
                place(&key),
                format!(
                    "`{key}` means nothing for {scheme}://, which takes {}",
                    quoted_list(FileServer::keys_for(scheme))
                ),
            );
        }
        if (CREDENTIALS.contains(&key.as_str()) && !is_template(&text)) || redacted(&text) != text {
            findings.warn(place(&key), format!("`{key}` holds a secret, and {WRITTEN_OUT}"));
        }
    }
    if server.timeout().is_zero() {
        findings.error(place("timeout"), "a `timeout` of zero would end every request");
    }
}
