//! Transfers: one row for each file that a job has moved or written, or an inbox has been sent.

use diesel::prelude::*;

use super::backend::{end_of_search, on_either};
use super::columns::{Json, contains, lower};
use super::db::Db;
use super::id_lists::by_ids;
use super::schema::transfers;
use crate::model::batch_id::BatchId;
use crate::model::error::{Error, Result};
use crate::model::file_transfer::{FileTransfer, TransferState};
use crate::model::listing::{Page, Paging};
use crate::model::moment::Moment;

#[derive(Clone, Debug, Queryable, Selectable)]
#[diesel(table_name = transfers)]
pub struct TransferRow {
    pub id: i64,
    pub environment: String,
    pub run_id: Option<BatchId>,
    pub inbox: Option<String>,
    /// The job, or whoever sent it.
    pub carrier: String,
    pub heard_at: Moment,
    pub content: Json<FileTransfer>,
}

pub struct NewTransfer<'a> {
    pub environment: &'a str,
    /// The job run, and the file's place among its transfers.
    pub run: Option<(BatchId, i32)>,
    pub inbox: Option<&'a str>,
    pub carrier: &'a str,
}

impl Db<'_> {
    pub fn insert_transfer(&mut self, new: &NewTransfer<'_>, transfer: &FileTransfer) -> Result<i64> {
        let now = self.now()?.naive();
        let whose = (
            transfers::environment.eq(new.environment),
            transfers::run_id.eq(new.run.map(|(run, _)| run.0)),
            transfers::position.eq(new.run.map_or(0, |(_, position)| position)),
            transfers::inbox.eq(new.inbox),
            transfers::carrier.eq(new.carrier),
        );
        let row = (
            whose,
            transfers::to_name.eq(&transfer.to.name),
            transfers::started_at.eq(now),
            transfers::heard_at.eq(now),
        );
        let row = (row, transfers::state.eq(""), transfers::searched.eq(""), transfers::content.eq(""));
        let id = on_either!(self.connection, |inner| diesel::insert_into(transfers::table)
            .values(row)
            .returning(transfers::id)
            .get_result(inner))?;
        self.update_transfer(id, transfer).map(|()| id)
    }

    pub fn update_transfer(&mut self, id: i64, transfer: &FileTransfer) -> Result<()> {
        let ends = [&transfer.from, &transfer.to]
            .map(|end| format!("{} {}", end.name, end.sha256.as_deref().unwrap_or_default()));
        let change = (
            transfers::state.eq(transfer.state.to_string()),
            transfers::to_sha256.eq(&transfer.to.sha256),
            transfers::from_sha256.eq(&transfer.from.sha256),
            transfers::searched.eq(format!("{} {}", transfer.state, ends.join(" ")).to_lowercase().replace('\0', "")),
            transfers::heard_at.eq(self.now()?.naive()),
            transfers::content.eq(serde_json::to_string(transfer)?),
        );
        diesel::update(transfers::table.find(id)).set(change).execute(self.connection)?;
        Ok(())
    }

    /// Replaces what was known of the one at this position.
    pub fn record_transfer(&mut self, run: BatchId, position: i32, transfer: &FileTransfer) -> Result<()> {
        let known = transfers::table.filter(transfers::run_id.eq(run.0).and(transfers::position.eq(position)));
        if let Some(id) = known.select(transfers::id).first(self.connection).optional()? {
            return self.update_transfer(id, transfer);
        }
        let job = self.run(run)?;
        self.insert_transfer(
            &NewTransfer { environment: &job.environment, run: Some((run, position)), inbox: None, carrier: &job.name },
            transfer,
        )
        .map(drop)
    }

    /// For an attempt that has ended without a last word on them.
    pub fn fail_open_transfers(&mut self, run: BatchId, error: &str) -> Result<()> {
        for TransferRow { id, content: Json(mut transfer), .. } in self.transfers_of(&[run])? {
            if transfer.state == TransferState::Running {
                transfer.end(self.now()?, Some(error.to_owned()));
                self.update_transfer(id, &transfer)?;
            }
        }
        Ok(())
    }

    pub fn transfer(&mut self, id: i64) -> Result<TransferRow> {
        let row = transfers::table.find(id).select(TransferRow::as_select()).first(self.connection).optional()?;
        row.ok_or_else(|| Error::not_found(format!("there is no transfer {id}")))
    }

    /// Each run's are in the order of their positions.
    pub fn transfers_of(&mut self, runs: &[BatchId]) -> Result<Vec<TransferRow>> {
        by_ids!(self, runs.iter().map(|run| run.0), |ids| {
            let own = transfers::table.filter(transfers::run_id.eq_any(ids)).order(transfers::position);
            own.select(TransferRow::as_select())
        })
    }

    /// Newest first.
    pub fn transfers(&mut self, environment: &str, run: Option<BatchId>, paging: &Paging) -> Result<Page<TransferRow>> {
        let older = transfers::environment.eq(environment).and(transfers::id.lt(paging.cursor.unwrap_or(i64::MAX)));
        let end = end_of_search!(
            self,
            paging.search().is_some() && run.is_none(),
            transfers::table.filter(older),
            transfers::id,
            desc
        );
        let mut query = transfers::table
            .filter(older.and(transfers::id.ge(end.unwrap_or(0))))
            .select(TransferRow::as_select())
            .into_boxed();
        if let Some(run) = run {
            query = query.filter(transfers::run_id.eq(run.0));
        }
        if let Some(text) = paging.search() {
            let searched = transfers::searched.concat(" ").concat(lower(transfers::carrier));
            query = query.filter(contains!(searched, &text));
        }
        let rows = query.order(transfers::id.desc()).limit(paging.size()? + 1).load(self.connection)?;
        Ok(paging.page_of(rows, |row: &TransferRow| row.id)?.searched_to(end))
    }

    /// The latest ones that had written a file of this hash by then, newest first.
    pub fn transfers_that_wrote(&mut self, sha256: &str, by: Moment) -> Result<Vec<TransferRow>> {
        let matching =
            transfers::table.filter(transfers::to_sha256.eq(sha256).and(transfers::started_at.le(by.naive())));
        Ok(matching.order(transfers::id.desc()).limit(200).select(TransferRow::as_select()).load(self.connection)?)
    }

    /// Those that have read or written a file of this hash.
    pub fn transfers_of_file(&mut self, environment: &str, sha256: &str) -> Result<Vec<TransferRow>> {
        let matching = transfers::from_sha256
            .eq(sha256)
            .or(transfers::to_sha256.eq(sha256))
            .and(transfers::environment.eq(environment));
        Ok(transfers::table
            .filter(matching)
            .order(transfers::id)
            .limit(2000)
            .select(TransferRow::as_select())
            .load(self.connection)?)
    }

    /// The starts of an inbox's uploads since then, oldest first.
    pub fn uploads_since(&mut self, environment: &str, inbox: &str, since: Moment) -> Result<Vec<Moment>> {
        let own = transfers::environment
            .eq(environment)
            .and(transfers::inbox.eq(inbox))
            .and(transfers::started_at.gt(since.naive()));
        Ok(transfers::table
            .filter(own)
            .order(transfers::started_at)
            .select(transfers::started_at)
            .load(self.connection)?)
    }

    /// The targets of an inbox's uploads that are under way, and have been heard from since then.
    pub fn uploads_running(&mut self, environment: &str, inbox: &str, since: Moment) -> Result<Vec<String>> {
        let own =
            transfers::environment.eq(environment).and(transfers::state.eq("running")).and(transfers::inbox.eq(inbox));
        Ok(transfers::table
            .filter(own.and(transfers::heard_at.gt(since.naive())))
            .select(transfers::to_name)
            .load(self.connection)?)
    }

    /// The last upload that was stored under this name.
    pub fn upload_to(&mut self, environment: &str, name: &str) -> Result<Option<TransferRow>> {
        let own =
            transfers::environment.eq(environment).and(transfers::to_name.eq(name)).and(transfers::inbox.is_not_null());
        let stored = transfers::table.filter(own.and(transfers::to_sha256.is_not_null())).order(transfers::id.desc());
        Ok(stored.select(TransferRow::as_select()).first(self.connection).optional()?)
    }
}
