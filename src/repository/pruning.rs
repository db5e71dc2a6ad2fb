//! Deletes old logs and detail, a bounded number at a time so that other writers get their turn.
//!
//! Runs, attempts, lineage, snapshots, releases, promises, signals, archives and the audit log are never pruned.

use diesel::prelude::*;

use super::columns::Json;
use super::db::Db;
use super::schema::{cursors, deliveries, events, leases, logs, notices};
use crate::model::error::Result;
use crate::model::moment::Moment;
use crate::model::notice::DeliveryState;
use crate::model::notice::Notice;

const AT_A_TIME: i64 = 5000;

impl Db<'_> {
    /// Not those of a run that is still open.
    pub fn prune_logs(&mut self, before: Moment) -> Result<usize> {
        let open: Vec<i64> =
            leases::table.filter(leases::held_until.is_not_null()).select(leases::run_id).load(self.connection)?;
        let old = logs::table.filter(logs::at.lt(before.naive()).and(logs::root_id.ne_all(open)));
        let ids: Vec<i64> = old.select(logs::id).limit(AT_A_TIME).load(self.connection)?;
        Ok(diesel::delete(logs::table.filter(logs::id.eq_any(ids))).execute(self.connection)?)
    }

    /// Only those that every consumer has handled.
    pub fn prune_events(&mut self, before: Moment) -> Result<usize> {
        let handled = cursors::table
            .select(cursors::event_id)
            .order(cursors::event_id)
            .first::<i64>(self.connection)
            .optional()?
            .unwrap_or(0);
        let ids: Vec<i64> = events::table
            .filter(events::at.lt(before.naive()).and(events::id.lt(handled)))
            .select(events::id)
            .limit(AT_A_TIME)
            .load(self.connection)?;
        Ok(diesel::delete(events::table.filter(events::id.eq_any(ids))).execute(self.connection)?)
    }

    /// Not those that are still on their way.
    pub fn prune_notices(&mut self, before: Moment) -> Result<usize> {
        let pending = deliveries::table
            .filter(deliveries::state.eq(DeliveryState::Pending.to_string()))
            .select(deliveries::notice_id);
        let oldest = notices::table
            .filter(notices::id.ne_all(pending))
            .order(notices::id)
            .select((notices::id, notices::content))
            .limit(AT_A_TIME);
        let oldest = oldest.load::<(i64, Json<Notice>)>(self.connection)?;
        let ids: Vec<i64> = oldest.into_iter().filter(|(_, notice)| notice.0.at < before).map(|(id, _)| id).collect();
        diesel::delete(deliveries::table.filter(deliveries::notice_id.eq_any(&ids))).execute(self.connection)?;
        Ok(diesel::delete(notices::table.filter(notices::id.eq_any(&ids))).execute(self.connection)?)
    }
}
