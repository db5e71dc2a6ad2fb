//! Proposes the runs that no job defines: a purge by command, an archiving and a restore.

use std::path::PathBuf;

use chrono::NaiveDate;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::archives::{self, RecordedArchive};
use super::holds::check_condition;
use crate::context::Context;
use crate::crypto::key;
use crate::crypto::keyring::Keyring;
use crate::dispatch::preview;
use crate::model::batch_id::BatchId;
use crate::model::definition::policy::Archive;
use crate::model::error::{Error, Result};
use crate::model::param::check_value;
use crate::model::period::Period;
use crate::model::receipt::Receipt;
use crate::model::retention::{Errand, Restore};
use crate::model::role::Right;
use crate::model::state::RunKind;
use crate::model::table::TableName;
use crate::repository::leases::Request;
use crate::runs::retention::check_place;
use crate::runs::start::{Proposal, check_date};

/// A receipt, with its totals.
#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "PurgeReceipt")]
pub struct Statement {
    /// Null for a preview.
    pub batch_id: Option<BatchId>,
    /// Whether nothing was done, so that `rows` is what would be deleted.
    pub preview: bool,
    /// Deleted, or else archived.
    pub rows: i64,
    pub held: i64,
    /// The first copy of the first archive.
    pub archive: Option<String>,
    #[serde(flatten)]
    pub receipt: Receipt,
}

/// What is left out is as the table's policy has it.
pub struct ArchiveRequest {
    pub table: TableName,
    pub condition: Option<String>,
    pub to: Vec<String>,
    pub keep: Option<Period>,
    pub recipients: Vec<String>,
    pub parquet: bool,
    pub connection: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RestoreRequest {
    /// It is made if it is missing.
    pub table: TableName,
    /// One of the archive's dimensions, in place of its own table.
    pub dimension: Option<TableName>,
    /// Whether the table may have rows already.
    #[serde(default)]
    pub append: bool,
}

pub fn purge(context: &Context, environment: &str, policy: &str, date: Option<NaiveDate>) -> Result<Proposal> {
    if context.live(environment)?.policy(policy)?.keep == Period::Forever {
        return Err(Error::conflict(format!("the policy `{policy}` keeps its rows forever")));
    }
    let date = date.unwrap_or_else(|| context.today());
    check_date(date)?;
    propose(context, environment, &RunKind::Purge.chore(policy), date, None)
}

pub fn preview(context: &Context, purge: &Proposal) -> Result<Statement> {
    context.require(Right::ReadLogs, Some(&purge.environment))?;
    Ok(Statement::new(None, preview::purge(&purge.book(context), 0)?.0))
}

pub fn archive(context: &Context, environment: &str, request: ArchiveRequest) -> Result<Proposal> {
    let (project, ArchiveRequest { table, condition, to, keep, recipients, parquet, connection }) =
        (context.live(environment)?, request);
    condition.as_deref().map(check_condition).transpose()?;
    to.iter().try_for_each(|place| check_place(place))?;
    let usual = project.policy_of(&table).and_then(|(_, policy)| policy.archive.clone()).unwrap_or_default();
    let or_else = |given: Vec<String>, usual| if given.is_empty() { usual } else { given };
    let terms = Archive {
        to: or_else(to, usual.to),
        keep: keep.unwrap_or(usual.keep),
        recipients: or_else(recipients, usual.recipients),
        parquet: parquet || usual.parquet,
    };
    if terms.to.is_empty() {
        return Err(Error::invalid(format!(
            "no policy says where the archives of {table} go; name a folder with --to"
        )));
    }
    let connection = connection.unwrap_or(project.connection_of_table(&table).to_owned());
    project.connection(environment, &connection)?;
    propose(
        context,
        environment,
        &RunKind::Archive.chore(&connection),
        context.today(),
        Some(Errand::Archive { table, condition, terms }),
    )
}

pub fn restore(
    context: &Context,
    environment: &str,
    restore: Restore,
    identities: Vec<PathBuf>,
    connection: Option<String>,
) -> Result<Proposal> {
    let project = context.live(environment)?;
    check_place(&restore.archive)?;
    for path in &identities {
        Keyring::parse(&[key::read(path)?]).map_err(|error| error.within(path.display()))?;
    }
    if restore.table.bare().is_empty() || restore.table.bare().starts_with("backroom_") {
        return Err(Error::invalid(format!("`{}` cannot be the name of a restored table", restore.table)));
    }
    // Whoever may only open archives adds tables, and does not touch those of the marts.
    if restore.append
        || project
            .facts
            .values()
            .flat_map(|facts| &facts.tables.writes)
            .any(|table| table.identity() == restore.table.identity())
    {
        context.require(Right::Run, Some(environment))?;
    }
    let connection = connection.unwrap_or(project.connection_of_table(&restore.table).to_owned());
    project.connection(environment, &connection)?;
    propose(
        context,
        environment,
        &RunKind::Restore.chore(&connection),
        context.today(),
        Some(Errand::Restore { restore, identities }),
    )
}

/// From a copy that was intact at its last check, with the environment's own keys.
pub fn restore_recorded(
    context: &Context,
    id: i64,
    RestoreRequest { table, dimension, append }: RestoreRequest,
) -> Result<Proposal> {
    let RecordedArchive { environment, path, .. } = archives::kept(context, id, Right::OpenArchives)?;
    let archive = path.ok_or_else(|| Error::conflict(format!("archive {id} has no copy")))?;
    check_value(table.as_str())?;
    restore(context, &environment, Restore { archive, table, dimension, append, signers: Vec::new() }, Vec::new(), None)
}

pub fn statement(context: &Context, run: BatchId) -> Result<Statement> {
    let receipt = context
        .repository
        .read(|db| db.receipt(run))?
        .ok_or_else(|| Error::not_found(format!("run {run} has no receipt")))?;
    Ok(Statement::new(Some(run), receipt))
}

fn propose(
    context: &Context,
    environment: &str,
    chore: &str,
    business_date: NaiveDate,
    errand: Option<Errand>,
) -> Result<Proposal> {
    let project = context.live(environment)?;
    context.repository.read(|db| {
        Proposal::unattended(db, &project, environment, chore, business_date, Request { errand, ..Request::default() })
    })
}

impl Statement {
    fn new(batch_id: Option<BatchId>, receipt: Receipt) -> Self {
        let rows = if receipt.policy.is_some() {
            receipt.total(|table| table.rows)
        } else {
            receipt.archives.iter().map(|archive| archive.rows).sum()
        };
        let archive = receipt.archives.iter().flat_map(|archive| &archive.paths).next().cloned();
        Self { batch_id, preview: batch_id.is_none(), rows, held: receipt.total(|table| table.held), archive, receipt }
    }
}
