//! Takes leases and gives each one a driver: all that are free in a server, and only its own in a command.

use std::collections::HashMap;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use serde_json::json;

pub use super::driver::drive;
use crate::context::{Context, host_name};
use crate::model::batch_id::BatchId;
use crate::model::error::Result;
use crate::repository::db::Db;
use crate::repository::leases::{LEASE_TIME, Lease};

const POLL: Duration = Duration::from_millis(200);
/// Each has a thread. Runs beyond these wait in the queue.
const MAX_RUNS_AT_ONCE: usize = 1000;

/// How this process signs its leases.
pub fn name() -> String {
    format!("process {} on {}", std::process::id(), host_name())
}

/// Each gives the run that follows its own in a backfill.
type Drivers = HashMap<BatchId, JoinHandle<Option<Lease>>>;

pub fn dispatch_forever(context: &Context) -> ! {
    let (mut drivers, mut troubled_at, mut busy) = (Drivers::new(), None, None);
    loop {
        let ended = drivers.extract_if(|_, driver| driver.is_finished());
        let mut leases: Vec<Lease> = ended.filter_map(|(_, driver)| driver.join().ok()?).collect();
        if let Some(taken_on) = context.station.take_on_work() {
            busy.replace(taken_on);
            let taken = take_free(context, &drivers, &mut troubled_at);
            leases.extend(taken.inspect_err(|error| tracing::warn!("{error}")).unwrap_or_default());
        } else if drivers.is_empty() && leases.is_empty() {
            busy.take();
        }
        for lease in leases {
            let context = context.clone();
            drivers.insert(lease.run, std::thread::spawn(move || drive_and_log(&context, &lease)));
        }
        context.bell.wait(POLL);
    }
}

fn take_free(context: &Context, drivers: &Drivers, troubled_at: &mut Option<Instant>) -> Result<Vec<Lease>> {
    let began = Instant::now();
    let free = context.repository.read(|db| if db.standstill()?.is_some() { Ok(Vec::new()) } else { db.free_leases() });
    if free.is_err() || began.elapsed() > LEASE_TIME / 4 {
        *troubled_at = Some(Instant::now());
    }
    // After an outage every lease has run out, and its holder gets the time to renew it.
    let is_calm = troubled_at.is_none_or(|at| at.elapsed() > LEASE_TIME);
    let free = free?.into_iter().filter(|lease| is_calm || lease.holder.is_none()).map(|lease| lease.run);
    let runs: Vec<BatchId> =
        free.filter(|run| !drivers.contains_key(run)).take(MAX_RUNS_AT_ONCE.saturating_sub(drivers.len())).collect();
    if runs.is_empty() {
        return Ok(Vec::new());
    }
    context.repository.write(|db| runs.iter().filter_map(|run| take_if_free(context, db, *run).transpose()).collect())
}

fn drive_and_log(context: &Context, lease: &Lease) -> Option<Lease> {
    let ended = drive(context, lease);
    if let Ok(run) = context.repository.read(|db| db.run(lease.run)) {
        tracing::info!("run {} ({}): {}", run.id, run.name, run.state);
    }
    ended.inspect_err(|error| tracing::warn!("run {}: {error}", lease.run)).unwrap_or_default()
}

/// None if the run has ended, or somebody holds it.
pub fn take(context: &Context, run: BatchId) -> Result<Option<Lease>> {
    context.repository.write(|db| take_if_free(context, db, run))
}

/// Shuts out the run's driver, and leaves the run to whichever dispatcher comes first.
pub fn let_go(context: &Context, run: BatchId) -> Result<()> {
    context.repository.write(|db| db.lease(run)?.held_until.map(|_| db.assign_lease(run, None)).transpose().map(drop))
}

fn take_if_free(context: &Context, db: &mut Db<'_>, run: BatchId) -> Result<Option<Lease>> {
    let lease = db.lease(run)?;
    if !is_free(db, &lease)? {
        return Ok(None);
    }
    db.ensure_no_standstill()?;
    if let Some(silent) = &lease.holder {
        tracing::info!("taking run {run} over from {silent}, which has fallen silent");
        let environment = db.run(run)?.environment;
        db.append_audit(
            &context.actor.name,
            "run.take_over",
            &format!("run {run}"),
            Some(&environment),
            &json!({ "from": silent, "by": name() }),
        )?;
    }
    db.assign_lease(run, Some(&name())).map(Some)
}

/// Watches a held lease until it runs out or is renewed. True if its holder has shown that it is alive.
pub fn has_live_holder(context: &Context, run: BatchId) -> Result<bool> {
    let first = context.repository.read(|db| db.lease(run))?;
    loop {
        let (lease, free) =
            context.repository.read(|db| db.lease(run).and_then(|lease| Ok((lease.clone(), is_free(db, &lease)?))))?;
        if free || lease.held_until != first.held_until || lease.held_until.is_none() {
            return Ok(!free && lease.held_until.is_some());
        }
        std::thread::sleep(POLL / 4);
    }
}

fn is_free(db: &mut Db<'_>, lease: &Lease) -> Result<bool> {
    let now = db.now()?;
    Ok(lease.held_until.is_some_and(|until| until <= now))
}
