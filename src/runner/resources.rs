//! What the runner has used, with the processes that it has waited for. One process makes one attempt.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Instant;

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

use crate::model::report::Usage;

/// Linux counts in KiB, and macOS in bytes.
const RSS_UNIT: i64 = if cfg!(target_os = "macos") { 1 } else { 1024 };

static BEGAN: LazyLock<Instant> = LazyLock::new(Instant::now);
static LOCK_WAIT_MS: AtomicI64 = AtomicI64::new(0);
static READING_MS: AtomicI64 = AtomicI64::new(0);

pub fn start_the_clock() {
    LazyLock::force(&BEGAN);
}

pub fn waiting_for_locks<T>(take_them: impl FnOnce() -> T) -> T {
    let began = Instant::now();
    let taken = take_them();
    LOCK_WAIT_MS.fetch_add(began.elapsed().as_millis() as i64, Ordering::Relaxed);
    taken
}

pub fn reading_has_ended() {
    READING_MS.store((BEGAN.elapsed().as_millis() as i64).max(1), Ordering::Relaxed);
}

pub fn so_far() -> Usage {
    let io = std::fs::read_to_string("/proc/self/io").unwrap_or_default();
    let counter = |name| io.lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok()).unwrap_or(0);
    let measure = |who| {
        let used = getrusage(who).ok()?;
        Some(((used.user_time() + used.system_time()).num_milliseconds(), used.max_rss() * RSS_UNIT))
    };
    let (own_cpu, own_peak) = measure(UsageWho::RUSAGE_SELF).unwrap_or_default();
    let (children_cpu, children_peak) = measure(UsageWho::RUSAGE_CHILDREN).unwrap_or_default();
    Usage {
        cpu_ms: own_cpu + children_cpu,
        peak_memory_bytes: peak_since_exec().unwrap_or(own_peak).max(children_peak),
        io_read_bytes: counter("rchar:"),
        io_written_bytes: counter("wchar:"),
        lock_wait_ms: LOCK_WAIT_MS.load(Ordering::Relaxed),
        reading_ms: READING_MS.load(Ordering::Relaxed),
    }
}

/// On Linux, `getrusage` starts from the peak of the process that spawned us, which may be a large server.
fn peak_since_exec() -> Option<i64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.trim().strip_suffix(" kB")?;
    Some(kibibytes.parse::<i64>().ok()? * 1024)
}
