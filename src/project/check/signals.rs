//! Checks each `[wait]` and `[trigger]` by itself. Their parameters are checked with the others.

use std::time::Duration;

use super::connections::check_connection;
use super::files::check_address;
use super::findings::{Findings, at};
use super::jobs::check_no_template;
use crate::model::connection::redacted;
use crate::model::definition::signal::{Signal, SignalUse};
use crate::model::template;
use crate::sql::script::split;

const SHORTEST_EVERY: Duration = Duration::from_millis(100);

pub fn check(findings: &mut Findings<'_>) {
    let project = findings.project;
    for (name, file) in project.jobs.files.iter().chain(&project.batches.files) {
        for (usage, signal) in
            [(SignalUse::Wait, project.wait_of(name)), (SignalUse::Trigger, project.trigger_of(name))]
        {
            signal.into_iter().for_each(|signal| check_signal(findings, file, usage, signal));
        }
    }
}

fn check_signal(findings: &mut Findings<'_>, file: &str, usage: SignalUse, signal: &Signal) {
    let place = |key: &str| at(file, format!("{usage}.{key}"));
    match (&signal.file, &signal.query) {
        (Some(path), None) if redacted(path) != *path => {
            findings.error(
                place("file"),
                "a signal's path is shown to everyone; put its password in a file server's connection",
            );
        }
        (Some(path), None) => {
            findings.expect(place("file"), template::references(path));
            check_address(findings, place("file"), path);
        }
        (None, Some(query)) => {
            check_connection(findings, file, &format!("{usage}.connection"), signal.connection());
            check_no_template(findings, file, &format!("{usage}.query"), query, ':');
            match split(query).as_deref() {
                Ok([one]) if ["select", "with", "values"].contains(&one.verb()) => {}
                Ok(_) => findings.error(place("query"), "a signal's query is one `select`"),
                Err((_, reason)) => findings.error(place("query"), format!("the SQL cannot be read: {reason}")),
            }
        }
        _ => return findings.error(place(""), format!("[{usage}] has exactly one of `file` and `query`")),
    }
    let (is_file, is_wait) = (signal.file.is_some(), usage == SignalUse::Wait);
    let misplaced = [
        ("settle", signal.settle.is_some() && !is_file, "a `file`"),
        ("connection", signal.connection.is_some() && is_file, "a `query`; a file on a server is \"CONNECTION:PATH\""),
        (
            "every",
            signal.every.is_some() && signal.file.as_ref().is_some_and(|path| !path.contains([':', '{'])),
            "a `query` or a file on a server",
        ),
        ("timeout", signal.timeout.is_some() && !is_wait, "a [wait]"),
        ("business_date_offset", signal.business_date_offset.is_some() && is_wait, "a [trigger]"),
    ];
    for (key, _, belongs) in misplaced.into_iter().filter(|(_, is_misplaced, _)| *is_misplaced) {
        findings.error(place(key), format!("`{key}` is only for {belongs}"));
    }
    if signal.every() < SHORTEST_EVERY {
        findings.error(place("every"), format!("`every` is at least {SHORTEST_EVERY:?}"));
    }
}
