//! Archives, their copies and their chains of custody.

use chrono::NaiveDate;
use diesel::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::backend::on_either;
use super::columns::{Json, contains};
use super::db::Db;
use super::id_lists::by_ids;
use super::schema::{archive_batches, archive_copies, archive_events, archives};
use crate::model::batch_id::BatchId;
use crate::model::error::{Error, Result};
use crate::model::listing::{Page, Paging};
use crate::model::moment::Moment;
use crate::model::param::optional_date;
use crate::model::receipt::Deposit;
use crate::model::table::TableName;
use crate::model::words::words;

#[derive(Clone, Debug, Queryable, Selectable)]
#[diesel(table_name = archives)]
pub struct ArchiveRow {
    pub id: i64,
    pub environment: String,
    pub run_id: BatchId,
    pub created_at: Moment,
    pub content: Json<Deposit>,
    pub successor: Option<i64>,
    pub approved_by: Option<String>,
    pub destroyed_at: Option<Moment>,
}

#[derive(Clone, Debug, Queryable, Serialize, JsonSchema)]
pub struct ArchiveCopy {
    pub path: String,
    /// Or when it was written.
    pub checked_at: Moment,
    /// Null while it is intact.
    pub problem: Option<String>,
}

#[derive(Clone, Debug, Queryable, Serialize, JsonSchema)]
pub struct CustodyEvent {
    pub at: Moment,
    pub actor: String,
    pub kind: String,
    pub detail: String,
}

words! {
    pub enum Custody { Created, Checked, Damaged, Copied, Retired, Migrated, Restored, Approved, Destroyed }
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct ArchiveFilter {
    pub table: Option<TableName>,
    /// Only those with rows from this date on.
    #[serde(default, deserialize_with = "optional_date")]
    pub from: Option<NaiveDate>,
    /// Only those with rows up to this date.
    #[serde(default, deserialize_with = "optional_date")]
    pub to: Option<NaiveDate>,
    /// Only those with rows of this batch ID, or that it has made.
    pub batch_id: Option<BatchId>,
}

impl Db<'_> {
    pub fn insert_archive(&mut self, environment: &str, run: BatchId, deposit: &Deposit) -> Result<i64> {
        let row = (
            archives::environment.eq(environment),
            archives::run_id.eq(run.0),
            archives::table_name.eq(deposit.table.identity()),
            archives::first_date.eq(deposit.first_date),
            archives::last_date.eq(deposit.last_date),
            archives::sha256.eq(&deposit.sha256),
            archives::searched
                .eq(format!("{} {} {}", deposit.table, deposit.paths.join(" "), deposit.sha256).to_lowercase()),
            archives::created_at.eq(self.now()?.naive()),
            archives::content.eq(serde_json::to_string(deposit)?),
        );
        let id = on_either!(self.connection, |inner| diesel::insert_into(archives::table)
            .values(row)
            .returning(archives::id)
            .get_result(inner))?;
        for batch in &deposit.batch_ids {
            diesel::insert_into(archive_batches::table)
                .values((archive_batches::batch_id.eq(batch.0), archive_batches::archive_id.eq::<i64>(id)))
                .execute(self.connection)?;
        }
        deposit.paths.iter().try_for_each(|path| self.save_copy(id, path, None)).map(|()| id)
    }

    pub fn archive(&mut self, id: i64) -> Result<ArchiveRow> {
        let row = archives::table.find(id).select(ArchiveRow::as_select()).first(self.connection).optional()?;
        row.ok_or_else(|| Error::not_found(format!("there is no archive {id}")))
    }

    /// What can change of it.
    pub fn save_archive(&mut self, row: &ArchiveRow) -> Result<()> {
        let change = (
            archives::successor.eq(row.successor),
            archives::approved_by.eq(&row.approved_by),
            archives::destroyed_at.eq(row.destroyed_at.map(Moment::naive)),
        );
        diesel::update(archives::table.find(row.id)).set(change).execute(self.connection)?;
        Ok(())
    }

    /// Newest first.
    pub fn archives(&mut self, environment: &str, filter: &ArchiveFilter, paging: &Paging) -> Result<Page<ArchiveRow>> {
        let older = archives::environment.eq(environment).and(archives::id.lt(paging.cursor.unwrap_or(i64::MAX)));
        let mut query = archives::table.filter(older).select(ArchiveRow::as_select()).into_boxed();
        if let Some(table) = &filter.table {
            query = query.filter(archives::table_name.eq(table.identity()));
        }
        if let Some(from) = filter.from {
            query = query.filter(archives::last_date.ge(from));
        }
        if let Some(to) = filter.to {
            query = query.filter(archives::first_date.le(to));
        }
        if let Some(BatchId(batch)) = filter.batch_id {
            let holding =
                archive_batches::table.filter(archive_batches::batch_id.eq(batch)).select(archive_batches::archive_id);
            query = query.filter(archives::id.eq_any(holding).or(archives::run_id.eq(batch)));
        }
        if let Some(text) = paging.search() {
            query = query.filter(contains!(archives::searched, &text));
        }
        paging.page_of(
            query.order(archives::id.desc()).limit(paging.size()? + 1).load(self.connection)?,
            |row: &ArchiveRow| row.id,
        )
    }

    pub fn archives_of_batches(&mut self, batches: &[BatchId]) -> Result<Vec<i64>> {
        by_ids!(self, batches.iter().map(|id| id.0), |ids| {
            archive_batches::table.filter(archive_batches::batch_id.eq_any(ids)).select(archive_batches::archive_id)
        })
    }

    /// Those of these runs that have made an archive, or have rows in one.
    pub fn archived_runs(&mut self, runs: &[BatchId]) -> Result<Vec<BatchId>> {
        let ids = || runs.iter().map(|id| id.0);
        let held: Vec<BatchId> = by_ids!(self, ids(), |ids| {
            archive_batches::table.filter(archive_batches::batch_id.eq_any(ids)).select(archive_batches::batch_id)
        })?;
        let made =
            by_ids!(self, ids(), |ids| archives::table.filter(archives::run_id.eq_any(ids)).select(archives::run_id))?;
        Ok([held, made].concat())
    }

    pub fn archives_with_hash(&mut self, sha256: &str) -> Result<Vec<i64>> {
        Ok(archives::table.filter(archives::sha256.eq(sha256)).select(archives::id).load(self.connection)?)
    }

    /// Those with a copy that has not been checked since then, oldest first.
    pub fn archives_unchecked_since(&mut self, environment: &str, since: Moment) -> Result<Vec<i64>> {
        let stale = archive_copies::table
            .filter(archive_copies::checked_at.le(since.naive()))
            .select(archive_copies::archive_id);
        let kept = archives::environment.eq(environment).and(archives::destroyed_at.is_null());
        Ok(archives::table
            .filter(kept.and(archives::id.eq_any(stale)))
            .order(archives::id)
            .select(archives::id)
            .load(self.connection)?)
    }

    pub fn copies(&mut self, archive: i64) -> Result<Vec<ArchiveCopy>> {
        let own = archive_copies::table.filter(archive_copies::archive_id.eq(archive)).order(archive_copies::id);
        Ok(own
            .select((archive_copies::path, archive_copies::checked_at, archive_copies::problem))
            .load(self.connection)?)
    }

    /// As it is now.
    pub fn save_copy(&mut self, archive: i64, path: &str, problem: Option<&str>) -> Result<()> {
        let (which, state) = (
            (archive_copies::archive_id.eq(archive), archive_copies::path.eq(path)),
            (archive_copies::checked_at.eq(self.now()?.naive()), archive_copies::problem.eq(problem)),
        );
        if diesel::update(archive_copies::table.filter(which.0.and(which.1))).set(state).execute(self.connection)? == 0
        {
            diesel::insert_into(archive_copies::table).values((which, state)).execute(self.connection)?;
        }
        Ok(())
    }

    pub fn forget_copy(&mut self, archive: i64, path: &str) -> Result<()> {
        diesel::delete(
            archive_copies::table.filter(archive_copies::archive_id.eq(archive).and(archive_copies::path.eq(path))),
        )
        .execute(self.connection)?;
        Ok(())
    }

    pub fn note_custody(&mut self, archive: i64, actor: &str, kind: Custody, detail: &str) -> Result<()> {
        let row = (
            archive_events::archive_id.eq(archive),
            archive_events::at.eq(self.now()?.naive()),
            archive_events::actor.eq(actor),
            archive_events::kind.eq(kind.to_string()),
            archive_events::detail.eq(detail),
        );
        diesel::insert_into(archive_events::table).values(row).execute(self.connection)?;
        Ok(())
    }

    /// Oldest first.
    pub fn custody(&mut self, archive: i64) -> Result<Vec<CustodyEvent>> {
        let own = archive_events::table.filter(archive_events::archive_id.eq(archive)).order(archive_events::id);
        Ok(own
            .select((archive_events::at, archive_events::actor, archive_events::kind, archive_events::detail))
            .load(self.connection)?)
    }
}
