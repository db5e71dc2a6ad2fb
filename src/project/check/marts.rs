//! Checks marts and the purge policies of their tables.

use std::collections::BTreeMap;

use super::files::check_address;
use super::findings::{Findings, at};
use crate::crypto::recipients::Recipients;
use crate::model::definition::policy::Policy;
use crate::model::definition::transfer::OWN_KEY;
use crate::model::name::hint;
use crate::model::period::Period;
use crate::model::promise::Promise;
use crate::model::table::TableName;
use crate::model::template;

pub fn check(findings: &mut Findings<'_>) {
    let project = findings.project;
    for (name, file, mart) in project.marts.iter() {
        check_tables(findings, file, &mart.tables);
        if let Some(batch) = mart.batch.as_ref().filter(|batch| !project.is_runnable(batch)) {
            findings.error(at(file, "batch"), project.unknown(batch));
        }
        let calendars = &project.calendars.files;
        if let Some(calendar) = mart.calendar.as_ref().filter(|name| !calendars.contains_key(*name)) {
            findings.error(
                at(file, "calendar"),
                format!("unknown calendar `{calendar}`{}", hint(calendar, calendars.keys())),
            );
        }
        if matches!(mart.promised_by, Some(Promise::After(_)))
            && mart.batch.is_none()
            && project.supplies().carrier(name).is_none()
        {
            findings.error(at(file, "promised_by"), "a delay counts from the start of a batch; name that in `batch`");
        }
    }
    let mut ruled = BTreeMap::new();
    for (name, file, policy) in project.policies.iter() {
        check_tables(findings, file, &policy.tables);
        check_policy(findings, file, policy);
        for table in &policy.tables {
            if let Some(other) = ruled.insert(table.identity(), name).filter(|other| *other != name) {
                findings.error(
                    at(file, "tables").mentioning(table),
                    format!("`{table}` is already under the policy `{other}`"),
                );
            }
        }
    }
}

fn check_policy(findings: &mut Findings<'_>, file: &str, policy: &Policy) {
    let (project, expires) = (findings.project, policy.keep != Period::Forever);
    if expires && policy.date_column.is_none() {
        findings.error(at(file, "keep"), "rows that expire need a `date_column` to tell their age");
    }
    for environment in project.environments.items.keys().filter(|_| expires) {
        findings.expect(at(file, "connection"), project.connection(environment, policy.connection()));
    }
    let Some(archive) = &policy.archive else { return };
    if archive.to.is_empty() {
        findings.error(at(file, "archive.to"), "list at least one folder");
    }
    for to in &archive.to {
        findings.expect(at(file, "archive.to"), template::references(to));
        check_address(findings, at(file, "archive.to"), to);
    }
    for recipient in &archive.recipients {
        match recipient.contains("{{") {
            true => drop(findings.expect(at(file, "archive.recipients"), template::references(recipient))),
            false if recipient.trim() == OWN_KEY && archive.recipients.len() > 1 => {}
            false if recipient.trim() == OWN_KEY => findings.error(
                at(file, "archive.recipients"),
                "name a recovery key that is kept elsewhere; the environment's own is always added",
            ),
            false => drop(findings.expect(at(file, "archive.recipients"), Recipients::parse(&[recipient], None))),
        }
    }
}

/// Other tools may write a table, so one that no job writes is only a warning.
fn check_tables(findings: &mut Findings<'_>, file: &str, tables: &[TableName]) {
    let project = findings.project;
    if tables.is_empty() {
        findings.error(at(file, "tables"), "list at least one table");
    }
    if project.jobs.items.len() < project.jobs.files.len() {
        return;
    }
    let written = || project.facts.values().flat_map(|facts| &facts.tables.writes).map(TableName::identity);
    for table in tables.iter().filter(|table| !written().any(|other| other == table.identity())) {
        findings.warn(
            at(file, "tables").mentioning(table),
            format!(
                "no job writes `{table}`, so only another tool's events can say when it is loaded{}",
                hint(table.as_str(), written())
            ),
        );
    }
}
