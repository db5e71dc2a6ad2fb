//! The CPU time and peak memory of the runner and of the processes that it has waited for.

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

use crate::model::report::Usage;

/// Linux counts in KiB, and macOS in bytes.
const RSS_UNIT: i64 = if cfg!(target_os = "macos") { 1 } else { 1024 };

pub fn so_far() -> Usage {
    let measure = |who| {
        let used = getrusage(who).ok()?;
        Some(((used.user_time() + used.system_time()).num_milliseconds(), used.max_rss() * RSS_UNIT))
    };
    let (own_cpu, own_peak) = measure(UsageWho::RUSAGE_SELF).unwrap_or_default();
    let (children_cpu, children_peak) = measure(UsageWho::RUSAGE_CHILDREN).unwrap_or_default();
    Usage {
        cpu_ms: own_cpu + children_cpu,
        peak_memory_bytes: peak_since_exec().unwrap_or(own_peak).max(children_peak),
    }
}

/// On Linux, `getrusage` starts from the peak of the process that spawned us, which may be a large server.
fn peak_since_exec() -> Option<i64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.trim().strip_suffix(" kB")?;
    Some(kibibytes.parse::<i64>().ok()? * 1024)
}
