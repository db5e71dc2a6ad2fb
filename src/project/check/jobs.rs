//! Checks each job against the rest of the project.

use super::connections::{check_connection, environments};
use super::findings::{Findings, at};
use super::loads;
use crate::model::definition::job::{Job, Shell, Sql, Task};
use crate::model::name::{check_variable, hint, quoted_list};
use crate::model::template;
use crate::project::facts::{sql_in, sql_text};
use crate::project::problem::Problem;
use crate::sql::script;

pub fn check(findings: &mut Findings<'_>) {
    let project = findings.project;
    for (name, file, job) in project.jobs.iter() {
        if let Some(batch) = project.batches.files.get(name) {
            findings.error(
                at(file, ""),
                format!("the name `{name}` is taken by {batch}; jobs and batches share one set of names"),
            );
        }
        if job.tasks().count() != 1 {
            findings.error(at(file, ""), "a job has exactly one of [shell], [sql], [load], [transfer] and [purge]");
        }
        if job.timeout.is_some_and(|timeout| timeout.0.is_zero()) {
            findings
                .error(at(file, "timeout"), "a `timeout` of zero would end every attempt; leave it out for no limit");
        }
        check_environments(findings, file, job);
        for (key, text) in job.templates() {
            findings.expect(at(file, key), template::references(&text));
        }
        for (key, command) in job.commands() {
            if command.trim().is_empty() {
                findings.error(at(file, &key), "the command is empty");
            }
            check_no_template(findings, file, &key, command, '$');
        }
        for task in job.tasks() {
            match task {
                Task::Shell(shell) => check_shell(findings, file, shell),
                Task::Sql(sql) => check_sql(findings, file, sql),
                Task::Load(load) => {
                    loads::check(findings, file, load);
                    sql_in(load).into_iter().for_each(|(key, text)| check_no_template(findings, file, &key, text, ':'));
                }
                Task::Purge(purge) if !project.policies.files.contains_key(&purge.policy) => {
                    let hint = hint(&purge.policy, project.policies.files.keys());
                    findings.error(at(file, "purge.policy"), format!("unknown policy `{}`{hint}", purge.policy));
                }
                Task::Transfer(_) | Task::Purge(_) => {}
            }
        }
    }
}

fn check_environments(findings: &mut Findings<'_>, file: &str, job: &Job) {
    let project = findings.project;
    let lacking = environments(project).filter(|(_, environment)| environment.slots(job.pool()).is_none());
    if let names @ [_, ..] = &lacking.map(|(name, _)| name).collect::<Vec<_>>()[..] {
        let hint = hint(job.pool(), project.environments.items[names[0]].pools.keys());
        findings.error(
            at(file, "pool"),
            format!("unknown pool `{}`: it is not under [pools] in {}{hint}", job.pool(), quoted_list(names)),
        );
    }
    if let Some(connection) = job.connection() {
        check_connection(
            findings,
            file,
            if job.sql.is_some() { "sql.connection" } else { "load.into.connection" },
            connection,
        );
    }
}

fn check_shell(findings: &mut Findings<'_>, file: &str, shell: &Shell) {
    for (key, what, names) in
        [("shell.secrets", "a secret", &shell.secrets), ("shell.outputs", "an output", &shell.outputs)]
    {
        for name in names {
            findings.expect(at(file, key), check_variable(what, name));
        }
    }
}

fn check_sql(findings: &mut Findings<'_>, file: &str, sql: &Sql) {
    let snapshot = &findings.project.snapshot;
    if sql.script.is_some() == sql.file.is_some() {
        return findings.error(at(file, "sql"), "[sql] has exactly one of `script` and `file`");
    }
    let Some(text) = sql_text(sql, snapshot) else {
        let path = sql.file.as_deref().unwrap_or_default();
        let scripts = snapshot.files.keys().filter(|path| path.starts_with("scripts/"));
        let message = match snapshot.files.contains_key(path) {
            true => format!("{path} is not UTF-8 text; save it as UTF-8"),
            false => format!(
                "`{path}` is not a file under scripts/{}",
                hint(&format!("scripts/{}", path.trim_start_matches("scripts/")), scripts)
            ),
        };
        return findings.error(at(file, "sql.file"), message);
    };
    check_no_template(findings, file, if sql.file.is_some() { "sql.file" } else { "sql.script" }, text, ':');
    let mut report = |line: usize, message: String| match &sql.file {
        Some(path) => findings.problems.push(Problem::error(path, line, message)),
        None => findings.error(
            at(file, "sql.script").mentioning(text.lines().nth(line.saturating_sub(1)).unwrap_or_default()),
            message,
        ),
    };
    let statements = match script::split(text) {
        Ok(statements) if statements.is_empty() => return report(1, "the script has no statement".into()),
        Ok(statements) => statements,
        Err((line, reason)) => return report(line, format!("the SQL cannot be read: {reason}")),
    };
    for statement in statements.iter().filter(|_| sql.has_transaction()) {
        let verb = statement.verb().to_uppercase();
        if statement.controls_transaction() {
            report(
                statement.line,
                format!(
                    "{verb} would part the job's rows from its ledger row; take it out, or set `transaction = false`"
                ),
            );
        } else if statement.refuses_transaction() {
            report(statement.line, format!("this {verb} cannot run in a transaction; set `transaction = false`"));
        }
    }
}

/// Values are never pasted into SQL or commands, so `{{ name }}` there would silently stay as it is.
pub(super) fn check_no_template(findings: &mut Findings<'_>, file: &str, key: &str, text: &str, sigil: char) {
    for rest in text.split("{{").skip(1) {
        let name = rest.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default();
        let way = match name {
            "secret" if sigil == '$' => "list it in `secrets` and write `$name`".to_owned(),
            "secret" => "give it to a parameter and write `:name`".to_owned(),
            name if findings.project.declared.contains(name) => format!("write `{sigil}{name}`"),
            _ => continue,
        };
        findings.error(at(file, key).mentioning("{{"), format!("`{{{{ {name} }}}}` is not filled in here; {way}"));
    }
}
