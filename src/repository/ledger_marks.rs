//! What the repository last knew of each ledger, so that a restored or replaced database is noticed.

use diesel::prelude::*;

use super::db::Db;
use super::schema::ledger_marks as marks;
use crate::model::batch_id::BatchId;
use crate::model::error::Result;
use crate::model::order::ExpectedLedger;

impl Db<'_> {
    pub fn expected_ledger(&mut self, location: &str) -> Result<ExpectedLedger> {
        let mark =
            marks::table.find(location).select((marks::last_commit, marks::accepted_through)).first(self.connection);
        let (last_commit, accepted_through) = mark.optional()?.unwrap_or((None, BatchId(0)));
        Ok(ExpectedLedger {
            repository: self.identity()?,
            ordered_at: self.now()?,
            highest: self.highest_batch_id()?,
            last_commit,
            accepted_through,
            holds: Default::default(),
        })
    }

    /// At a new address it is the connection's last, since a warehouse that has moved has kept its ledger.
    pub fn expected_commit(&mut self, location: &str, environment: &str, connection: &str) -> Result<Option<BatchId>> {
        let mark = marks::table.find(location).select(marks::last_commit).first(self.connection).optional()?;
        mark.map_or_else(|| self.last_writer(environment, connection), Ok)
    }

    pub fn mark_commit(&mut self, location: &str, run: BatchId) -> Result<()> {
        let accepted_through = self.expected_ledger(location)?.accepted_through;
        self.set_ledger_mark(location, Some(run), accepted_through)
    }

    pub fn set_ledger_mark(
        &mut self,
        location: &str,
        last_commit: Option<BatchId>,
        accepted_through: BatchId,
    ) -> Result<()> {
        diesel::delete(marks::table.find(location)).execute(self.connection)?;
        let row = (
            marks::location.eq(location),
            marks::last_commit.eq(last_commit.map(|id| id.0)),
            marks::accepted_through.eq(accepted_through.0),
        );
        diesel::insert_into(marks::table).values(row).execute(self.connection)?;
        Ok(())
    }
}
