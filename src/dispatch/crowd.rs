//! The drivers of this process, as a crowd: how often each may look, and who is told when a slot comes free.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::model::batch_id::BatchId;
use crate::repository::leases::LEASE_TIME;

const IDLE_PAUSE: Duration = Duration::from_millis(200);
/// While a job waits for its back-off, or for a slot that another process may free.
const EAGER_PAUSE: Duration = Duration::from_millis(50);
/// With many runs at once, each looks less often, so that together they leave the repository time for work.
const PAUSE_FOR_EACH_DRIVER: Duration = Duration::from_millis(3);

type Wake = Box<dyn Fn() + Send>;

struct Crowd {
    drivers: u32,
    waiting: VecDeque<(BatchId, Wake)>,
}

static CROWD: Mutex<Crowd> = Mutex::new(Crowd { drivers: 0, waiting: VecDeque::new() });

/// One driver's place in it, for as long as this lives.
pub struct Place(BatchId);

fn crowd() -> MutexGuard<'static, Crowd> {
    CROWD.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Place {
    pub fn take(run: BatchId) -> Self {
        crowd().drivers += 1;
        Self(run)
    }

    /// Gives the longest time to wait before the next turn. With `wake`, it queues for a slot.
    pub fn rest(&self, wake: Option<Wake>) -> Duration {
        let mut crowd = crowd();
        let usual = if wake.is_some() { EAGER_PAUSE } else { IDLE_PAUSE };
        match (wake, crowd.waiting.iter().position(|(run, _)| *run == self.0)) {
            (Some(wake), None) => crowd.waiting.push_back((self.0, wake)),
            (None, Some(place)) => drop(crowd.waiting.remove(place)),
            _ => {}
        }
        (PAUSE_FOR_EACH_DRIVER * crowd.drivers).clamp(usual, LEASE_TIME / 3)
    }

    pub fn announce_free_slots(&self, count: usize) {
        let waiting = &mut crowd().waiting;
        waiting.drain(..count.min(waiting.len())).for_each(|(_, wake)| wake());
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.rest(None);
        crowd().drivers -= 1;
    }
}
