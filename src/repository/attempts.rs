//! Attempts, and the slots that the open ones take.

use diesel::prelude::*;

use super::db::Db;
use super::schema::{attempts, leases, runs};
use crate::model::batch_id::BatchId;
use crate::model::error::Result;
use crate::model::moment::Moment;
use crate::model::report::{Counts, Usage};
use crate::model::state::AttemptState;

#[derive(Clone, Debug, Queryable, Selectable)]
#[diesel(table_name = attempts)]
pub struct AttemptRow {
    #[diesel(column_name = run_id)]
    pub run: BatchId,
    pub number: i32,
    pub state: AttemptState,
    pub executor: String,
    #[diesel(column_name = snapshot_id)]
    pub snapshot: String,
    pub host: Option<String>,
    pub pid: Option<i64>,
    pub started_at: Moment,
    pub finished_at: Option<Moment>,
    pub rows_read: i64,
    pub rows_written: i64,
    pub rows_rejected: i64,
    pub bytes_read: i64,
    pub cpu_ms: i64,
    pub peak_memory_bytes: i64,
    pub error: Option<String>,
}

/// What an attempt occupies while it runs.
#[derive(Clone, Debug, Queryable)]
pub struct Slot {
    pub environment: String,
    pub pool: String,
    /// A SQLite warehouse, which has room for one writer.
    pub sole_writer_of: Option<String>,
}

/// What a runner has said of itself so far.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Measures {
    pub host: Option<String>,
    pub pid: Option<i64>,
    pub counts: Counts,
    pub usage: Usage,
}

impl AttemptRow {
    pub fn measures(&self) -> Measures {
        let Self { rows_read, rows_written, rows_rejected, bytes_read, cpu_ms, peak_memory_bytes, pid, .. } = *self;
        let counts = Counts { rows_read, rows_written, rows_rejected, bytes_read };
        Measures { host: self.host.clone(), pid, counts, usage: Usage { cpu_ms, peak_memory_bytes } }
    }
}

impl Db<'_> {
    /// The primary key keeps two dispatchers from taking the same attempt, even if their leases failed to.
    pub fn insert_attempt(&mut self, run: &super::runs::RunRow, slot: &Slot, executor: &str) -> Result<()> {
        let row = (
            attempts::run_id.eq(run.id.0),
            attempts::number.eq(run.attempts),
            attempts::root_id.eq(run.root.0),
            attempts::state.eq(AttemptState::Running.to_string()),
            attempts::environment.eq(&slot.environment),
            attempts::pool.eq(&slot.pool),
            attempts::sole_writer_of.eq(&slot.sole_writer_of),
            attempts::executor.eq(executor),
            attempts::snapshot_id.eq(&run.snapshot),
            attempts::started_at.eq(self.now()?.naive()),
        );
        diesel::insert_into(attempts::table).values(row).execute(self.connection)?;
        Ok(())
    }

    /// Does nothing once the attempt has ended, so a dispatcher that was shut out changes no record.
    pub fn record_measures(&mut self, run: BatchId, number: i32, measures: &Measures) -> Result<()> {
        let Measures { host, pid, counts, usage } = measures;
        let change = (
            attempts::host.eq(host),
            attempts::pid.eq(pid),
            attempts::rows_read.eq(counts.rows_read),
            attempts::rows_written.eq(counts.rows_written),
            attempts::rows_rejected.eq(counts.rows_rejected),
            attempts::bytes_read.eq(counts.bytes_read),
            attempts::cpu_ms.eq(usage.cpu_ms),
            attempts::peak_memory_bytes.eq(usage.peak_memory_bytes),
        );
        let open = attempts::table.find((run.0, number)).filter(attempts::finished_at.is_null());
        if diesel::update(open).set(change).execute(self.connection)? > 0 {
            diesel::update(runs::table.find(run.0))
                .set(runs::rows_read.eq(counts.rows_read))
                .execute(self.connection)?;
        }
        Ok(())
    }

    pub fn finish_attempt(
        &mut self,
        run: BatchId,
        number: i32,
        state: AttemptState,
        error: Option<&str>,
    ) -> Result<()> {
        let change = (
            attempts::state.eq(state.to_string()),
            attempts::error.eq(error),
            attempts::finished_at.eq(self.now()?.naive()),
        );
        diesel::update(attempts::table.find((run.0, number))).set(change).execute(self.connection)?;
        Ok(())
    }

    /// Those of every job in an outermost run.
    pub fn attempts(&mut self, root: BatchId) -> Result<Vec<AttemptRow>> {
        let of_tree = attempts::table.filter(attempts::root_id.eq(root.0));
        Ok(of_tree.order(attempts::number).select(AttemptRow::as_select()).load(self.connection)?)
    }

    /// A runner stops when its dispatcher dies, so the attempts of a run that nobody holds take no slot.
    pub fn taken_slots(&mut self) -> Result<Vec<Slot>> {
        let held =
            leases::table.on(leases::run_id.eq(attempts::root_id).and(leases::held_until.gt(self.now()?.naive())));
        let open = attempts::table.inner_join(held).filter(attempts::finished_at.is_null());
        Ok(open.select((attempts::environment, attempts::pool, attempts::sole_writer_of)).load(self.connection)?)
    }
}
