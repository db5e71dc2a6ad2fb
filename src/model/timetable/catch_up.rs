//! Decides which of a schedule's due slots run now, which wait, and which are skipped.
//!
//! A slot is overdue for one of two reasons: no server was there, or the batch was still running. `catch_up` treats
//! both alike, so a slow batch builds no endless queue.

use std::collections::VecDeque;

use super::{Slot, Timetable};
use crate::model::definition::schedule::CatchUp;
use crate::model::moment::Moment;
use crate::model::words::words;

/// Further slots that are skipped at once, for the same reason, are recorded as a range.
const LISTED_ONE_BY_ONE: usize = 100;

words! {
    pub enum SkipReason {
        Paused,
        /// No server was running.
        Outage,
        /// The batch was still running, or its environment was held.
        Overlap,
        /// An edit has moved a daily schedule, and the business date had had its run.
        Repeat,

    }
}

pub struct Standing {
    /// Every slot up to this instant has been run or skipped.
    pub through: Moment,
    /// Slots up to this instant fell into a pause, or were still waiting when it began.
    pub paused_through: Option<Moment>,
    /// Slots before this instant were not seen when they were due.
    pub watched_since: Moment,
    pub is_running: bool,
}

#[derive(Debug)]
pub struct Due {
    pub run: Vec<Slot>,
    pub skipped: Vec<Skipped>,
    pub through: Moment,
}

#[derive(Debug)]
pub struct Skipped {
    pub first: Slot,
    pub last_at: Moment,
    pub count: i64,
    pub reason: SkipReason,
}

pub fn decide(timetable: &Timetable<'_>, standing: &Standing, now: Moment) -> Due {
    let mut due = Due { run: Vec::new(), skipped: Vec::new(), through: standing.through };
    let was_unseen = |slots: &[Slot]| slots[0].at < standing.watched_since;
    let why = |slots: &[Slot]| if was_unseen(slots) { SkipReason::Outage } else { SkipReason::Overlap };
    let mut kept = VecDeque::new();
    for slots in timetable.starts_after(standing.through).take_while(|slots| slots[0].at <= now) {
        if Some(slots[0].at) <= standing.paused_through {
            due.skip(&slots, SkipReason::Paused);
        } else if timetable.schedule.catch_up == CatchUp::None && (standing.is_running || was_unseen(&slots)) {
            due.skip(&slots, why(&slots));
        } else {
            kept.push_back(slots);
        }
        if let Some(oldest) = (kept.len() > timetable.schedule.starts_kept()).then(|| kept.pop_front()).flatten() {
            due.skip(&oldest, why(&oldest));
        }
    }
    if let Some(slots) = kept.pop_front().filter(|_| !standing.is_running) {
        (due.through, due.run) = (slots[0].at, slots);
    }
    due
}

impl Due {
    fn skip(&mut self, slots: &[Slot], reason: SkipReason) {
        for slot in slots {
            self.through = slot.at;
            let is_full = self.skipped.len() >= LISTED_ONE_BY_ONE;
            match self.skipped.last_mut().filter(|last| is_full && last.reason == reason) {
                Some(range) => (range.last_at, range.count) = (slot.at, range.count + 1),
                None => self.skipped.push(Skipped { first: *slot, last_at: slot.at, count: 1, reason }),
            }
        }
    }
}

impl SkipReason {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Paused => "the schedule was paused",
            Self::Outage => "no server was running",
            Self::Overlap => "the batch was still running, or its environment was held",
            Self::Repeat => "its business date had had its run",
        }
    }
}
