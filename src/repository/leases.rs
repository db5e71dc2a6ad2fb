//! Which dispatcher holds which outermost run. The open leases are the queue.
//!
//! A lease that has run out is not lost: it ends only when another dispatcher takes it, which raises its epoch.

use std::collections::HashMap;
use std::time::Duration;

use chrono::NaiveDate;
use diesel::prelude::*;
use serde::{Deserialize, Serialize};

use super::columns::Json;
use super::db::Db;
use super::id_lists::by_ids;
use super::schema::{leases, runs};
use crate::model::batch_id::BatchId;
use crate::model::ddl::Migration;
use crate::model::error::Result;
use crate::model::moment::Moment;
use crate::model::overrides::Overrides;
use crate::model::param::Values;
use crate::model::retention::Errand;
use crate::model::version::Version;
use crate::model::window::Window;

pub const LEASE_TIME: Duration = Duration::from_secs(8);
/// A server would have taken over a run whose lease has been over for this long. Without one, nothing runs it.
pub const ABANDONED_AFTER: Duration = Duration::from_secs(3);

/// What a run began with, besides its snapshot and its business date.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Request {
    pub given: Values,
    pub overrides: Overrides,
    /// None is the business date.
    pub window: Option<Window>,
    /// The slot of the schedule that started it.
    pub slot: Option<Moment>,
    /// What set off the trigger that started it.
    pub signal: Option<String>,
    /// The dates of a backfill that are to follow it.
    pub later_dates: Vec<NaiveDate>,
    /// None for a run from the working folder.
    pub release: Option<Version>,
    /// The work of a run of DDL.
    pub migration: Option<Migration>,
    /// The work of an archiving, a restore or a back-out.
    pub errand: Option<Errand>,
    /// The run whose kept extract its load reads.
    pub from_extract: Option<BatchId>,
    pub reload: bool,
    /// The run whose rejected records its load reads.
    pub resubmits: Option<BatchId>,
    /// The run of its job that it does again, for the same slot and with no signal to wait for.
    pub repeats: Option<BatchId>,
}

impl Request {
    /// When the run was called for: by its slot, or else by being queued.
    pub fn asked_at(&self, root: &super::runs::RunRow) -> Moment {
        self.slot.unwrap_or(root.queued_at)
    }
}

/// An outermost run that has not ended.
#[derive(Debug)]
pub struct OpenRun {
    pub id: BatchId,
    pub definition: String,
    pub business_date: NaiveDate,
    pub has_turn: bool,
    pub held_until: Option<Moment>,
}

#[derive(Clone, Debug, Queryable)]
pub struct Lease {
    pub run: BatchId,
    pub request: Json<Request>,
    pub holder: Option<String>,
    pub epoch: i64,
    /// None once the run has ended.
    pub held_until: Option<Moment>,
    pub has_turn: bool,
    _is_backfill: bool,
}

impl Db<'_> {
    pub fn insert_lease(&mut self, run: BatchId, request: &Request) -> Result<()> {
        let row = (leases::run_id.eq(run.0), leases::request.eq(serde_json::to_string(request)?), leases::epoch.eq(0));
        diesel::insert_into(leases::table).values(row).execute(self.connection)?;
        Ok(())
    }

    pub fn save_request(&mut self, run: BatchId, request: &Request) -> Result<()> {
        let change = leases::request.eq(serde_json::to_string(request)?);
        diesel::update(leases::table.find(run.0)).set(change).execute(self.connection)?;
        Ok(())
    }

    pub fn open_runs(&mut self, environment: &str) -> Result<Vec<OpenRun>> {
        // Two queries, because a planner left to itself may walk the runs of all time.
        let open = leases::table
            .filter(leases::held_until.is_not_null())
            .select((leases::run_id, (leases::held_until, leases::has_turn)));
        let held: HashMap<i64, (Option<Moment>, bool)> = open.load(self.connection)?.into_iter().collect();
        let columns = (runs::id, runs::environment, runs::definition, runs::business_date);
        let rows = runs::table
            .filter(runs::id.eq_any(held.keys()))
            .select(columns)
            .load::<(BatchId, String, _, _)>(self.connection)?;
        let open_run = |(id, _, definition, business_date): (BatchId, _, _, _)| {
            let (held_until, has_turn) = held[&id.0];
            OpenRun { id, definition, business_date, has_turn, held_until }
        };
        Ok(rows.into_iter().filter(|(_, its_own, ..)| its_own == environment).map(open_run).collect())
    }

    pub fn mark_as_backfill(&mut self, run: BatchId) -> Result<()> {
        diesel::update(leases::table.find(run.0)).set(leases::is_backfill.eq(true)).execute(self.connection)?;
        Ok(())
    }

    pub fn give_turn(&mut self, run: BatchId) -> Result<()> {
        diesel::update(leases::table.find(run.0)).set(leases::has_turn.eq(true)).execute(self.connection)?;
        Ok(())
    }

    pub fn lease(&mut self, run: BatchId) -> Result<Lease> {
        Ok(leases::table.find(run.0).first(self.connection)?)
    }

    pub fn requests(&mut self, roots: impl IntoIterator<Item = BatchId>) -> Result<HashMap<BatchId, Request>> {
        let rows: Vec<(BatchId, Json<Request>)> = by_ids!(self, roots.into_iter().map(|id| id.0), |ids| {
            leases::table.filter(leases::run_id.eq_any(ids)).select((leases::run_id, leases::request))
        })?;
        Ok(rows.into_iter().map(|(root, Json(request))| (root, request)).collect())
    }

    /// Gives the run to a dispatcher, or with none to whichever comes first, and shuts out the one that held it.
    pub fn assign_lease(&mut self, run: BatchId, holder: Option<&str>) -> Result<Lease> {
        let until = self.now()?.after(holder.map_or(Duration::ZERO, |_| LEASE_TIME));
        let change = (
            leases::holder.eq(holder),
            leases::epoch.eq(leases::epoch + 1),
            leases::held_until.eq(until.naive()),
            leases::has_turn.eq(false),
        );
        diesel::update(leases::table.find(run.0)).set(change).execute(self.connection)?;
        self.lease(run)
    }

    pub fn renew_lease(&mut self, run: BatchId) -> Result<()> {
        let until = self.now()?.after(LEASE_TIME);
        diesel::update(leases::table.find(run.0)).set(leases::held_until.eq(until.naive())).execute(self.connection)?;
        Ok(())
    }

    pub fn close_lease(&mut self, run: BatchId) -> Result<()> {
        let closed = leases::held_until.eq(None::<chrono::NaiveDateTime>);
        diesel::update(leases::table.find(run.0)).set(closed).execute(self.connection)?;
        Ok(())
    }

    /// Of all environments, oldest first.
    pub fn open_roots(&mut self) -> Result<Vec<BatchId>> {
        let mut open: Vec<BatchId> =
            leases::table.filter(leases::held_until.is_not_null()).select(leases::run_id).load(self.connection)?;
        open.sort();
        Ok(open)
    }

    pub fn held_leases(&mut self) -> Result<Vec<Lease>> {
        Ok(leases::table.filter(leases::held_until.gt(self.now()?.naive())).load(self.connection)?)
    }

    /// Unfinished runs that nobody holds, or whose holder has gone silent. Oldest first.
    pub fn free_leases(&mut self) -> Result<Vec<Lease>> {
        let now = self.now()?.naive();
        let mut free: Vec<Lease> = leases::table.filter(leases::held_until.le(now)).load(self.connection)?;
        free.sort_by_key(|lease| lease.run);
        Ok(free)
    }
}
