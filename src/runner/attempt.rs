//! The attempt that this process is making: what it has found so far, and its one conclusion.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::group::Group;
use super::reporter::Reporter;
use super::resources;
use super::workspace::Workspace;
use crate::crypto::keyring::Keyring;
use crate::crypto::recipients::Recipients;
use crate::files::file_path::Locator;
use crate::model::definition::transfer::OWN_KEY;
use crate::model::error::{Error, Result};
use crate::model::order::{GRACE, Order};
use crate::model::report::{Body, Counts, Outcome, Status, Verdict};

pub struct Attempt {
    pub order: Order,
    pub reporter: Reporter,
    pub workspace: Workspace,
    /// While a shell job runs.
    pub group: Mutex<Option<Group>>,
    /// Set once every process of a shell job has closed its output.
    pub group_is_silent: AtomicBool,
    /// What is known so far. It is reported even if the attempt fails.
    found: Mutex<Outcome>,
    concluding: Mutex<()>,
}

/// Why an attempt did not succeed.
pub struct Failure {
    pub status: Status,
    pub error: Error,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { status: Status::Failed, error }
    }
}

pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Attempt {
    pub fn new(order: Order, reporter: Reporter, workspace: Workspace) -> Self {
        Self {
            order,
            reporter,
            workspace,
            group: Mutex::default(),
            group_is_silent: false.into(),
            found: Mutex::default(),
            concluding: Mutex::default(),
        }
    }

    pub fn found(&self) -> MutexGuard<'_, Outcome> {
        locked(&self.found)
    }

    pub fn locator(&self) -> Locator<'_> {
        Locator::new(&self.order.file_access.servers, &self.order.project_dir)
    }

    pub fn keyring(&self) -> Result<Keyring> {
        Keyring::parse(&self.order.file_access.identities)
    }

    /// With none named, the environment's own key.
    pub fn recipients(&self, named: &[String]) -> Result<Recipients> {
        let own = [OWN_KEY.to_owned()];
        Recipients::parse(if named.is_empty() { &own } else { named }, self.order.file_access.recipient.as_deref())
    }

    /// False when nobody is listening.
    pub fn report_progress(&self) -> bool {
        let counts = self.found().counts;
        self.reporter.send(Body::Progress { counts, usage: resources::so_far() })
    }

    /// Sends the result and ends the process. Of two threads that get here, the second never returns either.
    pub fn conclude(&self, result: Result<Outcome, Failure>) -> ! {
        let _alone = locked(&self.concluding);
        self.exit(result)
    }

    /// Ends the work from another thread. A warehouse rolls back when its connection goes.
    pub fn interrupt(&self, why: &str) -> ! {
        let _alone = locked(&self.concluding);
        let mut group = locked(&self.group);
        if let Some(group) = group.take() {
            group.ask_to_stop();
            let deadline = Instant::now() + GRACE;
            let is_gone = || self.group_is_silent.load(Ordering::Acquire) && group.mark.processes().is_empty();
            while !is_gone() && Instant::now() < deadline {
                std::thread::sleep(Duration::from_millis(10));
            }
            group.mark.kill_all();
        }
        self.exit(Err(Failure { status: Status::Interrupted, error: Error::unavailable(why) }))
    }

    fn exit(&self, result: Result<Outcome, Failure>) -> ! {
        self.workspace.remove();
        let found = self.found().clone();
        std::process::exit(report_result(&self.reporter, result, found).into())
    }
}

/// Gives the exit status.
pub fn report_result(reporter: &Reporter, result: Result<Outcome, Failure>, found: Outcome) -> u8 {
    let (status, error, outcome) = match result {
        Ok(outcome) => (if outcome.warned { Status::Warned } else { Status::Succeeded }, None, outcome),
        Err(Failure { status, error }) => {
            let counts = Counts { rows_written: 0, ..found.counts };
            (
                status,
                Some(error.message),
                Outcome { counts, sources: found.sources, assay: found.assay, ..Outcome::default() },
            )
        }
    };
    let Outcome { note, counts, sources, reads, targets, outputs, receipt, derived, assay, reversal, .. } = outcome;
    for source in sources {
        reporter.send(Body::Source(source));
    }
    if !reads.is_empty() || !targets.is_empty() {
        reporter.send(Body::Lineage { reads, targets });
    }
    if let Some(derived) = derived {
        reporter.send(Body::Derived { derived });
    }
    if !outputs.is_empty() {
        reporter.send(Body::Outputs { values: outputs });
    }
    if let Some(receipt) = receipt {
        reporter.send(Body::Receipt { receipt });
    }
    for body in assay.map(Body::Assay).into_iter().chain(reversal.map(Body::Reversal)) {
        reporter.send(body);
    }
    reporter.send(Body::Result(Verdict { status, error, note, counts, usage: resources::so_far() }));
    u8::from(matches!(status, Status::Failed | Status::Interrupted))
}
