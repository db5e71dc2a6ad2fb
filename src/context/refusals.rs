//! Puts what was refused into the audit log. Nothing is ever pruned from that, so nobody may fill it at will.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use serde_json::json;

use super::Context;
use crate::model::error::Error;

const SPAN: Duration = Duration::from_secs(60);
/// For each actor, in each span. All who are not signed in are one actor.
const MOST_ENTRIES: u64 = 60;

/// When the span began, its entries, and the refusals that have had none.
type Tally = (Instant, u64, u64);

/// By actor.
static TALLIES: LazyLock<Mutex<HashMap<String, Tally>>> = LazyLock::new(Mutex::default);

impl Context {
    /// `peer` is where a request came from. The refusal stands whether or not it can be logged.
    pub fn note_refusal(
        &self,
        action: &str,
        object: &str,
        environment: Option<&str>,
        peer: Option<&str>,
        error: &Error,
    ) {
        let left_out = {
            let mut tallies = TALLIES.lock().unwrap_or_else(PoisonError::into_inner);
            let (began, entries, left_out) = tallies.entry(self.actor.name.clone()).or_insert((Instant::now(), 0, 0));
            if began.elapsed() > SPAN {
                (*began, *entries) = (Instant::now(), 0);
            }
            *entries += 1;
            if *entries > MOST_ENTRIES {
                *left_out += 1;
                return;
            }
            Some(std::mem::take(left_out)).filter(|count| *count > 0)
        };
        let detail =
            json!({ "reason": format!("{:.1000}", error.message), "from": peer, "earlier_ones_not_logged": left_out });
        if let Err(trouble) = self
            .repository
            .write(|db| db.append_audit(&self.actor.name, action, &format!("{object:.200}"), environment, &detail))
        {
            tracing::warn!("a refusal is not in the audit log, because {trouble}");
        }
    }
}
