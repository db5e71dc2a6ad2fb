//! `jobs/NAME.toml`.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::environment::DEFAULT_POOL;
use super::load::Load;
use super::signal::Signal;
use super::spellings::{OneOrMore, Scalars};
use super::target::TableTarget;
use super::transfer::Transfer;
use super::values::{Span, one_or_more, params};
use crate::model::connection::DEFAULT_CONNECTION;
use crate::model::param::Params;
use crate::model::state::RunKind;
use crate::model::table::TableName;

const DEFAULT_RETRY_DELAY: Duration = Duration::from_secs(1);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(600);

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Job {
    /// What it does.
    pub description: Option<String>,
    /// Who answers for it.
    pub owner: Option<String>,
    /// What an operator should do if it fails.
    pub recovery: Option<String>,
    /// How often it is tried again after a failure.
    pub retries: u16,
    /// The first pause, which then doubles. By default a second.
    pub retry_delay: Option<Span>,
    /// For each attempt.
    pub timeout: Option<Span>,
    /// By default `default`.
    pub pool: Option<String>,
    /// Its parameters.
    #[serde(deserialize_with = "params")]
    #[schemars(with = "Scalars")]
    pub params: Params,
    /// Tables that Backroom cannot see for itself.
    #[serde(deserialize_with = "one_or_more")]
    #[schemars(with = "OneOrMore")]
    pub reads: Vec<TableName>,
    /// Tables that Backroom cannot see for itself.
    #[serde(deserialize_with = "one_or_more")]
    #[schemars(with = "OneOrMore")]
    pub writes: Vec<TableName>,
    /// Holds it back until a signal appears.
    pub wait: Option<Box<Signal>>,
    /// Runs a command.
    pub shell: Option<Shell>,
    /// Runs SQL in a warehouse.
    pub sql: Option<Sql>,
    /// Reads files or queries into tables or a file.
    pub load: Option<Load>,
    /// Copies files.
    pub transfer: Option<Box<Transfer>>,
    /// Deletes the rows that are past their policy.
    pub purge: Option<Purge>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Shell {
    /// Runs under `sh -e`, in a copy of the snapshot. A parameter is `$name`.
    pub command: String,
    /// Whether it may run again after a crash.
    #[serde(default)]
    pub idempotent: bool,
    /// Those that it gets as environment variables.
    #[serde(default, deserialize_with = "one_or_more")]
    #[schemars(with = "OneOrMore")]
    pub secrets: Vec<String>,
    /// Only for `check`, when it cannot see an output's name in the command.
    #[serde(default, deserialize_with = "one_or_more")]
    #[schemars(with = "OneOrMore")]
    pub outputs: Vec<String>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Sql {
    /// Its statements. A parameter is `:name`.
    pub script: Option<String>,
    /// In place of `script`: its path in the project.
    pub file: Option<String>,
    /// By default `warehouse`.
    pub connection: Option<String>,
    /// True by default.
    pub transaction: Option<bool>,
    /// Whether it may run again after a crash, or after a back-out.
    #[serde(default)]
    pub idempotent: bool,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Purge {
    /// The name of a file under `policies/`.
    pub policy: String,
}

#[derive(Clone, Copy)]
pub enum Task<'a> {
    Shell(&'a Shell),
    Sql(&'a Sql),
    Load(&'a Load),
    Transfer(&'a Transfer),
    Purge(&'a Purge),
}

impl Sql {
    pub fn has_transaction(&self) -> bool {
        self.transaction.unwrap_or(true)
    }
}

impl Job {
    /// A valid job has exactly one.
    pub fn tasks(&self) -> impl Iterator<Item = Task<'_>> {
        let (shell, sql) = (self.shell.as_ref().map(Task::Shell), self.sql.as_ref().map(Task::Sql));
        [
            shell,
            sql,
            self.load.as_ref().map(Task::Load),
            self.transfer.as_deref().map(Task::Transfer),
            self.purge.as_ref().map(Task::Purge),
        ]
        .into_iter()
        .flatten()
    }

    pub fn task(&self) -> Option<Task<'_>> {
        self.tasks().next()
    }

    pub fn kind(&self) -> RunKind {
        match self.task() {
            Some(Task::Shell(_)) | None => RunKind::Shell,
            Some(Task::Sql(_)) => RunKind::Sql,
            Some(Task::Load(_)) => RunKind::Load,
            Some(Task::Transfer(_)) => RunKind::Transfer,
            Some(Task::Purge(_)) => RunKind::Purge,
        }
    }

    pub fn pool(&self) -> &str {
        self.pool.as_deref().unwrap_or(DEFAULT_POOL)
    }

    pub fn connection(&self) -> Option<&str> {
        let named = match self.task()? {
            Task::Sql(sql) => &sql.connection,
            Task::Load(load) => &load.tables().first()?.connection,
            Task::Shell(_) | Task::Transfer(_) | Task::Purge(_) => return None,
        };
        Some(named.as_deref().unwrap_or(DEFAULT_CONNECTION))
    }

    /// Where its load puts its rows, unless that is a file.
    pub fn tables(&self) -> &[TableTarget] {
        self.load.as_ref().map_or(&[], Load::tables)
    }

    /// The settings that may hold `{{ name }}`, each with its key.
    pub fn templates(&self) -> Vec<(String, String)> {
        let (mut load, mut transfer) = (self.load.clone(), self.transfer.clone());
        let all = load
            .iter_mut()
            .flat_map(Load::templates)
            .chain(transfer.iter_mut().flat_map(|transfer| transfer.templates()));
        all.map(|(key, text)| (key, std::mem::take(text))).collect()
    }

    /// The settings that say where files are, each with its key.
    pub fn file_addresses(&self) -> Vec<(String, String)> {
        let is_address =
            |key: &str| key.ends_with(".file") || ["transfer.from", "transfer.to", "transfer.sentinel"].contains(&key);
        self.templates().into_iter().filter(|(key, _)| is_address(key)).collect()
    }

    /// Each with its key.
    pub fn commands(&self) -> impl Iterator<Item = (String, &str)> {
        let of_sources = self.load.iter().flat_map(|load| &load.from);
        let of_sources = of_sources
            .filter_map(|(name, source)| Some((format!("load.from.{name}.command"), source.command.as_deref()?)));
        self.shell.iter().map(|shell| ("shell.command".to_owned(), shell.command.as_str())).chain(of_sources)
    }

    /// Those that its commands get.
    pub fn secrets(&self) -> impl Iterator<Item = &String> {
        let of_sources = self.load.iter().flat_map(|load| load.from.values()).flat_map(|source| &source.secrets);
        self.shell.iter().flat_map(|shell| &shell.secrets).chain(of_sources)
    }

    pub fn is_idempotent(&self) -> bool {
        self.shell.as_ref().is_some_and(|shell| shell.idempotent) || self.sql.as_ref().is_some_and(|sql| sql.idempotent)
    }

    /// Whether it may run again after a crash, when nobody knows how far it got.
    pub fn is_safe_to_repeat(&self) -> bool {
        self.is_idempotent()
            || self.purge.is_some()
            || self.load.is_some()
            || self.transfer.is_some()
            || self.sql.as_ref().is_some_and(Sql::has_transaction)
    }

    /// The pause after the given number of failures, or none when the retries are used up. It doubles each time.
    pub fn back_off(&self, failures: i32) -> Option<Duration> {
        let first = self.retry_delay.map_or(DEFAULT_RETRY_DELAY, |span| span.0);
        let doubled = first.saturating_mul(1 << (failures - 1).clamp(0, 20));
        (failures <= self.retries.into()).then(|| doubled.min(LONGEST_BACK_OFF.max(first)))
    }
}
