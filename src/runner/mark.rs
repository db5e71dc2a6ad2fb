//! A variable that every process of a shell job inherits.
//!
//! It finds those that have left the job's process group, as `timeout`, `setsid` and `sudo -E` do. It takes `/proc`.

use std::fs;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::model::order::{GRACE, Order};

pub const VARIABLE: &str = "BACKROOM_ATTEMPT";

pub struct Mark {
    pub value: String,
}

impl Mark {
    pub fn of(order: &Order, attempt: i32) -> Self {
        Self { value: format!("{}-{attempt}", order.nonce) }
    }

    /// As it stands in a process's environment.
    pub fn entry(&self) -> String {
        format!("{VARIABLE}={}", self.value)
    }

    pub fn processes(&self) -> Vec<Pid> {
        let entry = self.entry();
        let marked = |folder: fs::DirEntry| {
            let pid = folder.file_name().to_str()?.parse().ok()?;
            let environment = fs::read(folder.path().join("environ")).ok()?;
            environment.split(|byte| *byte == 0).any(|found| found == entry.as_bytes()).then_some(Pid::from_raw(pid))
        };
        fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(marked).collect()
    }

    /// False if some are still there after the grace period.
    pub fn kill_all(&self) -> bool {
        let deadline = Instant::now() + GRACE;
        loop {
            let left = self.processes();
            if left.is_empty() || Instant::now() > deadline {
                return left.is_empty();
            }
            for process in left {
                let _ = kill(process, Signal::SIGKILL);
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}
