//! An attempt's private folder, and the lock in it by which a fence finds the attempt.
//!
//! The runner and its job's watchdog share the lock. While it is held the process ID in the file is good, and once
//! it is free nothing of the attempt runs any more.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, Uid};

use crate::model::error::{Error, Result};
use crate::model::order::{GRACE, Order};

const LOCK_FILE: &str = "runner.pid";

pub struct Workspace {
    pub folder: PathBuf,
    pub lock: File,
}

impl Workspace {
    pub fn create(order: &Order) -> Result<Self> {
        end_attempts(order)?;
        let folder = folder_of(order, order.attempt)?;
        let create = || {
            DirBuilder::new().mode(0o700).create(&folder)?;
            let mut lock = File::create_new(folder.join(LOCK_FILE))?;
            lock.lock()?;
            lock.write_all(std::process::id().to_string().as_bytes())?;
            std::io::Result::Ok(lock)
        };
        Ok(Self { lock: create().map_err(Error::file("create", &folder))?, folder })
    }

    pub fn remove(&self) {
        let _ = fs::remove_dir_all(&self.folder);
    }
}

/// Returns once the runners of this attempt and the ones before it are gone from this machine, with their jobs.
pub fn end_attempts(order: &Order) -> Result<()> {
    (1..=order.attempt).rev().take(100).try_for_each(|attempt| end_attempt(order, attempt))
}

fn end_attempt(order: &Order, attempt: i32) -> Result<()> {
    let folder = folder_of(order, attempt)?;
    // Anybody can write to the temporary folder, and so could name any process.
    if !fs::symlink_metadata(&folder).is_ok_and(|found| found.is_dir() && found.uid() == Uid::effective().as_raw()) {
        return Ok(());
    }
    let path = folder.join(LOCK_FILE);
    if let Ok(lock) = File::open(&path) {
        let mut signals = [
            (None, Duration::from_millis(100)),
            (Some(Signal::SIGTERM), GRACE + Duration::from_millis(500)),
            (Some(Signal::SIGKILL), GRACE),
        ]
        .into_iter();
        let freed = signals.any(|(signal, patience)| {
            if let Some(runner) = runner_in(&path) {
                let _ = kill(runner, signal);
            }
            is_freed_within(&lock, patience)
        });
        if !freed {
            return Err(Error::unavailable(format!("the processes of attempt {attempt} do not end")));
        }
    }
    let _ = fs::remove_dir_all(&folder);
    Ok(())
}

fn runner_in(lock_file: &Path) -> Option<Pid> {
    fs::read_to_string(lock_file).ok()?.parse().ok().filter(|pid| *pid > 0).map(Pid::from_raw)
}

fn is_freed_within(lock: &File, patience: Duration) -> bool {
    let deadline = Instant::now() + patience;
    while matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) {
        if Instant::now() > deadline {
            return false;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    true
}

fn folder_of(order: &Order, attempt: i32) -> Result<PathBuf> {
    if !(1..=40).contains(&order.nonce.len()) || !order.nonce.chars().all(|c| c.is_ascii_alphanumeric()) {
        return Err(Error::invalid("an order's `nonce` is 1 to 40 letters and digits"));
    }
    Ok(std::env::temp_dir().join(format!("backroom-{}-{attempt}", order.nonce)))
}
