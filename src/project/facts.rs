//! What a job's definition implies: the tables that it touches and the parameters that it needs.

use std::collections::BTreeSet;

use super::shell_text;
use crate::model::definition::job::{Job, Sql, Task};
use crate::model::definition::load::Load;
use crate::model::definition::signal::{Signal, SignalUse};
use crate::model::definition::source::WATERMARK_PARAM;
use crate::model::snapshot::Snapshot;
use crate::model::table::{TableName, TableUse};
use crate::model::template;
use crate::sql::{script, tables};

#[derive(Debug, Default)]
pub struct Facts {
    pub tables: TableUse,
    pub uses: Vec<Use>,
    /// Its commands, followed by the scripts that they name.
    shell_text: String,
    declared_outputs: Vec<String>,
}

/// A parameter that a job needs, and where its definition says so.
#[derive(Debug)]
pub struct Use {
    pub name: String,
    pub key: String,
}

impl Facts {
    /// `declared` holds every parameter's name in the project: only those count as parameters in a shell command.
    pub fn of(job: &Job, snapshot: &Snapshot, declared: &BTreeSet<String>) -> Self {
        let connection = job.connection().map(str::to_owned);
        let tables = TableUse { connection, reads: job.reads.clone(), writes: job.writes.clone() };
        let mut facts = Self { tables, ..Self::default() };
        for (key, text) in job.templates() {
            facts.add_uses(&key, template::references(&text).unwrap_or_default().params.iter().map(String::as_str));
        }
        for (key, command) in job.commands() {
            let by_pattern =
                |path: &str| path.rsplit_once('/').is_some_and(|(folder, _)| command.contains(&format!("{folder}/*")));
            let named = snapshot
                .files
                .keys()
                .filter(|path| path.starts_with("scripts/") && (command.contains(*path) || by_pattern(path)));
            let scripts: Vec<(&String, &str)> = named.filter_map(|path| Some((path, snapshot.text(path)?))).collect();
            let shell_scripts = scripts.iter().filter(|(path, _)| path.ends_with(".sh")).map(|(_, text)| *text);
            let variables = shell_scripts.chain([command]).flat_map(shell_text::needed_variables);
            let is_param = |name: &&str| declared.contains(*name) && !job.secrets().any(|secret| secret == name);
            facts.add_uses(&key, variables.filter(is_param));
            facts.shell_text += &scripts.iter().fold(command.to_owned(), |all, (_, text)| all + "\n" + text);
        }
        match job.task() {
            Some(Task::Shell(shell)) => facts.declared_outputs = shell.outputs.clone(),
            Some(Task::Sql(sql)) => {
                let statements = script::split(sql_text(sql, snapshot).unwrap_or_default()).unwrap_or_default();
                let key = if sql.file.is_some() { "sql.file" } else { "sql.script" };
                facts.add_uses(key, statements.iter().flat_map(script::Statement::params));
                let touched = tables::touched(statements.iter().map(|statement| statement.text.as_str()));
                facts.tables.reads.extend(touched.reads);
                facts.tables.writes.extend(touched.writes);
            }
            Some(Task::Load(load)) => facts.add_load(load),
            Some(Task::Transfer(_) | Task::Purge(_)) | None => {}
        }
        for tables in [&mut facts.tables.reads, &mut facts.tables.writes] {
            tables.sort();
            tables.dedup();
        }
        facts
    }

    /// A shell job's command and the scripts that it names.
    pub fn shell_text(&self) -> &str {
        &self.shell_text
    }

    pub fn uses_param(&self, name: &str) -> bool {
        self.uses.iter().any(|used| used.name == name)
    }

    /// Outputs are not known before a job runs, so this goes by what its text mentions.
    pub fn may_output(&self, name: &str) -> bool {
        let mentions = |word| shell_text::mentions(&self.shell_text, word);
        self.declared_outputs.iter().any(|output| output == name) || (mentions("BACKROOM_OUTPUT") && mentions(name))
    }

    pub fn has_outputs(&self) -> bool {
        !self.declared_outputs.is_empty() || self.shell_text.contains("BACKROOM_OUTPUT")
    }

    fn add_load(&mut self, load: &Load) {
        for target in load.tables() {
            // What an earlier table of the same load gives is no input from outside.
            let own = |table: &TableName| {
                load.tables().iter().any(|other| other.table() == *table && other.table != target.table)
            };
            self.tables.reads.extend(target.reads().into_iter().filter(|table| !own(table)));
            self.tables.writes.push(target.table());
        }
        for source in load
            .from
            .values()
            .filter(|source| source.connection.is_some() && source.connection == self.tables.connection)
        {
            self.tables.reads.extend(tables::touched(source.query.as_deref()).reads);
        }
        for (key, text) in sql_in(load) {
            let is_given =
                |name: &&str| !(*name == WATERMARK_PARAM && key.starts_with("load.from.") && load.has_a_watermark());
            self.add_uses(
                &key,
                script::split(text).unwrap_or_default().iter().flat_map(script::Statement::params).filter(is_given),
            );
        }
    }

    fn add_uses<'a>(&mut self, key: &str, names: impl Iterator<Item = &'a str>) {
        for name in names {
            if !self.uses_param(name) {
                self.uses.push(Use { name: name.to_owned(), key: key.to_owned() });
            }
        }
    }
}

pub fn uses_of(signal: &Signal, usage: SignalUse) -> Vec<Use> {
    let mut facts = Facts::default();
    let in_path = template::references(signal.file.as_deref().unwrap_or_default()).unwrap_or_default();
    facts.add_uses(&format!("{usage}.file"), in_path.params.iter().map(String::as_str));
    let query = script::split(signal.query.as_deref().unwrap_or_default()).unwrap_or_default();
    facts.add_uses(&format!("{usage}.query"), query.iter().flat_map(script::Statement::params));
    facts.uses
}

pub fn sql_text<'a>(sql: &'a Sql, snapshot: &'a Snapshot) -> Option<&'a str> {
    sql.script.as_deref().or_else(|| snapshot.text(sql.file.as_deref()?))
}

/// The settings of a load that are SQL, each with its key.
pub fn sql_in(load: &Load) -> Vec<(String, &str)> {
    let query = load.query.iter().map(|query| ("load.query".to_owned(), query.as_str()));
    let rules =
        load.checks.iter().enumerate().map(|(index, check)| (format!("load.checks.{index}.rule"), check.rule.as_str()));
    let of_tables = load.keyed_tables().flat_map(|(key, target)| {
        let single = [("where", &target.slice), ("query", &target.query), ("deleted_when", &target.deleted_when)]
            .map(|(name, text)| (name.to_owned(), text));
        let totals =
            target.checks.iter().enumerate().map(|(index, check)| (format!("checks.{index}.against"), &check.against));
        single
            .into_iter()
            .chain(totals)
            .filter_map(move |(name, text)| Some((format!("{key}.{name}"), text.as_deref()?)))
    });
    let of_sources = load
        .from
        .iter()
        .filter_map(|(name, source)| Some((format!("load.from.{name}.query"), source.query.as_deref()?)));
    query.chain(of_sources).chain(rules).chain(of_tables).collect()
}
