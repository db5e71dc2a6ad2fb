//! Which dispatcher holds which outermost run. The open leases are the queue.
//!
//! A lease that has run out is not lost: it ends only when another dispatcher takes it, which raises its epoch.

use std::time::Duration;

use diesel::prelude::*;
use serde::{Deserialize, Serialize};

use super::columns::Json;
use super::db::Db;
use super::schema::leases;
use crate::model::batch_id::BatchId;
use crate::model::error::Result;
use crate::model::moment::Moment;
use crate::model::param::Values;

pub const LEASE_TIME: Duration = Duration::from_secs(8);

/// What a run began with, besides its snapshot and its business date.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Request {
    pub given: Values,
    pub overrides: Values,
}

#[derive(Clone, Debug, Queryable)]
pub struct Lease {
    pub run: BatchId,
    pub request: Json<Request>,
    pub holder: Option<String>,
    pub epoch: i64,
    /// None once the run has ended.
    pub held_until: Option<Moment>,
}

impl Db<'_> {
    pub fn insert_lease(&mut self, run: BatchId, request: &Request) -> Result<()> {
        let row = (leases::run_id.eq(run.0), leases::request.eq(serde_json::to_string(request)?), leases::epoch.eq(0));
        diesel::insert_into(leases::table).values(row).execute(self.connection)?;
        Ok(())
    }

    pub fn lease(&mut self, run: BatchId) -> Result<Lease> {
        Ok(leases::table.find(run.0).first(self.connection)?)
    }

    /// Gives the run to a dispatcher, or with none to whichever comes first, and shuts out the one that held it.
    pub fn assign_lease(&mut self, run: BatchId, holder: Option<&str>) -> Result<Lease> {
        let until = self.now()?.after(holder.map_or(Duration::ZERO, |_| LEASE_TIME));
        let change =
            (leases::holder.eq(holder), leases::epoch.eq(leases::epoch + 1), leases::held_until.eq(until.naive()));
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

    /// Unfinished runs that nobody holds, or whose holder has gone silent. Oldest first.
    pub fn free_leases(&mut self) -> Result<Vec<Lease>> {
        let now = self.now()?.naive();
        let mut free: Vec<Lease> = leases::table.filter(leases::held_until.le(now)).load(self.connection)?;
        free.sort_by_key(|lease| lease.run);
        Ok(free)
    }
}
