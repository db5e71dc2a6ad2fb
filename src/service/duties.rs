//! Each duty gets a thread that lasts as long as the process.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use super::{folder, watch};
use crate::context::Context;
use crate::dispatch::dispatcher;
use crate::editing::following;
use crate::model::error::Result;
use crate::notify::courier;
use crate::schedule::keeper;

const HEARTBEAT: Duration = Duration::from_secs(4);

/// Gives the context of a server.
pub fn start(context: Context, url: &str) -> Result<Context> {
    let context = context.for_a_server();
    let seen = context.settings.has_a_working_folder().then(|| folder::adopt_as_it_is(&context)).transpose()?;
    let (url, beating) = (url.to_owned(), context.clone());
    let beat = move || beating.repository.write(|db| db.beat(&url, HEARTBEAT * 3));
    beat()?;
    std::thread::spawn(move || {
        loop {
            std::thread::sleep(HEARTBEAT);
            // The other duties report a repository that is away.
            let _ = beat();
        }
    });
    if let Some(seen) = seen {
        let (watching, syncing) = (context.clone(), context.clone());
        keep_up(move || folder::watch_forever(&watching, seen.clone()));
        keep_up(move || following::follow_while_served(&syncing));
    }
    for duty in [
        dispatcher::dispatch_forever,
        keeper::keep_forever,
        courier::deliver_forever,
        watch::promises_forever,
        watch::monitor_forever,
        watch::lineage_forever,
        watch::usage_forever,
        watch::housekeeping_forever,
    ] {
        let context = context.clone();
        keep_up(move || duty(&context));
    }
    Ok(context)
}

/// Lets commands know at once that they must deliver their own notices. Another server says otherwise with its next beat.
pub fn take_leave(context: &Context, url: &str) -> Result<()> {
    context.repository.write(|db| db.beat(url, Duration::ZERO))
}

/// A server whose scheduler had died would look well, so a duty that panics is started again.
fn keep_up(duty: impl Fn() + Send + 'static) {
    std::thread::spawn(move || {
        while catch_unwind(AssertUnwindSafe(&duty)).is_err() {
            std::thread::sleep(HEARTBEAT);
        }
    });
}
