//! Archives as people and programs read them.

use schemars::JsonSchema;
use serde::Serialize;

use crate::context::{Action, Change, Context};
use crate::model::batch_id::BatchId;
use crate::model::error::{Error, Result};
use crate::model::listing::{Page, Paging, Tabular, cell};
use crate::model::moment::Moment;
use crate::model::receipt::Deposit;
use crate::model::role::Right;
use crate::model::words::words;
use crate::repository::archives::{ArchiveCopy, ArchiveFilter, ArchiveRow, CustodyEvent};
use crate::repository::db::Db;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct RecordedArchive {
    pub id: i64,
    pub environment: String,
    pub state: ArchiveState,
    /// Of a copy that is intact, if there is one.
    pub path: Option<String>,
    /// The batch ID of the run that took its rows.
    pub made_by: BatchId,
    pub created_at: Moment,
    #[serde(flatten)]
    pub deposit: Deposit,
    pub copies: Vec<ArchiveCopy>,
    /// The archive that it was migrated to.
    pub successor: Option<i64>,
    /// Of its destruction.
    pub approved_by: Option<String>,
    /// Whether a hold on its table, or on one of that table's rows, is in force.
    pub is_held: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ArchiveInFull {
    #[serde(flatten)]
    pub archive: RecordedArchive,
    /// Oldest first.
    pub custody: Vec<CustodyEvent>,
}

words! {
    pub enum ArchiveState {
        Intact,
        /// A copy has failed its last check.
        Damaged,
        /// Past its date, so that it can be destroyed.
        Expired,
        /// It has been migrated to another, so that it can be destroyed.
        Superseded,
        Destroyed,
    }
}

/// Newest first.
pub fn list(
    context: &Context,
    environment: &str,
    filter: &ArchiveFilter,
    paging: &Paging,
) -> Result<Page<RecordedArchive>> {
    context.repository.read(|db| {
        let Page { items, next } = db.archives(environment, filter, paging)?;
        Ok(Page {
            items: items.into_iter().map(|row| RecordedArchive::of(context, db, row)).collect::<Result<_>>()?,
            next,
        })
    })
}

pub fn show(context: &Context, id: i64) -> Result<ArchiveInFull> {
    context
        .repository
        .read(|db| Ok(ArchiveInFull { archive: RecordedArchive::read(context, db, id)?, custody: db.custody(id)? }))
}

/// One that has not been destroyed, for an actor with this right in its environment.
pub fn kept(context: &Context, id: i64, right: Right) -> Result<RecordedArchive> {
    let archive = show(context, id)?.archive;
    context.require(right, Some(&archive.environment))?;
    if archive.state == ArchiveState::Destroyed {
        Err(Error::conflict(format!("archive {id} has been destroyed")))
    } else {
        Ok(archive)
    }
}

/// By its ID, its name or the path of a copy.
pub fn id_of(context: &Context, environment: &str, text: &str) -> Result<i64> {
    if let Ok(id) = text.parse() {
        return Ok(id);
    }
    let name = text.trim_end_matches('/').rsplit('/').next().unwrap_or(text);
    let found = list(
        context,
        environment,
        &ArchiveFilter::default(),
        &Paging { q: Some(name.to_owned()), ..Paging::default() },
    )?
    .items;
    let named = found.into_iter().find(|archive| archive.deposit.name == name);
    named.map(|archive| archive.id).ok_or_else(|| {
        Error::not_found(format!(
            "{environment} has no archive `{name}`; `backroom archive list` shows those that it has"
        ))
    })
}

/// A change to what is known of it, with its entry in the audit log.
pub(super) fn record<T>(
    context: &Context,
    archive: &RecordedArchive,
    right: Right,
    name: &str,
    work: impl FnOnce(&mut Change<'_, '_>) -> Result<T>,
) -> Result<T> {
    context.change(
        Action { right, name, object: &format!("archive {}", archive.id), environment: Some(&archive.environment) },
        work,
    )
}

impl RecordedArchive {
    pub(super) fn read(context: &Context, db: &mut Db<'_>, id: i64) -> Result<Self> {
        let row = db.archive(id)?;
        Self::of(context, db, row)
    }

    fn of(context: &Context, db: &mut Db<'_>, row: ArchiveRow) -> Result<Self> {
        let (deposit, copies) = (row.content.0, db.copies(row.id)?);
        let state = match () {
            () if row.destroyed_at.is_some() => ArchiveState::Destroyed,
            () if copies.iter().any(|copy| copy.problem.is_some()) => ArchiveState::Damaged,
            () if row.successor.is_some() => ArchiveState::Superseded,
            () if deposit.expires_on.is_some_and(|day| day <= context.today()) => ArchiveState::Expired,
            () => ArchiveState::Intact,
        };
        Ok(Self {
            id: row.id,
            state,
            path: copies.iter().min_by_key(|copy| copy.problem.is_some()).map(|copy| copy.path.clone()),
            is_held: db.holds_in_force(&row.environment)?.iter().any(|hold| hold.table.may_be(&deposit.table)),
            environment: row.environment,
            made_by: row.run_id,
            created_at: row.created_at,
            deposit,
            copies,
            successor: row.successor,
            approved_by: row.approved_by,
        })
    }

    pub fn period(&self) -> String {
        cell(self.deposit.first_date.zip(self.deposit.last_date).map(|(first, last)| format!("{first} to {last}")))
    }

    pub fn kept_until(&self) -> String {
        self.deposit.expires_on.map_or("forever".into(), |day| day.to_string())
    }

    /// The check that is longest ago.
    pub fn checked_at(&self) -> Option<Moment> {
        self.copies.iter().map(|copy| copy.checked_at).min()
    }
}

impl Tabular for RecordedArchive {
    const HEADINGS: &[&str] = &["id", "state", "table", "period", "rows", "kept_until", "copies", "path"];

    fn cells(&self) -> Vec<String> {
        let damaged = self.copies.iter().find(|copy| copy.problem.is_some());
        vec![
            self.id.to_string(),
            self.state.to_string(),
            self.deposit.table.to_string(),
            self.period(),
            self.deposit.rows.to_string(),
            self.kept_until(),
            self.copies.len().to_string(),
            cell(damaged.map(|copy| &copy.path).or(self.path.as_ref())),
        ]
    }
}
