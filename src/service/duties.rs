//! Each duty gets a thread that lasts as long as the process.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::presence::{HEARTBEAT, Presence};
use super::{folder, watch};
use crate::context::Context;
use crate::dispatch::dispatcher;
use crate::editing::following;
use crate::model::error::Result;
use crate::notify::courier;
use crate::schedule::keeper;

const POLL: Duration = Duration::from_millis(50);

#[derive(Clone)]
pub struct Duties {
    /// That of a server.
    pub context: Context,
    /// None once it has taken its leave.
    presence: Arc<Mutex<Option<Presence>>>,
}

impl Duties {
    pub fn start(context: Context, url: &str, may_own_the_working_folder: bool) -> Result<Self> {
        let context = context.for_a_server();
        context.repository.read(|db| db.ensure_not_moved())?;
        let mut presence = Presence::new(&context, url, may_own_the_working_folder)?;
        presence.beat()?;
        let seen = context.station.owns_the_working_folder().then(|| folder::adopt_as_it_is(&context)).transpose()?;
        let duties = Self { context, presence: Arc::new(Mutex::new(Some(presence))) };
        duties.keep_up(|duties| {
            loop {
                std::thread::sleep(HEARTBEAT);
                // The other duties report a repository that is away.
                duties.presence().as_mut().map(Presence::beat);
            }
        });
        if duties.context.settings.has_a_working_folder() {
            duties.keep_up(move |duties| folder::watch_forever(&duties.context, seen.clone()));
            duties.keep_up(|duties| following::follow_while_served(&duties.context));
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
            duties.keep_up(move |duties| duty(&duties.context));
        }
        Ok(duties)
    }

    /// Starts nothing more, and waits for what would be lost without this process.
    pub fn drain(&self, longest: Duration) {
        let (station, began) = (&self.context.station, Instant::now());
        station.drain();
        tracing::info!(
            "draining: what runs here may finish, and the rest is left to other servers; a second signal stops at once"
        );
        while !station.is_idle() && began.elapsed() < longest {
            std::thread::sleep(POLL);
        }
        if !station.is_idle() {
            tracing::warn!("the drain is over its time, so what still runs here is cut off");
        }
    }

    pub fn take_leave(&self) -> Result<()> {
        self.presence().take().map_or(Ok(()), |mut presence| presence.take_leave())
    }

    fn presence(&self) -> MutexGuard<'_, Option<Presence>> {
        self.presence.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A server whose scheduler had died would look well, so a duty that panics is started again.
    fn keep_up(&self, duty: impl Fn(&Self) + Send + 'static) {
        let duties = self.clone();
        std::thread::spawn(move || {
            while catch_unwind(AssertUnwindSafe(|| duty(&duties))).is_err() {
                std::thread::sleep(HEARTBEAT);
            }
        });
    }
}
