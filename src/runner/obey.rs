//! `backroom runner`.

use std::io::Read;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use nix::sys::resource::{Resource, setrlimit};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::attempt::{Attempt, Failure, report_result};
use super::mark::Mark;
use super::reporter::Reporter;
use super::retention;
use super::workspace::{self, Workspace};
use super::{backout, ddl, load, script, shell, transaction, transfer};
use crate::model::error::{Error, Result};
use crate::model::order::{Order, PROTOCOL_VERSION, Work};
use crate::model::report::{Body, Outcome, Status};
use crate::model::secret::Mask;

const MAX_ORDER_BYTES: u64 = 256 << 20;
const HEARTBEAT: Duration = Duration::from_millis(500);

/// Gives the exit status, unless it ends the process itself.
pub fn obey_standard_input() -> u8 {
    // As process 1 of a container, it would not even be ended by a signal that it does not handle.
    let has_no_work = Arc::new(AtomicBool::new(true));
    let _ = signal_hook::flag::register_conditional_shutdown(SIGTERM, 1, Arc::clone(&has_no_work));
    let order = match read_order() {
        Ok(order) => order,
        Err(error) => {
            eprintln!("error: {error}");
            report_result(&Reporter::new(Mask::default()), Err(error.into()), Outcome::default());
            return 2;
        }
    };
    if order.file_access.recipient.is_some() {
        // A core dump and the message of a crash would hold keys and clear text.
        let _ = setrlimit(Resource::RLIMIT_CORE, 0, 0);
        std::panic::set_hook(Box::new(|crash| eprintln!("crashed at {:?}", crash.location())));
    }
    let reporter = Reporter::new(order.mask());
    if matches!(order.work, Work::Fence) {
        return report_result(&reporter, fence(&order), Outcome::default());
    }
    let prepared = Signals::new([SIGTERM, SIGINT, SIGHUP])
        .map_err(Error::internal)
        .inspect(|_| has_no_work.store(false, Ordering::SeqCst))
        .and_then(|signals| Ok((signals, Workspace::create(&order)?)));
    match prepared {
        Ok((signals, workspace)) => work(Arc::new(Attempt::new(order, reporter, workspace)), signals),
        Err(error) => report_result(&reporter, Err(error.into()), Outcome::default()),
    }
}

fn read_order() -> Result<Order> {
    let unreadable = |error: serde_json::Error| {
        // Serde quotes a text that it did not expect, and that may be a secret.
        let reason = error.to_string();
        let reason = reason.split_once('"').map_or(reason.as_str(), |(before, _)| before);
        Error::invalid(format!("standard input is not an order: {reason}"))
    };
    let input = std::io::stdin().lock().take(MAX_ORDER_BYTES);
    let first = serde_json::Deserializer::from_reader(input).into_iter::<serde_json::Value>().next();
    let json =
        first.ok_or_else(|| Error::invalid("standard input is empty; it should hold an order"))?.map_err(unreadable)?;
    if json["version"] != PROTOCOL_VERSION {
        return Err(Error::invalid(format!(
            "this runner takes orders of version {PROTOCOL_VERSION}, not {}",
            json["version"]
        )));
    }
    serde_json::from_value(json).map_err(unreadable)
}

fn work(attempt: Arc<Attempt>, mut signals: Signals) -> ! {
    let host = nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned();
    if !attempt.reporter.send(Body::Started { host, pid: std::process::id() }) {
        attempt.interrupt("nobody reads the runner's reports");
    }
    let watched = Arc::clone(&attempt);
    std::thread::spawn(move || {
        if signals.forever().next().is_some() {
            watched.interrupt("the runner was told to stop");
        }
    });
    let watched = Arc::clone(&attempt);
    std::thread::spawn(move || {
        loop {
            std::thread::sleep(HEARTBEAT);
            if !watched.report_progress() {
                watched.interrupt("nobody reads the runner's reports");
            }
        }
    });

    let result = std::panic::catch_unwind(AssertUnwindSafe(|| match &attempt.order.work {
        Work::Load(load) => load::execute::run(&attempt, load),
        Work::Ddl(migration) => ddl::run(&attempt, migration),
        Work::Describe(loads) => load::describe::run(&attempt, loads),
        Work::Purge(work) => retention::purge::run(&attempt, work),
        Work::Backout(work) => backout::run(&attempt, work),
        _ if attempt.order.dry_run => {
            Err(Error::invalid("only loads, purges, back-outs and DDL have a dry run").into())
        }
        Work::Archive(work) => retention::archiving::run(&attempt, work),
        Work::Restore(work) => retention::restore::run(&attempt, work),
        Work::Transfer(work) => Ok(transfer::execute::run(&attempt, work)?),
        Work::Shell { command } => Ok(shell::run(&attempt, command)?),
        Work::Sql { script, transaction } => script::run(&attempt, script, *transaction),
        Work::Fence => fence(&attempt.order),
    }));
    attempt.conclude(
        result.unwrap_or_else(|_| {
            Err(Failure { status: Status::Interrupted, error: Error::internal("the runner crashed") })
        }),
    )
}

fn fence(order: &Order) -> Result<Outcome, Failure> {
    workspace::end_attempts(order)?;
    // A runner that had another temporary folder is not found by its lock.
    if !Mark::of(order, order.attempt).kill_all() {
        return Err(Error::unavailable(format!("the processes of attempt {} do not end", order.attempt)).into());
    }
    let committed = if order.warehouse.is_some() { transaction::fence(order)? } else { None };
    committed
        .ok_or_else(|| Failure { status: Status::Fenced, error: Error::conflict("the attempt ended without a commit") })
}
