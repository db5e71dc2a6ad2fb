//! Attempts, and the slots that the open ones take.

use std::collections::HashMap;

use diesel::prelude::*;

use super::db::Db;
use super::id_lists::by_ids;
use super::leases::ABANDONED_AFTER;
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
    pub bytes_to_read: i64,
    pub io_read_bytes: i64,
    pub io_written_bytes: i64,
    pub lock_wait_ms: i64,
    pub reading_ms: i64,
    pub slot_wait_ms: i64,
    pub error: Option<String>,
    pub last_report: i64,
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
    /// Its number, from which another dispatcher reads on.
    pub last_report: i64,
}

impl AttemptRow {
    pub fn measures(&self) -> Measures {
        let Self { rows_read, rows_written, rows_rejected, bytes_read, bytes_to_read, pid, .. } = *self;
        let Self { cpu_ms, peak_memory_bytes, io_read_bytes, io_written_bytes, lock_wait_ms, reading_ms, .. } = *self;
        let counts = Counts { rows_read, rows_written, rows_rejected, bytes_read, bytes_to_read };
        let usage = Usage { cpu_ms, peak_memory_bytes, io_read_bytes, io_written_bytes, lock_wait_ms, reading_ms };
        Measures { host: self.host.clone(), pid, counts, usage, last_report: self.last_report }
    }

    /// Until now, if it still runs.
    pub fn seconds(&self, now: Moment) -> f64 {
        self.finished_at.unwrap_or(now).since(self.started_at).as_secs_f64()
    }
}

impl Db<'_> {
    /// The primary key keeps two dispatchers from taking the same attempt, even if their leases failed to.
    pub fn insert_attempt(
        &mut self,
        run: &super::runs::RunRow,
        slot: &Slot,
        executor: &str,
        waited: std::time::Duration,
    ) -> Result<()> {
        let row = (
            attempts::run_id.eq(run.id.0),
            attempts::number.eq(run.attempts),
            attempts::root_id.eq(run.root.0),
            attempts::state.eq(AttemptState::Running.to_string()),
            attempts::environment.eq(&slot.environment),
            attempts::pool.eq(&slot.pool),
            attempts::sole_writer_of.eq(&slot.sole_writer_of),
            attempts::executor.eq(executor),
            attempts::slot_wait_ms.eq(waited.as_millis() as i64),
            attempts::snapshot_id.eq(&run.snapshot),
            attempts::started_at.eq(self.now()?.naive()),
        );
        diesel::insert_into(attempts::table).values(row).execute(self.connection)?;
        Ok(())
    }

    /// Does nothing once the attempt has ended, so a dispatcher that was shut out changes no record.
    pub fn record_measures(&mut self, run: BatchId, number: i32, measures: &Measures) -> Result<()> {
        let Measures { host, pid, counts, usage, last_report } = measures;
        let change = (
            attempts::host.eq(host),
            attempts::pid.eq(pid),
            attempts::last_report.eq(last_report),
            attempts::rows_read.eq(counts.rows_read),
            attempts::rows_written.eq(counts.rows_written),
            attempts::rows_rejected.eq(counts.rows_rejected),
            attempts::bytes_read.eq(counts.bytes_read),
            attempts::cpu_ms.eq(usage.cpu_ms),
            attempts::peak_memory_bytes.eq(usage.peak_memory_bytes),
            attempts::bytes_to_read.eq(counts.bytes_to_read),
            attempts::io_read_bytes.eq(usage.io_read_bytes),
            attempts::io_written_bytes.eq(usage.io_written_bytes),
            attempts::lock_wait_ms.eq(usage.lock_wait_ms),
            attempts::reading_ms.eq(usage.reading_ms),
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

    /// Each run's are oldest first.
    pub fn attempts_by_run(
        &mut self,
        runs: impl Iterator<Item = BatchId>,
    ) -> Result<HashMap<BatchId, Vec<AttemptRow>>> {
        let all: Vec<AttemptRow> = by_ids!(self, runs.map(|run| run.0), |ids| {
            let own = attempts::table.filter(attempts::run_id.eq_any(ids));
            own.order(attempts::number).select(AttemptRow::as_select())
        })?;
        let mut by_run: HashMap<BatchId, Vec<AttemptRow>> = HashMap::new();
        for attempt in all {
            by_run.entry(attempt.run).or_default().push(attempt);
        }
        Ok(by_run)
    }

    pub fn open_attempts(&mut self) -> Result<Vec<AttemptRow>> {
        Ok(attempts::table
            .filter(attempts::finished_at.is_null())
            .select(AttemptRow::as_select())
            .load(self.connection)?)
    }

    /// With no server to take it over, the attempts of an abandoned run take no slot, or they could keep it for ever.
    pub fn taken_slots(&mut self, is_a_server: bool) -> Result<Vec<Slot>> {
        let abandoned = match is_a_server || self.has_server()? {
            true => chrono::DateTime::UNIX_EPOCH.naive_utc(),
            false => self.now()?.before(ABANDONED_AFTER).naive(),
        };
        let held = leases::table.on(leases::run_id.eq(attempts::root_id).and(leases::held_until.gt(abandoned)));
        let open = attempts::table.inner_join(held).filter(attempts::finished_at.is_null());
        Ok(open.select((attempts::environment, attempts::pool, attempts::sole_writer_of)).load(self.connection)?)
    }
}
